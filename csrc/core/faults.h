// The check behind `find_faults`, for a curve in the host's memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/curves.h"

namespace protcurve {

template <class T>
Fault find_fault(const T* values, Index count, Index width) {
  int unbounded = 0;
  for (Index i = 0; i < count; ++i) unbounded |= !(std::abs(values[i]) <= std::numeric_limits<T>::max());
  if (unbounded) return Fault::kNotFinite;
  return std::equal(values + width, values + count, values) ? Fault::kNeverMoves : Fault::kNone;
}

inline Fault fault_of(const Curve& curve) {
  const Index count = curve.points * curve.width;
  return curve.is_double ? find_fault(static_cast<const double*>(curve.data), count, curve.width)
                         : find_fault(static_cast<const float*>(curve.data), count, curve.width);
}

}  // namespace protcurve
