#include "core/structure.h"

#include "bindings/bindings.h"

namespace protcurve {
namespace {

py::array_t<double> as_matrix(const Rotation& rotation) {
  return py::array_t<double>({3, 3}, rotation.data());
}

void distances(Engine& engine, const BorrowedBlock& borrowed) {
  common_width(borrowed.block.rows, borrowed.block.columns, 3);
  without_gil([&] { shape_distances(engine, borrowed.block); });
}

// Returns the distance, the rotation and the pairs of each curve.
py::list matches(Engine& engine, const py::sequence& arrays, const py::object& center_array) {
  const BorrowedCurves curves(arrays, 2), center(py::make_tuple(center_array), 2);
  common_width(curves.views(), center.views(), 3);
  py::list result;
  for (const ShapeMatch& match :
       without_gil([&] { return match_shapes(engine, curves.views(), center.views()[0]); })) {
    result.append(py::make_tuple(match.distance, as_matrix(match.rotation), as_array(match.pairs)));
  }
  return result;
}

// Returns the fields of each curve's Superposition on the target, in the order of Python's.
py::list superpositions(Engine& engine, const py::sequence& arrays, const py::object& target_array) {
  const BorrowedCurves curves(arrays, 2), target(py::make_tuple(target_array), 2);
  common_width(curves.views(), target.views(), 3);
  std::vector<IndexPair> pairs;
  for (Index i = 0; i < Index(curves.views().size()); ++i) pairs.push_back({i, 0});
  std::vector<Superposition> found(pairs.size());
  without_gil([&] {
    superpose(engine, curves.views(), target.views(), pairs,
              [&](Index place, Superposition own) { found[place] = std::move(own); });
  });
  py::list result;
  for (const Superposition& own : found) {
    result.append(py::make_tuple(own.distance, as_array(own.pairs), as_matrix(own.rotation),
                                 py::array_t<double>(3, own.translation.data()), own.rmsd,
                                 py::make_tuple(own.tm_scores[0], own.tm_scores[1])));
  }
  return result;
}

// Returns a row for each listed pair: the distance, both TM-scores, the RMSD and the number of pairs.
py::array_t<double> scores(Engine& engine, const py::sequence& row_arrays, const py::sequence& column_arrays,
                           const Input<Index>& given) {
  const BorrowedCurves rows(row_arrays, 2), columns(column_arrays, 2);
  common_width(rows.views(), columns.views(), 3);
  const std::vector<IndexPair> pairs = listed_pairs(given, rows.views(), columns.views());
  constexpr Index kScores = 5;
  return filled({Index(pairs.size()), kScores}, [&](double* values) {
    superpose(engine, rows.views(), columns.views(), pairs, [&](Index place, const Superposition& own) {
      const double row[kScores] = {own.distance, own.tm_scores[0], own.tm_scores[1], own.rmsd,
                                   double(own.pairs.size())};
      std::copy_n(row, kScores, values + place * kScores);
    });
  });
}

}  // namespace

void bind_structure(py::module_& module, EngineClass& engine) {
  bind_footprint(module, "shape_footprint", shape_footprint);
  engine.def("shape_distances", &distances, py::arg("block"));
  engine.def("match_shapes", &matches, py::arg("curves"), py::arg("center"));
  engine.def("superpose", &superpositions, py::arg("curves"), py::arg("target"));
  engine.def("superposition_scores", &scores, py::arg("rows"), py::arg("columns"), py::arg("pairs"));
}

}  // namespace protcurve
