#include "core/distances.h"

#include "bindings/bindings.h"

namespace protcurve {
namespace {

void require_width(const PairBlock& block, Index width) {
  for (const Curves* side : {&block.rows, &block.columns}) {
    for (const Curve& curve : *side) require(curve.width == width, "a curve has the wrong width");
  }
}

const Topic topic([](py::module_&, EngineClass& engine_class) {
  const auto bind = [&](const char* name, auto kernel) {
    engine_class.def(
        name,
        [kernel](Engine& engine, const BorrowedBlock& borrowed, int degree, Index samples) {
          without_gil([&] { kernel(engine, borrowed.block, Sampling{degree, samples}); });
        },
        py::arg("block"), py::arg("degree"), py::arg("samples"));
  };
  bind("rotation_distances", rotation_distances);
  bind("rotation_distances_3d", [](Engine& engine, const PairBlock& block, Sampling sampling) {
    require_width(block, 3);
    rotation_distances_3d(engine, block, sampling);
  });
  bind("fixed_distances", [](Engine& engine, const PairBlock& block, Sampling sampling) {
    if (!block.rows.empty()) require_width(block, block.rows[0].width);
    fixed_distances(engine, block, sampling);
  });
});

}  // namespace
}  // namespace protcurve
