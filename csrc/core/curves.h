// Curves as the caller holds them, and the faults that they can have.
#pragma once

#include <cstdint>
#include <vector>

#include "core/engine.h"

namespace protcurve {

// A borrowed, contiguous (points, width) array of float or double.
struct Curve {
  const void* data;
  Index points;
  Index width;
  bool is_double;

  // Calls `use` with the typed pointer to the values.
  template <class Use>
  PROTCURVE_HOST_DEVICE auto visit(Use use) const {
    return is_double ? use(static_cast<const double*>(data)) : use(static_cast<const float*>(data));
  }
  PROTCURVE_HOST_DEVICE double value(Index position) const {
    return is_double ? static_cast<const double*>(data)[position] : static_cast<const float*>(data)[position];
  }
};

using Curves = std::vector<Curve>;

// A total order by length, width and values, so that a pair's result does not depend on which came first.
// Zero means identical.
PROTCURVE_HOST_DEVICE inline int compare(const Curve& a, const Curve& b) {
  if (a.points != b.points) return a.points < b.points ? -1 : 1;
  if (a.width != b.width) return a.width < b.width ? -1 : 1;
  for (Index i = 0; i < a.points * a.width; ++i) {
    if (a.value(i) != b.value(i)) return a.value(i) < b.value(i) ? -1 : 1;
  }
  return 0;
}

enum class Fault : std::uint8_t { kNone = 0, kNotFinite = 1, kNeverMoves = 2 };

void find_faults(Engine& engine, const Curves& curves, Fault* faults);

}  // namespace protcurve
