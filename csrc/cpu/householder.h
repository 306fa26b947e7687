// Makes and applies the reflections of the reductions to tridiagonal and bidiagonal form.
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

// Finishes one reflection and starts the next, in one pass over a few rows. Row r loses along[r] * u, and
// along[r] becomes the inner product of what is left with `next`. It works in whole vectors.
template <class T, int Rows>
PROTCURVE_INLINE void subtract_and_dot(T* rows, Index stride, Index columns, const T* u, const T* next,
                                       T (&along)[Rows]) {
  Vector<T> sums[Rows] = {};
  for (Index j = 0; j < columns; j += kLanes<T>) {
    const Vector<T> u_j = load(u + j), next_j = load(next + j);
    PROTCURVE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vector<T> entry = load(rows + r * stride + j) - along[r] * u_j;
      store(rows + r * stride + j, entry);
      sums[r] += entry * next_j;
    }
  }
  PROTCURVE_UNROLL
  for (int r = 0; r < Rows; ++r) along[r] = sum_lanes<T>(sums[r]);
}

}  // namespace protcurve
