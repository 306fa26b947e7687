// A rational approximation of the inverse square root, which a tridiagonal matrix can be put through.
#pragma once

#include <cmath>

#include "core/engine.h"

namespace protcurve {

// 1 / sqrt(x) is the sum of weights[k] / (x + shifts[k]), to 1e-6, for x from kFloor to 1. This is
// Zolotarev's approximation, whose elliptic functions reduce to hyperbolic ones for so wide a range.
struct InverseRoot {
  static constexpr int kNodes = 24;
  static constexpr double kFloor = 1e-12;
  double shifts[kNodes], weights[kNodes];

  PROTCURVE_HOST_DEVICE InverseRoot() {
    const double root = std::sqrt(kFloor), step = std::log(4 / root) / kNodes;
    const double scale = 2 * step / 3.14159265358979323846;
    for (int k = 0; k < kNodes / 2; ++k) {
      const double sinh = std::sinh((k + 0.5) * step), cosh = std::cosh((k + 0.5) * step);
      shifts[k] = kFloor * sinh * sinh;
      weights[k] = scale * root * cosh;
      shifts[kNodes - 1 - k] = 1 / (sinh * sinh);
      weights[kNodes - 1 - k] = scale * cosh / (sinh * sinh);
    }
  }
};

}  // namespace protcurve
