// Products on tensor cores. A warp holds a 16 x 16 tile in the order that `mma` wants it, and memory keeps
// that order, so a tile needs no shared memory. All 32 lanes must make each call together.
//
// float16 spans 6e-5 to 65504 with all its digits. Scale values by a power of two into its upper part.
#pragma once

#include <cstring>

#include "cuda/block.cuh"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace protcurve::cuda {

constexpr int kTileSide = 16;

PROTCURVE_HOST_DEVICE constexpr int tiles_for(Index values) { return ceil_div(values, kTileSide); }

// A lane's eight entries of a tile: in float32, in float16, or each as a sum of two float16.
struct SumTile {
  static constexpr int kOwn = 8;
  float at[kOwn];

  static __device__ __forceinline__ int row(int n) { return lane() / 4 + n / 2 % 2 * 8; }
  static __device__ __forceinline__ int column(int n) { return lane() % 4 * 2 + n % 2 + n / 4 * 8; }
};
struct HalfTile {
  unsigned at[4];
};
struct SplitTile {
  HalfTile high, low;
};

// The instructions. The tests' emulation has its own, whose results arrive with `await_warp`.
#ifdef __CUDACC__
__device__ __forceinline__ void mma_16x8x16(float* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
__device__ __forceinline__ void movmatrix(unsigned& target, unsigned source) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(target) : "r"(source));
}
__device__ __forceinline__ void await_warp() {}

__device__ __forceinline__ unsigned to_halves(float first, float second) {
  const __half2 halves = __floats2half2_rn(first, second);
  unsigned bits;
  memcpy(&bits, &halves, sizeof bits);
  return bits;
}
__device__ __forceinline__ float half_at(unsigned halves, int n) {
  __half2 both;
  memcpy(static_cast<void*>(&both), &halves, sizeof halves);
  return n ? __high2float(both) : __low2float(both);
}
#endif

// What rounding two values to `high` left of them.
__device__ __forceinline__ unsigned low_halves(float first, float second, unsigned high) {
  return to_halves(first - half_at(high, 0), second - half_at(high, 1));
}

// The memory of one tile. A SumTile and a SplitTile fit each other's.
template <class Kind>
struct Stored {
  static constexpr int kParts = sizeof(Kind) / 16;
  struct Parts {
    Four<unsigned> at[kParts];
  };
  Four<unsigned> parts[kParts][kWarp];

  template <class As = Kind>
  __device__ __forceinline__ As load() const {
    static_assert(sizeof(As) == sizeof(Kind));
    Parts own;
#pragma unroll
    for (int n = 0; n < kParts; ++n) own.at[n] = parts[n][lane()];
    As tile;
    memcpy(&tile, &own, sizeof tile);
    return tile;
  }
  template <class As>
  __device__ __forceinline__ void store(const As& tile) {
    static_assert(sizeof(As) == sizeof(Kind));
    Parts own;
    memcpy(&own, &tile, sizeof tile);
#pragma unroll
    for (int n = 0; n < kParts; ++n) parts[n][lane()] = own.at[n];
  }

  // Rounds and stores the entries at an even column and the next. A thread may do this by itself.
  __device__ __forceinline__ void store_two(int row, int column, float first, float second) {
    const int owner = row % 8 * 4 + column % 8 / 2, n = row / 8 + column / 8 * 2;
    const unsigned high = parts[0][owner].at[n] = to_halves(first, second);
    if constexpr (std::is_same_v<Kind, SplitTile>) parts[1][owner].at[n] = low_halves(first, second, high);
  }
};

// The tile of the values read(row, column).
template <class Read>
__device__ __forceinline__ SumTile make_tile(Read read) {
  SumTile tile;
#pragma unroll
  for (int n = 0; n < SumTile::kOwn; ++n) tile.at[n] = read(SumTile::row(n), SumTile::column(n));
  return tile;
}

// Calls take(row, column, value) for this lane's entries.
template <class Take>
__device__ __forceinline__ void for_each_own(const SumTile& tile, Take take) {
#pragma unroll
  for (int n = 0; n < SumTile::kOwn; ++n) take(SumTile::row(n), SumTile::column(n), tile.at[n]);
}

// sums += scale * other.
__device__ __forceinline__ void add_scaled(SumTile& sums, const SumTile& other, float scale = 1) {
#pragma unroll
  for (int n = 0; n < SumTile::kOwn; ++n) sums.at[n] += scale * other.at[n];
}

__device__ __forceinline__ SumTile scaled(SumTile tile, float scale) {
#pragma unroll
  for (float& value : tile.at) value *= scale;
  return tile;
}

// Rounds scale * values to a HalfTile or a SplitTile.
template <class Kind = SplitTile>
__device__ __forceinline__ Kind rounded(const SumTile& values, float scale = 1) {
  SplitTile tile;
#pragma unroll
  for (int n = 0; n < 4; ++n) {
    const float first = scale * values.at[2 * n], second = scale * values.at[2 * n + 1];
    tile.high.at[n] = to_halves(first, second);
    tile.low.at[n] = low_halves(first, second, tile.high.at[n]);
  }
  if constexpr (std::is_same_v<Kind, HalfTile>) {
    return tile.high;
  } else {
    return tile;
  }
}

// The power of two that brings `largest` to between 2^13 and 2^14, or as near as float32 allows.
__device__ __forceinline__ float scale_for(float largest) {
  const int exponent = __float_as_int(largest) >> 23 & 255;
  return __int_as_float(min(267 - exponent, 253) << 23);
}

__device__ __forceinline__ SplitTile transposed(const SplitTile& tile) {
  SplitTile result;
#pragma unroll
  for (int n = 0; n < 4; ++n) {
    const int mirrored = n % 2 * 2 + n / 2;
    movmatrix(result.high.at[n], tile.high.at[mirrored]);
    movmatrix(result.low.at[n], tile.low.at[mirrored]);
  }
  await_warp();
  return result;
}

// Begins sums += x y'.
__device__ __forceinline__ void start_product(SumTile& sums, const HalfTile& x, const HalfTile& y) {
  mma_16x8x16(sums.at, x.at, y.at[0], y.at[2]);
  mma_16x8x16(sums.at + 4, x.at, y.at[1], y.at[3]);
}

// sums += x y'. The running sum passes through the tensor core, which rounds it toward zero.
__device__ __forceinline__ void add_product(SumTile& sums, const HalfTile& x, const HalfTile& y) {
  start_product(sums, x, y);
  await_warp();
}

// sums += x y', to 22 bits. The running sum stays outside the tensor core, so that its errors do not lean.
__device__ __forceinline__ void add_product(SumTile& sums, const SplitTile& x, const SplitTile& y) {
  SumTile part{};
  start_product(part, x.low, y.high);
  start_product(part, x.high, y.low);
  add_product(part, x.high, y.high);
  add_scaled(sums, part);
}

// The same, with eight more additions, after which y x' has the same bits as x y'.
__device__ __forceinline__ void add_product_either_way(SumTile& sums, const SplitTile& x,
                                                       const SplitTile& y) {
  SumTile part{}, other{};
  start_product(part, x.low, y.high);
  add_product(other, x.high, y.low);
  add_scaled(part, other);
  add_product(part, x.high, y.high);
  add_scaled(sums, part);
}

}  // namespace protcurve::cuda
