#include "core/shapes.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>

#include "bindings/bindings.h"

namespace protcurve {
namespace {

using Doubles = py::array_t<double>;

template <class T>
const T* checked(const Input<T>& values, const std::vector<Index>& shape) {
  require(values.size() > 0 && shape == std::vector<Index>(values.shape(), values.shape() + values.ndim()),
          "an array has the wrong shape");
  require(
      std::all_of(values.data(), values.data() + values.size(), [](T value) { return std::isfinite(value); }),
      "an array is not finite");
  return values.data();
}

const Curves& of_one_width(const BorrowedCurves& borrowed) {
  const Curves& curves = borrowed.views();
  require(!curves.empty(), "there are no curves");
  common_width(curves, {});
  return curves;
}

auto bytes(const Engine& engine, const std::vector<Index>& lengths, Index width, Index samples) {
  py::array_t<Index> table({Index(3), Index(lengths.size())});
  for (Index i = 0; i < Index(lengths.size()); ++i) {
    const ShapeBytes own = shape_bytes(engine, lengths[i], width, samples - 1);
    table.mutable_at(0, i) = own.factored, table.mutable_at(1, i) = own.sampled;
    table.mutable_at(2, i) = own.working;
  }
  return table;
}

auto factor(Engine& engine, const py::sequence& arrays, int degree, Index samples, bool twice) {
  const BorrowedCurves borrowed(arrays, 2);
  return without_gil([&] { return factor_shapes(engine, of_one_width(borrowed), {degree, samples, twice}); });
}

auto select(Engine& engine, const Shapes& shapes, const std::vector<Index>& members) {
  require(!members.empty(), "there are no curves");
  for (const Index member : members) require(member >= 0 && member < shapes.count, "there is no such curve");
  return without_gil([&] { return select_shapes(engine, shapes, members); });
}

Doubles moment(Engine& engine, const Shapes& shapes, const Input<float>& basis) {
  const Index width = basis.size() / shapes.steps;
  const float* values = checked(basis, {shapes.steps, width});
  return filled({shapes.steps, width},
                [&](double* out) { multiply_moment(engine, shapes, values, width, out); });
}

auto open(Engine& engine, const Input<float>& position) {
  const Index steps = position.shape(0), width = position.shape(1);
  const float* values = checked(position, {steps, width});
  return without_gil([&] { return open_center(engine, values, steps, width); });
}

auto align(Engine& engine, const Shapes& shapes, Center& center, bool median, bool keep) {
  require(center.steps == shapes.steps, "the centre has other samples than the curves");
  std::unique_ptr<Srvs> srvs;
  Doubles distances = filled(
      {shapes.count}, [&](double* out) { srvs = align_shapes(engine, shapes, center, median, keep, out); });
  return std::pair(std::move(srvs), distances);
}

Doubles read(Engine& engine, const Center& center) {
  return filled({center.steps, center.width}, [&](double* out) { read_center(engine, center, out); });
}

auto sample(Engine& engine, const py::sequence& arrays, int degree, Index samples) {
  const BorrowedCurves borrowed(arrays, 2);
  return without_gil([&] { return sample_curves(engine, of_one_width(borrowed), {degree, samples}); });
}

Doubles combine(Engine& engine, const Srvs& srvs, const Input<double>& weights) {
  const Index sets = weights.size() / srvs.count;
  const double* values = checked(weights, {sets, srvs.count});
  return filled({sets, srvs.steps, srvs.width},
                [&](double* out) { combine_srvs(engine, srvs, values, sets, out); });
}

Doubles project(Engine& engine, const Srvs& srvs, const Input<float>& directions) {
  const Index sets = directions.size() / (srvs.steps * srvs.width);
  const float* values = checked(directions, {sets, srvs.steps, srvs.width});
  return filled({srvs.count, sets}, [&](double* out) { project_srvs(engine, srvs, values, sets, out); });
}

Doubles tangent(Engine& engine, const Srvs& srvs, const Input<float>& center, const Input<double>& scales,
                const Input<double>& shifts) {
  const float* middle = checked(center, {srvs.steps, srvs.width});
  const double *a = checked(scales, {srvs.count}), *b = checked(shifts, {srvs.count});
  return filled({srvs.count, srvs.count},
                [&](double* out) { tangent_gram(engine, srvs, middle, a, b, out); });
}

Doubles published(Engine& engine, const Srvs& srvs, const Input<float>& mean, const Input<double>& scales) {
  const float* middle = checked(mean, {srvs.steps, srvs.width});
  const double* values = checked(scales, {srvs.count});
  return filled({srvs.count, srvs.count},
                [&](double* out) { published_gram(engine, srvs, middle, values, out); });
}

auto flat(Engine& engine, const PlainSrvs& srvs, const Input<double>& origins) {
  const double* values = checked(origins, {srvs.count, srvs.width});
  double unit = 0;
  Doubles gram =
      filled({srvs.count, srvs.count}, [&](double* out) { unit = flat_gram(engine, srvs, values, out); });
  return std::pair(gram, unit);
}

}  // namespace

void bind_shapes(py::module_& module, EngineClass& engine) {
  using WithoutGil = py::call_guard<py::gil_scoped_release>;
  py::class_<Shapes>(module, "Shapes", py::module_local())
      .def_readonly("count", &Shapes::count)
      .def_readonly("bytes", &Shapes::bytes)
      .def_readonly("ranks", &Shapes::ranks)
      .def_readonly("evenness", &Shapes::evenness)
      .attr("resolution") = kShapeResolution;
  py::class_<Center>(module, "Center", py::module_local());
  py::class_<Srvs>(module, "Srvs", py::module_local());
  py::class_<PlainSrvs, Srvs>(module, "PlainSrvs", py::module_local())
      .def_readonly("evenness", &PlainSrvs::evenness);
  engine.def("shape_bytes", &bytes)
      .def("factor_shapes", &factor, py::arg("curves"), py::arg("degree"), py::arg("samples"),
           py::arg("twice") = false)
      .def("select_shapes", &select, py::keep_alive<0, 2>())
      .def("multiply_moment", &moment)
      .def("open_center", &open)
      .def("align_shapes", &align, py::arg("shapes"), py::arg("center"), py::arg("median") = false,
           py::arg("keep") = false)
      .def("average_center", &average_center, WithoutGil())
      .def("move_center", &move_center, WithoutGil())
      .def("read_center", &read)
      .def("sample_curves", &sample)
      .def("combine_srvs", &combine)
      .def("project_srvs", &project)
      .def("tangent_gram", &tangent)
      .def("published_gram", &published)
      .def("flat_gram", &flat);
}

}  // namespace protcurve
