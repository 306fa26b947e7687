#include "core/neighbours.h"

#include "bindings/bindings.h"

namespace protcurve {
namespace {

py::array_t<double> ratios(Engine& engine, const py::object& points, Index queries) {
  const BorrowedCurves borrowed(py::make_tuple(points), 3);
  const Curve& cloud = borrowed.views()[0];
  require(queries >= 1 && queries <= cloud.points && cloud.points < 1 << 30,
          "the queries must be some of the points");
  return filled({queries}, [&](double* values) { neighbour_ratios(engine, cloud, queries, values); });
}

}  // namespace

void bind_neighbours(py::module_&, EngineClass& engine) { engine.def("neighbour_ratios", &ratios); }

}  // namespace protcurve
