// The rules by which every backend samples and factors a curve.
#pragma once

#include "core/spline.h"

namespace protcurve {

// A sample's speed, or 0 where it is rounding noise. `bound` is its speed if nothing in it cancelled. The
// floor keeps the weights within float32, and drops nothing that float64 would notice.
PROTCURVE_HOST_DEVICE inline double moving_speed(double speed, double bound) {
  return speed > kStationary * bound + 1e-30 ? speed : 0;
}

constexpr const char* kStillBetweenSamples = "a curve does not move between its samples; use more samples";

// The highest rank at which a pivoted Cholesky factor is used, or 0 if none is tried. With as many steps as
// axes, the steps are as good a factor as any, unless their rank is far lower.
PROTCURVE_HOST_DEVICE constexpr Index most_pivots(Index steps, Index width) {
  return steps < width ? steps : width > 32 && steps <= 3 * width ? width / 4 : 0;
}

// A step is spanned by the pivots so far once no more than this is left of its squared norm.
PROTCURVE_HOST_DEVICE inline double spanned_floor(double square, double mean_square) {
  return 3e-14 * square + 1e-17 * mean_square;
}

}  // namespace protcurve
