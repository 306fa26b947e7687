// The sum of the singular values of X, from the band form of X X'. A warp takes a pair, and a lane a node of
// the quadrature.
#pragma once

#include "core/tile_error.h"
#include "cuda/band_reduction.cuh"

namespace protcurve::cuda {

struct Elimination {
  // log |det(I + B / shift)|.
  double log_determinant;
  // Of the pivots of B + shift I.
  int negative;
};

__device__ __forceinline__ Elimination eliminate(const BandColumn* band, int size, float shift) {
  constexpr int kSide = kTileSide;
  const float inverse = 1 / shift;
  // The lower triangle of what the pivots so far add to the next 16 columns.
  float window[kSide][kSide] = {};
  Elimination found{};
  BandColumn ahead = band[0];
#pragma unroll 1
  for (int k = 0; k < size; ++k) {
    float column[kSide + 1];
#pragma unroll
    for (int i = 0; i <= kSide; ++i)
      column[i] = ahead.parts[i / 4].at[i % 4] + (i < kSide ? window[i][0] : 0);
    ahead = band[min(k + 1, size - 1)];
    found.negative += column[0] + shift < 0;
    // Only rounding noise brings a pivot this near zero, and there it would swamp the next columns.
    const float ratio = fabsf(column[0] * inverse + 1) < 1e-3f ? -0.999f : column[0] * inverse;
    found.log_determinant += log1pf(ratio > -1 ? ratio : -2 - ratio);
    // The window moves down by one. Adding -0 costs no instruction.
    const float reciprocal = __fdividef(-inverse, 1 + ratio);
#pragma unroll
    for (int i = 1; i <= kSide; ++i) {
      const float multiplier = column[i] * reciprocal;
#pragma unroll
      for (int j = 1; j <= i; ++j) {
        window[i - 1][j - 1] = multiplier * column[j] + (i < kSide ? window[i % kSide][j % kSide] : -0.0f);
      }
    }
  }
  return found;
}

// A little more than the smallest singular value, or 1 if that is too large to ignore. A lane tries a level.
__device__ __forceinline__ float bound_smallest(const BandColumn* band, int size, double unit) {
  const float level = kMostIgnoredValue * exp2f(-lane() / 4.0f), scaled = level / unit;
  return warp_reduce(eliminate(band, size, -scaled * scaled).negative > 0 ? level : 1, Smallest());
}

// Lane 0 gets the result.
__device__ __forceinline__ Cosine integrate_band(const BandColumn* band, const TiledCurve& a,
                                                 const TiledCurve& b) {
  constexpr Quadrature kRule = coarse_quadrature();
  static_assert(kRule.nodes == kWarp);
  const int size = min(a.rank, b.rank);
  // The singular values are this times the roots of the band's eigenvalues.
  const double unit = sqrt(a.magnification * b.magnification) / kTileUnit;
  double trace = 0;
  for (int k = lane(); k < size; k += kWarp) trace += band[k].parts[0].at[0];
  trace = warp_reduce(trace);
  if (!(trace > 1e-3 && trace < INFINITY)) return {0, 1};

  const double node = kRule.node(lane());
  const Elimination own = eliminate(band, size, node * node * trace);
  double* const log_determinants = block_shared<WarpSlots<double>>().at;
  log_determinants[lane()] = own.log_determinant;
  const double negative = warp_reduce(own.negative * node) * kRule.step;
  // A mirror image would take the smallest value off the sum twice. Taking it off once errs by that value.
  const double smallest = may_mirror(a, b) ? bound_smallest(band, size, unit) : 0;
  __syncwarp();
  if (lane() != 0) return {};

  const ProductFacts x{a.steps, unit * sqrt(trace), a.magnification * b.magnification};
  const double uncancelled = goes_through_gram(a, b) ? x.magnification * a.gram_scale() * b.gram_scale() : 0;
  const BandFacts facts{x, size, a.weights.columns, a.in_order, uncancelled, negative};
  const double sum = x.norm * kRule.integrate(log_determinants);
  // A value that left float16's range has made this NaN.
  if (!(fabs(sum) < 2)) return {0, 1};
  return {sum - (smallest < 1 ? smallest : 0), band_route_error(facts, sum, log_determinants) + 2 * smallest};
}

}  // namespace protcurve::cuda
