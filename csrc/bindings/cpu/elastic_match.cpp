#include "bindings/bindings.h"
#include "core/elastic.h"

namespace protcurve {
namespace {

// Returns the distance, the pairs and their cosines.
py::tuple match(Engine& engine, const py::object& a, const py::object& b) {
  const BorrowedCurves curves(py::make_tuple(a, b), 2);
  common_width(curves.views(), {});
  const Match found =
      without_gil([&] { return elastic_match(engine, curves.views()[0], curves.views()[1]); });
  return py::make_tuple(found.distance, as_array(found.pairs),
                        py::array_t<double>(found.cosines.size(), found.cosines.data()));
}

}  // namespace

void bind_elastic_match(py::module_&, EngineClass& engine) {
  engine.def("elastic_match", &match, py::arg("first"), py::arg("second"));
}

}  // namespace protcurve
