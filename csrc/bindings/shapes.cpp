#include "core/shapes.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>

#include "bindings/bindings.h"

namespace protcurve {
namespace {

using Doubles = py::array_t<double>;

const double* per_curve(const Input<double>& values, const Srvs& srvs) {
  require(values.ndim() == 1 && values.size() == srvs.count, "one value per curve is needed");
  return values.data();
}

template <class T>
const T* matrix(const Input<T>& values, Index rows, Index columns) {
  require(values.ndim() == 2 && values.shape(0) == rows && values.shape(1) == columns && columns > 0,
          "a matrix has the wrong shape");
  require(
      std::all_of(values.data(), values.data() + values.size(), [](T value) { return std::isfinite(value); }),
      "a matrix is not finite");
  return values.data();
}

// Runs kernel(values) without the GIL, to fill a new array.
template <class Kernel>
Doubles filled(std::vector<Index> shape, Kernel kernel) {
  Doubles result(shape);
  double* values = result.mutable_data();
  without_gil([&] { kernel(values); });
  return result;
}

auto factor(Engine& engine, const py::sequence& arrays, int degree, Index samples, bool twice) {
  const BorrowedCurves curves(arrays, 2);
  return without_gil([&] { return factor_shapes(engine, curves.views(), {degree, samples, twice}); });
}

auto project(Engine& engine, const Shapes& shapes, const Input<float>& basis) {
  const Index width = basis.size() / shapes.steps;
  const float* values = matrix(basis, shapes.steps, width);
  return without_gil([&] { return project_shapes(engine, shapes, values, width); });
}

auto align(Engine& engine, const Shapes& shapes, const Input<float>& target) {
  const Index width = target.size() / shapes.steps;
  const float* values = matrix(target, shapes.steps, width);
  std::unique_ptr<Srvs> srvs;
  Doubles distances =
      filled({shapes.count}, [&](double* out) { srvs = align_shapes(engine, shapes, values, width, out); });
  return std::pair(std::move(srvs), distances);
}

auto sample(Engine& engine, const py::sequence& arrays, int degree, Index samples) {
  const BorrowedCurves borrowed(arrays, 2);
  const Curves& curves = borrowed.views();
  require(!curves.empty(), "there are no curves");
  for (const Curve& curve : curves) require(curve.width == curves[0].width, "the widths differ");
  return without_gil([&] { return sample_curves(engine, curves, {degree, samples}); });
}

Doubles combine(Engine& engine, const Srvs& srvs, const Input<double>& weights) {
  const double* values = per_curve(weights, srvs);
  return filled({srvs.steps, srvs.width}, [&](double* out) { combine_srvs(engine, srvs, values, out); });
}

Doubles tangent(Engine& engine, const Srvs& srvs, const Input<float>& center, const Input<double>& scales,
                const Input<double>& shifts) {
  const float* middle = matrix(center, srvs.steps, srvs.width);
  const double *a = per_curve(scales, srvs), *b = per_curve(shifts, srvs);
  return filled({srvs.count, srvs.count},
                [&](double* out) { tangent_gram(engine, srvs, middle, a, b, out); });
}

Doubles published(Engine& engine, const Srvs& srvs, const Input<float>& mean, const Input<double>& scales) {
  const float* middle = matrix(mean, srvs.steps, srvs.width);
  const double* values = per_curve(scales, srvs);
  return filled({srvs.count, srvs.count},
                [&](double* out) { published_gram(engine, srvs, middle, values, out); });
}

Doubles flat(Engine& engine, const PlainSrvs& srvs, const Input<double>& origins) {
  const double* values = matrix(origins, srvs.count, srvs.width);
  return filled({srvs.count, srvs.count}, [&](double* out) { flat_gram(engine, srvs, values, out); });
}

const Topic topic([](py::module_& module, EngineClass& engine) {
  py::class_<Shapes>(module, "Shapes", py::module_local())
      .def_readonly("ranks", &Shapes::ranks)
      .def_readonly("evenness", &Shapes::evenness);
  py::class_<Srvs>(module, "Srvs", py::module_local());
  py::class_<PlainSrvs, Srvs>(module, "PlainSrvs", py::module_local())
      .def_readonly("evenness", &PlainSrvs::evenness);
  engine
      .def("factor_shapes", &factor, py::arg("curves"), py::arg("degree"), py::arg("samples"),
           py::arg("twice") = false)
      .def("project_shapes", &project)
      .def("align_shapes", &align)
      .def("sample_curves", &sample)
      .def("combine_srvs", &combine)
      .def("tangent_gram", &tangent)
      .def("published_gram", &published)
      .def("flat_gram", &flat);
});

}  // namespace
}  // namespace protcurve
