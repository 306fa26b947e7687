// What the threads of a block do together. Every thread of the warp or block must make these calls.
// Sums run in a fixed order, so their bits depend on the size of the block and on nothing else.
#pragma once

#include "cuda/gpu.h"

namespace protcurve::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

// The tests' emulation of CUDA has its own definitions of these two.
#ifdef __CUDACC__
// The block's one T in shared memory.
template <class T>
__device__ __forceinline__ T& block_shared() {
  __shared__ T value;
  return value;
}

__device__ __forceinline__ char* dynamic_shared() {
  extern __shared__ __align__(32) char dynamic_bytes[];
  return dynamic_bytes;
}
#endif

__device__ __forceinline__ int lane() { return threadIdx.x % kWarp; }
__device__ __forceinline__ int warp() { return threadIdx.x / kWarp; }
__device__ __forceinline__ int warps() { return blockDim.x / kWarp; }

// A thread's place among those of all the blocks that share an item, and their number.
__device__ __forceinline__ Index item_thread() { return Index(blockIdx.y) * blockDim.x + threadIdx.x; }
__device__ __forceinline__ Index item_threads() { return Index(gridDim.y) * blockDim.x; }

// Loaded and stored 16 bytes at a time.
template <class T>
struct alignas(16) Four {
  T at[4];
};

struct Sum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};
struct Largest {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a < b ? b : a;
  }
};
struct Smallest {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return b < a ? b : a;
  }
};

// Gives every lane the result for its group of `lanes`, a power of two.
template <class T, class Join = Sum>
__device__ __forceinline__ T warp_reduce(T value, Join join = {}, int lanes = kWarp) {
  for (int gap = lanes / 2; gap > 0; gap /= 2) value = join(value, __shfl_xor_sync(kAllLanes, value, gap));
  return value;
}

template <class T>
struct WarpSlots {
  T at[kWarp];
};

// Gives every thread the result, and is a barrier. The block's warps are a power of two.
template <class T, class Join = Sum>
__device__ __forceinline__ T block_reduce(T value, Join join = {}) {
  WarpSlots<T>& slots = block_shared<WarpSlots<T>>();
  const int warp_count = warps();
  value = warp_reduce(value, join);
  if (lane() == 0) slots.at[warp()] = value;
  __syncthreads();
  value = warp_reduce(slots.at[lane() & (warp_count - 1)], join, warp_count);
  __syncthreads();
  return value;
}

// Calls take(row, the sum of term(row, column) over the columns) once for each row, in some thread.
template <class Term, class Take>
__device__ __forceinline__ void for_each_row_sum(int rows, int columns, Term term, Take take) {
  constexpr int kWidestForOneThread = 48;
  const int team = columns > kWidestForOneThread ? kWarp : 1, member = threadIdx.x % team;
  for (int row = threadIdx.x / team; row < rows; row += blockDim.x / team) {
    decltype(term(0, 0)) sum = 0;
    for (int column = member; column < columns; column += team) sum += term(row, column);
    if (team > 1) sum = warp_reduce(sum);
    if (member == 0) take(row, sum);
  }
}

// Calls visit(row, column) for each entry, with neighbouring threads along a row, in all the item's blocks.
template <class Visit>
__device__ __forceinline__ void for_each_entry(int rows, int columns, Visit visit) {
  const unsigned first = item_thread(), stride = item_threads();
  if (columns == 0) return;
  const int row_step = stride / columns, column_step = stride % columns;
  for (int row = first / columns, column = first % columns; row < rows; row += row_step) {
    visit(row, column);
    column += column_step;
    if (column >= columns) column -= columns, ++row;
  }
}

// A contiguous row-major matrix.
template <class T>
struct Rows {
  T* data;
  int stride;

  PROTCURVE_HOST_DEVICE T* operator[](Index row) const { return data + row * stride; }
};

template <class T>
PROTCURVE_HOST_DEVICE Rows<T> take_rows(Carver& carver, Index rows, int columns) {
  return {carver.take<T>(rows * columns), columns};
}

// How many blocks should share an item of so many entries.
inline Index shares_for(Index entries) { return ceil_div(entries, 1 << 14); }

}  // namespace protcurve::cuda
