// Householder reduction of a symmetric float32 matrix to tridiagonal form, by one block.
//
// It eliminates from the last row up, so put the largest entries last. Each step reads the matrix once: it
// finishes the last reflection, A -= v w' + w v', and forms A u for the next in the same pass. As much of the
// triangle as fits lies in shared memory. The rows beyond that are the first to go.
#pragma once

#include "core/reflection.h"
#include "cuda/block.cuh"

namespace protcurve::cuda {

// A lower triangle in groups of four rows. One Four holds a column of a group, and the 4 x 4 squares on the
// diagonal are whole.
struct Triangle {
  Four<float>* data;

  static PROTCURVE_HOST_DEVICE int groups_for(int size) { return (size + 3) / 4; }
  static PROTCURVE_HOST_DEVICE int start_of(int group) { return 2 * group * (group + 1); }
  __device__ Four<float>* group(int number) const { return data + start_of(number); }
  __device__ float& at(int row, int column) const { return group(row / 4)[column].at[row % 4]; }
};

// How the blocks of one launch divide their shared memory. Rounding depends on the threads, so all of this
// follows from a matrix's own size.
struct ReductionPlan {
  int threads, padded, resident_groups = 0;

  // Matrices are launched together if this is the same. Smaller steps would fit more blocks on a
  // multiprocessor, and larger ones would give fuller launches.
  static int launch_size(int size) { return round_up(size, size <= 320 ? 16 : 128); }
  static Index least_bytes(int size) { return ReductionPlan(size, 0).bytes(); }

  // Each warp repeats the work between sweeps, so there are only enough to keep a multiprocessor busy.
  ReductionPlan(int size, Index most_bytes)
      : threads(size <= 96    ? 64
                : size <= 160 ? 128
                : size <= 224 ? 256
                              : 512),
        padded(size) {
    while (resident_groups < padded / 4 && bytes(resident_groups + 1) <= most_bytes) ++resident_groups;
  }
  // Five vectors, and a partial product for each warp.
  PROTCURVE_HOST_DEVICE int vector_floats() const { return (5 + threads / kWarp) * padded; }
  Index bytes(int groups) const { return 4 * vector_floats() + Index{16} * Triangle::start_of(groups); }
  Index bytes() const { return bytes(resident_groups); }
};

// A lane takes `Columns` columns at a time, and keeps their entries of the vectors in registers.
template <int Columns, int Threads>
class Tridiagonalizer {
  static constexpr int kWarps = Threads / kWarp;

 public:
  __device__ Tridiagonalizer(Triangle matrix, int size, const ReductionPlan& plan)
      : far_(matrix), size_(size), stride_(plan.padded), resident_(plan.resident_groups) {
    v_ = reinterpret_cast<float*>(dynamic_shared());
    w_ = v_ + stride_;
    u_ = w_ + stride_;
    x_ = u_ + stride_;
    product_ = x_ + stride_;
    partial_ = product_ + stride_;
    near_.data = reinterpret_cast<Four<float>*>(v_ + plan.vector_floats());
  }

  // Entry k of `off_diagonal` joins rows k - 1 and k. The matrix's padding must be zero.
  __device__ void reduce(float* diagonal, float* off_diagonal) {
    struct Slots {
      WarpSlots<float> norm, dot;
    };
    Slots& slots = block_shared<Slots>();
    const int loaded = Triangle::start_of(min(resident_, Triangle::groups_for(size_)));
    for_own(loaded, [&](int n) { near_.data[n] = far_.data[n]; });
    for_own(stride_, [&](int j) { v_[j] = w_[j] = 0; });
    __syncthreads();

    float v_m = 0, w_m = 0;
    for (int m = size_ - 1;; --m) {
      const int padded = (m + 3) & ~3;
      float squares = 0;
      for_own((m | 3) + 1, [&](int j) {
        const float entry = m / 4 < resident_ ? near_.at(m, j) : far_.at(m, j);
        const float value = entry - v_m * w_[j] - w_m * v_[j], x = x_[j] = j < m ? value : 0;
        if (j == m) diagonal[m] = value;
        squares += x * x;
      });
      if (m == 0) return;
      squares = block_reduce_in(slots.norm, squares, kWarps);
      const Reflection<float> reflection = reflection_for(squares, x_[m - 1]);
      if (threadIdx.x == 0) off_diagonal[m] = reflection.kept;
      for_own(padded,
              [&](int j) { u_[j] = (x_[j] - (j == m - 1 ? reflection.kept : 0)) * reflection.scale; });
      __syncthreads();

#pragma unroll 1
      for (int first = 0; first < padded; first += Columns * kWarp) sweep(first, padded);
      __syncthreads();

      float dot = 0;
      for_own(m, [&](int j) {
        float sum = product_[j];
#pragma unroll
        for (int other = 0; other < kWarps; ++other) sum += partial_[other * stride_ + j];
        product_[j] = sum;
        dot += sum * u_[j];
      });
      const float half = block_reduce_in(slots.dot, dot, kWarps) / 2;
      for_own(padded, [&](int j) { w_[j] = j < m ? product_[j] - half * u_[j] : 0; });
      // Another thread writes w_[m - 1], so each works it out for itself, which saves a barrier.
      v_m = u_[m - 1];
      w_m = product_[m - 1] - half * v_m;
      float* const spare = v_;
      v_ = u_, u_ = spare;
    }
  }

