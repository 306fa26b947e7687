#include "core/elastic.h"

#include "bindings/bindings.h"

namespace protcurve {
namespace {

void distances(Engine& engine, const BorrowedBlock& borrowed) {
  common_width(borrowed.block.rows, borrowed.block.columns);
  without_gil([&] { elastic_distances(engine, borrowed.block); });
}

py::array_t<double> pair_distances(Engine& engine, const py::sequence& row_arrays,
                                   const py::sequence& column_arrays, const Input<Index>& given) {
  const BorrowedCurves rows(row_arrays, 2), columns(column_arrays, 2);
  common_width(rows.views(), columns.views());
  const std::vector<IndexPair> pairs = listed_pairs(given, rows.views(), columns.views());
  return filled({Index(pairs.size())}, [&](double* values) {
    elastic_distances(engine, rows.views(), columns.views(), pairs, values);
  });
}

void estimates(Engine& engine, const BorrowedBlock& borrowed, const Input<float>& directions) {
  const Index width = common_width(borrowed.block.rows, borrowed.block.columns);
  require(directions.ndim() == 2 && directions.shape(0) == width,
          "directions must have a row per coordinate");
  const Index count = directions.shape(1);
  require(count > 0 && count <= Directions::kMost && count % Directions::kStep == 0,
          "there must be a multiple of 16 directions, up to 256");
  without_gil([&] { elastic_estimates(engine, borrowed.block, {directions.data(), count}); });
}

}  // namespace

void bind_elastic(py::module_&, EngineClass& engine) {
  engine.def("elastic_distances", &distances, py::arg("block"));
  engine.def("elastic_pair_distances", &pair_distances, py::arg("rows"), py::arg("columns"),
             py::arg("pairs"));
  engine.def("elastic_estimates", &estimates, py::arg("block"), py::arg("directions"));
}

}  // namespace protcurve
