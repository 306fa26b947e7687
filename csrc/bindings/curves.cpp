#include <pybind11/stl.h>

#include <algorithm>
#include <optional>

#include "bindings/foreign.h"

namespace protcurve {

bool (*view_foreign_curve)(py::handle, Curve&) = nullptr;

BorrowedCurves::BorrowedCurves(const py::sequence& arrays, Index fewest_points) : owners_(arrays) {
  views_.reserve(owners_.size());
  for (const py::handle owner : owners_) {
    if (Curve view{}; view_foreign_curve && view_foreign_curve(owner, view)) {
      require(view.points >= fewest_points, "a curve has too few points");
      views_.push_back(view);
      continue;
    }
    const bool is_double = Output<double>::check_(owner);
    require(is_double || Output<float>::check_(owner),
            "a curve must be a contiguous float32 or float64 array");
    const auto array = py::reinterpret_borrow<py::array>(owner);
    require(array.ndim() == 2 && array.shape(0) >= fewest_points && array.shape(1) >= 1,
            "a curve has too few points or is not a matrix");
    require(reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() == 0, "a curve is not aligned");
    views_.push_back({array.data(), array.shape(0), array.shape(1), is_double});
  }
}

Index common_width(const Curves& rows, const Curves& columns, Index width) {
  for (const Curves* side : {&rows, &columns}) {
    for (const Curve& curve : *side) {
      require(width == 0 || curve.width == width, "a curve has the wrong width");
      width = curve.width;
    }
  }
  return width;
}

std::vector<IndexPair> listed_pairs(const Input<Index>& given, const Curves& rows, const Curves& columns) {
  require(given.ndim() == 2 && given.shape(1) == 2, "pairs must have two columns");
  std::vector<IndexPair> pairs;
  for (Index i = 0; i < given.shape(0); ++i) {
    const auto [row, column] = pairs.emplace_back(IndexPair{given.at(i, 0), given.at(i, 1)});
    require(row >= 0 && row < Index(rows.size()) && column >= 0 && column < Index(columns.size()),
            "a pair names a curve that is not there");
  }
  return pairs;
}

namespace {

void require_ids(const Input<Index>& ids, const BorrowedCurves& curves, Index limit) {
  require(ids.size() == Index(curves.views().size()), "each curve needs one id");
  require(std::all_of(ids.data(), ids.data() + ids.size(), [&](Index id) { return id >= 0 && id < limit; }),
          "an id is outside the matrix");
}

// A vector of values is a condensed matrix. Without columns, the block is the triangle among its rows.
BorrowedBlock make_block(const Engine&, Output<double> values, const py::sequence& rows, Input<Index> row_ids,
                         const std::optional<py::sequence>& columns, std::optional<Input<Index>> column_ids) {
  const bool condensed = values.ndim() == 1;
  require(condensed || values.ndim() == 2, "values must be a condensed or a rectangular matrix");
  const Index size = condensed ? Index(0.5 + std::sqrt(0.25 + 2.0 * values.size())) : values.shape(1);
  require(!condensed || size * (size - 1) / 2 == values.size(), "values is not a condensed matrix");

  BorrowedBlock borrowed{
      {rows, 2}, {columns.value_or(rows), 2}, row_ids, column_ids.value_or(row_ids), values, {}};
  require_ids(borrowed.row_ids, borrowed.rows, condensed ? size : values.shape(0));
  require_ids(borrowed.column_ids, borrowed.columns, size);
  if (condensed) {
    require(columns.has_value() == column_ids.has_value(), "columns and their ids go together");
    std::vector<Index> ids(row_ids.data(), row_ids.data() + row_ids.size());
    if (column_ids) ids.insert(ids.end(), column_ids->data(), column_ids->data() + column_ids->size());
    std::sort(ids.begin(), ids.end());
    require(std::adjacent_find(ids.begin(), ids.end()) == ids.end(), "a condensed matrix has no diagonal");
  }
  borrowed.block = {
      borrowed.rows.views(),
      borrowed.columns.views(),
      !columns,
      {values.mutable_data(), borrowed.row_ids.data(), borrowed.column_ids.data(), size, condensed}};
  return borrowed;
}

py::array_t<std::uint8_t> faults(Engine& engine, const py::sequence& arrays) {
  const BorrowedCurves curves(arrays, 1);
  return filled<std::uint8_t>({Index(curves.views().size())}, [&](std::uint8_t* codes) {
    find_faults(engine, curves.views(), reinterpret_cast<Fault*>(codes));
  });
}

}  // namespace

void bind_curves(py::module_& module, EngineClass& engine) {
  py::class_<BorrowedBlock>(module, "Block", py::module_local());
  engine.def("block", &make_block, py::arg("values").noconvert(), py::arg("rows"), py::arg("row_ids"),
             py::arg("columns") = py::none(), py::arg("column_ids") = py::none());
  engine.def("faults", &faults, py::arg("curves"));
}

}  // namespace protcurve
