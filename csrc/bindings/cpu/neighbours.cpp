#include "core/neighbours.h"

#include "bindings/bindings.h"

namespace protcurve {
namespace {

py::array_t<double> ratios(Engine& engine, const py::object& points, Index queries) {
  const BorrowedCurves borrowed(py::make_tuple(points), 3);
  const Curve& cloud = borrowed.views()[0];
  require(queries >= 1 && queries <= cloud.points && cloud.points < 1 << 30,
          "the queries must be some of the points");
  py::array_t<double> result(queries);
  double* const data = result.mutable_data();
  without_gil([&] { neighbour_ratios(engine, cloud, queries, data); });
  return result;
}

}  // namespace

void bind_neighbours(py::module_&, EngineClass& engine) { engine.def("neighbour_ratios", &ratios); }

}  // namespace protcurve
