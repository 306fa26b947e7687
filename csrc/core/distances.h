// Distances between spline curves, within 1e-4 of their float64 definitions, and 1e-6 below 0.01.
// A pair's result depends on that pair alone.
#pragma once

#include "core/pairs.h"
#include "core/spline.h"

namespace protcurve {

// Any widths.
void rotation_distances(Engine& engine, const PairBlock& block, Sampling sampling);

// The same distance, for curves that all have width 3.
void rotation_distances_3d(Engine& engine, const PairBlock& block, Sampling sampling);

// One width.
void fixed_distances(Engine& engine, const PairBlock& block, Sampling sampling);

// A cosine from a float32 route, with a generous estimate of its error.
struct Cosine {
  double value, error;

  // An error in the cosine moves the distance by that error over the distance.
  PROTCURVE_HOST_DEVICE bool is_enough() const { return value < 0.9998 && error < 6e-5 * chord(value); }
};

}  // namespace protcurve