 private:
  template <class Visit>
  static __device__ __forceinline__ void for_own(int count, Visit visit) {
#pragma unroll 1
    for (int j = threadIdx.x; j < count; j += Threads) visit(j);
  }

  struct Column {
    float v, w, u, sum;
  };

  // The columns from `first` on. Each warp takes its share of the groups.
  __device__ __forceinline__ void sweep(int first, int padded) {
    Column columns[Columns] = {};
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      const int j = first + c * kWarp + lane();
      if (j >= padded) break;
      columns[c] = {v_[j], w_[j], u_[j], 0};
    }
    const int groups = padded / 4;
    int g = first / 4 + ((warp() - first / 4) & (kWarps - 1));
    for (; g < min(groups, resident_); g += kWarps) sweep_group(near_.group(g), 4 * g, first, columns);
    for (; g < groups; g += kWarps) sweep_group(far_.group(g), 4 * g, first, columns);
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      const int j = first + c * kWarp + lane();
      if (j >= padded) break;
      partial_[warp() * stride_ + j] = columns[c].sum;
    }
  }

  // An entry adds to the product at its column and, unless it lies in the diagonal square, at its row.
  __device__ __forceinline__ void sweep_group(Four<float>* entries, int top, int first,
                                              Column (&columns)[Columns]) {
    const auto rows_of = [&](const float* vector) {
      return *reinterpret_cast<const Four<float>*>(vector + top);
    };
    const Four<float> v = rows_of(v_), w = rows_of(w_), u = rows_of(u_);
    float sums[4] = {};
#pragma unroll
    for (int c = 0; c < Columns; ++c) {
      const int j = first + c * kWarp + lane();
      if (j >= top + 4) break;
      Column& column = columns[c];
      const float u_column = j < top ? column.u : 0;
      Four<float> values = entries[j];
#pragma unroll
      for (int r = 0; r < 4; ++r) {
        values.at[r] = values.at[r] - v.at[r] * column.w - w.at[r] * column.v;
        column.sum += values.at[r] * u.at[r];
        sums[r] += values.at[r] * u_column;
      }
      entries[j] = values;
    }
    const float total = sum_each(sums);
    float& target = product_[top + lane() / 8];
    if (lane() % 8 == 0) target = first == 0 ? total : target + total;
  }

  // The warp's sum of values[r] ends up in the lanes from 8 r to 8 r + 7, in six shuffles and not twenty.
  static __device__ __forceinline__ float sum_each(const float (&values)[4]) {
    const auto fold = [](float low, float high, int gap) {
      const bool upper = lane() & gap;
      return (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, gap);
    };
    const float even = fold(values[0], values[2], 16), odd = fold(values[1], values[3], 16);
    return warp_reduce(fold(even, odd, 8), Sum(), 8);
  }

  Triangle near_, far_;
  int size_, stride_, resident_;
  // The last reflection, the next one and the row that it comes from, A u, and each warp's part of that.
  float *v_, *w_, *u_, *x_, *product_, *partial_;
};

}  // namespace protcurve::cuda
