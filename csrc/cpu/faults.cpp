#include "core/faults.h"

#include "cpu/parallel.h"

namespace protcurve {

void find_faults(Engine& engine, const Curves& curves, Fault* faults) {
  constexpr Index kPerTask = 32;
  const Index count = curves.size();
  parallel_for(engine, ceil_div(count, kPerTask), [&](Index task, int) {
    for (Index i = task * kPerTask; i < std::min(count, (task + 1) * kPerTask); ++i) {
      faults[i] = fault_of(curves[i]);
    }
  });
}

}  // namespace protcurve
