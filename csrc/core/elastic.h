// The elastic distance: the best order-keeping match between the steps of two polygons, all of one width.
// Within 1e-4 of its float64 definition, and 1e-6 below 0.01. A pair's result depends on that pair alone.
#pragma once

#include "core/pairs.h"

namespace protcurve {

void elastic_distances(Engine& engine, const PairBlock& block);

// The same, for listed pairs. Those that share a column should be next to each other.
void elastic_distances(Engine& engine, const Curves& rows, const Curves& columns,
                       const std::vector<IndexPair>& pairs, double* distances);

// Orthonormal directions, (width, count), row-major.
struct Directions {
  static constexpr Index kStep = 16, kMost = 256;
  const float* values;
  // A multiple of kStep, up to kMost.
  Index count;
};

// Rough distances from the steps' parts along `directions`, scaled to unit norm again. For choosing
// candidates.
void elastic_estimates(Engine& engine, const PairBlock& block, Directions directions);

struct Match {
  double distance;
  std::vector<IndexPair> pairs;
  // The cosine of the angle between the steps of each pair.
  std::vector<double> cosines;
};

// In float64, with two bits of memory for each two steps. Only the CPU has it.
Match elastic_match(Engine& engine, const Curve& a, const Curve& b);

// The fast route takes float32 products and adds them up as integers, in which this stands for 1. Integer
// sums are exact, so their error does not build up along a repeat, and they do not depend on the order of the
// cells.
constexpr double kElasticUnit = 1 << 30;

struct ElasticScore {
  double value;
  // The most pairs that the match can have, and the terms of each float32 sum.
  Index pairs, width;
  // Where the steps were rounded to fewer bits than float32 has: how far that may have moved the distance,
  // and the most that it moved a step, as a share of the step's norm.
  double drift = 0, rounding = 0;

  // The true score is at least this.
  PROTCURVE_HOST_DEVICE double lowest() const {
    return value - pairs / kElasticUnit - (width + 4) * 0x1p-24 -
           2 * rounding * (chord(value) + 2 * rounding);
  }

  // An error in the score moves the distance by that error over the distance. Even a product of equal terms,
  // whose roundings all lean one way, stays within a quarter of its bound.
  PROTCURVE_HOST_DEVICE bool is_enough() const {
    const double error = pairs / kElasticUnit + (width / 4 + 4) * 0x1p-24 + rounding * rounding / 4;
    return chord(value) > 0.02 && error < (9e-5 - drift) * chord(value);
  }
};

}  // namespace protcurve
