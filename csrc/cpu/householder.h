// The reflection that the tridiagonal and bidiagonal reductions share.
#pragma once

#include "core/reflection.h"
#include "cpu/simd.h"

namespace protcurve {

// Overwrites x with the u for which I - u u' sends x to a multiple of its last axis, padded with zeros to a
// whole vector.
template <class T>
PROTCURVE_INLINE Reflection<T> make_reflector(T* x, Index count) {
  const Index tail = (count - 1) / kLanes<T> * kLanes<T>;
  const auto lanes = lane_numbers<T>(tail - (count - 1));
  const T last = x[count - 1];
  const Vector<T> ending = lanes <= 0 ? load(x + tail) : Vector<T>{};
  Vector<T> squares = ending * ending;
  for (Index j = 0; j < tail; j += kLanes<T>) squares += load(x + j) * load(x + j);
  const Reflection<T> reflection = reflection_for(sum_lanes<T>(squares), last);
  for (Index j = 0; j < tail; j += kLanes<T>) store(x + j, load(x + j) * reflection.scale);
  store(x + tail, (lanes == 0 ? ending - reflection.kept : ending) * reflection.scale);
  return reflection;
}

}  // namespace protcurve
