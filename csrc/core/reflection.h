// The Householder reflection I - u u' that sends a vector x to `kept` times its last axis. It has
// u = (x - kept * last axis) * scale.
#pragma once

#include <cmath>

#include "core/engine.h"

namespace protcurve {

// Both are 0 for no reflection.
template <class T>
struct Reflection {
  T kept, scale;
};

// From the squared norm of x and its last entry. Matrices are scaled to a norm of at most 1, so a tiny x
// counts as zero.
template <class T>
PROTCURVE_HOST_DEVICE inline Reflection<T> reflection_for(T square, T last) {
  constexpr T kTiny = sizeof(T) == 4 ? 1e-30 : 1e-200;
  if (!(square > kTiny)) return {0, 0};
  const T kept = -std::copysign(std::sqrt(square), last);
  return {kept, 1 / std::sqrt(square - kept * last)};
}

}  // namespace protcurve
