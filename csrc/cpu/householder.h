// The reflection that the tridiagonal and bidiagonal reductions share.
#pragma once

#include <cmath>

#include "cpu/simd.h"

namespace protcurve {

template <class T>
struct Reflection {
  // The entry that is left, and the factor that the vector was scaled by. Both are 0 for no reflection.
  T kept, scale;
};

// Overwrites x with the u for which I - u u' sends x to a multiple of its last axis, padded with zeros to a
// whole vector. Matrices are scaled to a norm of at most 1, so a tiny x counts as zero.
template <class T>
PROTCURVE_INLINE Reflection<T> make_reflector(T* x, Index count) {
  constexpr T kTiny = sizeof(T) == 4 ? 1e-30 : 1e-200;
  const Index tail = (count - 1) / kLanes<T> * kLanes<T>;
  const auto lanes = lane_numbers<T>(tail - (count - 1));
  const T last = x[count - 1];
  const Vector<T> ending = lanes <= 0 ? load(x + tail) : Vector<T>{};
  Vector<T> squares = ending * ending;
  for (Index j = 0; j < tail; j += kLanes<T>) squares += load(x + j) * load(x + j);
  const T square = sum_lanes<T>(squares);

  Reflection<T> reflection{0, 0};
  if (square > kTiny) {
    reflection.kept = -std::copysign(std::sqrt(square), last);
    reflection.scale = 1 / std::sqrt(square - reflection.kept * last);
  }
  for (Index j = 0; j < tail; j += kLanes<T>) store(x + j, load(x + j) * reflection.scale);
  store(x + tail, (lanes == 0 ? ending - reflection.kept : ending) * reflection.scale);
  return reflection;
}

}  // namespace protcurve
