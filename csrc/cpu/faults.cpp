#include <algorithm>
#include <cmath>
#include <limits>

#include "core/curves.h"
#include "cpu/parallel.h"

namespace protcurve {
namespace {

template <class T>
Fault find_fault(const T* values, Index count, Index width) {
  int unbounded = 0;
  for (Index i = 0; i < count; ++i) unbounded |= !(std::abs(values[i]) <= std::numeric_limits<T>::max());
  if (unbounded) return Fault::kNotFinite;
  return std::equal(values + width, values + count, values) ? Fault::kNeverMoves : Fault::kNone;
}

}  // namespace

void find_faults(Engine& engine, const Curves& curves, Fault* faults) {
  constexpr Index kPerTask = 32;
  const Index count = curves.size();
  parallel_for(engine, ceil_div(count, kPerTask), [&](Index task, int) {
    for (Index i = task * kPerTask; i < std::min(count, (task + 1) * kPerTask); ++i) {
      const Curve& curve = curves[i];
      faults[i] = curve.visit(
          [&](const auto* values) { return find_fault(values, curve.points * curve.width, curve.width); });
    }
  });
}

}  // namespace protcurve
