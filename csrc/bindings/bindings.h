// What the binding files share. They check every array, so that nothing passed from Python can make a
// kernel read or write out of bounds, and they release the GIL around each kernel.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "core/footprint.h"
#include "core/pairs.h"

namespace protcurve {

namespace py = pybind11;

// Read only: converted where need be.
template <class T>
using Input = py::array_t<T, py::array::c_style | py::array::forcecast>;
// Written in place: bind it with py::arg(...).noconvert().
template <class T>
using Output = py::array_t<T, py::array::c_style>;

// Views of a sequence of contiguous float32 or float64 matrices, which it keeps alive.
class BorrowedCurves {
 public:
  BorrowedCurves(const py::sequence& arrays, Index fewest_points);
  const Curves& views() const { return views_; }

 private:
  py::tuple owners_;
  Curves views_;
};

// Python's `Block`: a PairBlock, and the arrays that it points into.
struct BorrowedBlock {
  BorrowedCurves rows, columns;
  Input<Index> row_ids, column_ids;
  Output<double> values;
  PairBlock block;
};

// Requires one width of all the curves, which must be `width` unless that is 0, and returns it.
Index common_width(const Curves& rows, const Curves& columns, Index width = 0);

// The rows of a (pairs, 2) array, each of which must name one of `rows` and one of `columns`.
std::vector<IndexPair> listed_pairs(const Input<Index>& given, const Curves& rows, const Curves& columns);

inline py::array_t<Index> as_array(const std::vector<IndexPair>& pairs) {
  return py::array_t<Index>({Index(pairs.size()), Index{2}}, reinterpret_cast<const Index*>(pairs.data()));
}

template <class Kernel>
auto without_gil(Kernel kernel) {
  py::gil_scoped_release release;
  return kernel();
}

// Runs kernel(values) without the GIL, to fill a new array.
template <class T = double, class Kernel>
py::array_t<T> filled(std::vector<Index> shape, Kernel kernel) {
  py::array_t<T> result(shape);
  T* const values = result.mutable_data();
  without_gil([&] { kernel(values); });
  return result;
}

// Binds name(points, width, degree, samples, partner_points) -> (prepared, scratch).
inline void bind_footprint(py::module_& module, const char* name, Footprint (*measure)(CurveSize, Sampling)) {
  module.def(name, [measure](Index points, Index width, int degree, Index samples, Index partner_points) {
    const Footprint footprint = measure({points, width, partner_points}, {degree, samples});
    return std::pair(footprint.prepared, footprint.scratch);
  });
}

using EngineClass = py::class_<Engine>;

}  // namespace protcurve
