#include "core/covariance.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <mutex>

#include "bindings/bindings.h"

namespace protcurve {
namespace {

// LAPACK counts its workspace, twice the matrix, in 32 bits.
constexpr Index kLargestMatrix = 16384;
constexpr Index kMostViews = 1024;

// Python's `Scatter`. The lock keeps two Python threads out of one scratch memory.
struct BoundScatter {
  ScatterPlan plan;
  std::unique_ptr<Scatter> scatter;
  std::mutex in_use;

  template <class Use>
  void run(Use use) {
    without_gil([&] {
      const std::lock_guard<std::mutex> lock(in_use);
      use(*scatter);
    });
  }
};

std::unique_ptr<BoundScatter> make_scatter(Engine& engine, const Input<double>& shift,
                                           const Input<double>& scale, Index weighted, Index flipped) {
  const Index width = shift.size();
  require(width >= 1 && width <= kLargestMatrix && scale.size() == width, "shift and scale need one width");
  require(std::min(weighted, flipped) >= 0 && std::max(weighted, flipped) <= kMostViews, "bad view count");
  auto bound = std::make_unique<BoundScatter>();
  bound->plan = {
      {shift.data(), shift.data() + width}, {scale.data(), scale.data() + width}, weighted, flipped};
  bound->scatter = without_gil([&] { return start_scatter(engine, bound->plan); });
  return bound;
}

py::tuple add(BoundScatter& bound, const py::sequence& arrays, const Input<Index>& given_starts,
              const Input<double>& sizes, const Input<double>& weights, const Input<std::int8_t>& signs) {
  const ScatterPlan& plan = bound.plan;
  const BorrowedCurves borrowed(arrays, 1);
  const Curves& curves = borrowed.views();
  const Index clusters = sizes.size();
  const std::vector<Index> starts(given_starts.data(), given_starts.data() + given_starts.size());
  for (const Curve& curve : curves) require(curve.width == plan.width(), "a curve has another width");
  require(clusters >= 1 && Index(starts.size()) == clusters + 1 && starts.front() == 0 &&
              starts.back() == Index(curves.size()) &&
              std::adjacent_find(starts.begin(), starts.end(), std::greater_equal<>()) == starts.end(),
          "starts must divide the curves among the clusters");
  require(weights.size() == clusters * plan.weighted_views, "weights must be (clusters, weighted views)");
  require(signs.size() == clusters * plan.flipped_views * plan.width(),
          "signs must be (clusters, flipped views, width)");

  const ClusterBatch batch{curves, clusters, starts.data(), sizes.data(), weights.data(), signs.data()};
  py::array_t<double> sums({clusters, plan.width()}), norms(clusters);
  double *const sums_data = sums.mutable_data(), *const norms_data = norms.mutable_data();
  bound.run([&](Scatter& scatter) { scatter.add(batch, sums_data, norms_data); });
  return py::make_tuple(sums, norms);
}

py::array_t<double> read_view(BoundScatter& bound, Index view) {
  require(view >= 0 && view < bound.plan.views(), "there is no such view");
  py::array_t<double> matrix({bound.plan.width(), bound.plan.width()});
  double* const data = matrix.mutable_data();
  bound.run([&](Scatter& scatter) { scatter.read(view, data); });
  return matrix;
}

template <class T>
py::array_t<T> solve(Engine& engine, Output<T> matrices) {
  require(matrices.ndim() == 3 && matrices.shape(1) == matrices.shape(2), "matrices must be (count, n, n)");
  const Index count = matrices.shape(0), size = matrices.shape(1);
  require(size >= 1 && size <= kLargestMatrix, "the matrices are empty or too large");
  T* const data = matrices.mutable_data();
  require(reinterpret_cast<std::uintptr_t>(data) % sizeof(T) == 0, "the matrices are not aligned");
  require(std::all_of(data, data + matrices.size(), [](T value) { return std::isfinite(value); }),
          "a matrix holds NaN or infinity");
  return filled<T>({count, size}, [&](T* values) { eigensolve(engine, data, count, size, values); });
}

}  // namespace

void bind_covariance(py::module_& module, EngineClass& engine) {
  py::class_<BoundScatter>(module, "Scatter", py::module_local())
      .def("add", &add, py::arg("curves"), py::arg("starts"), py::arg("sizes"), py::arg("weights"),
           py::arg("signs"))
      .def("read", &read_view, py::arg("view"));
  engine.def("scatter", &make_scatter, py::arg("shift"), py::arg("scale"), py::arg("weighted_views"),
             py::arg("flipped_views"), py::keep_alive<0, 1>());
  engine.def("eigensolve", &solve<float>, py::arg("matrices").noconvert());
  engine.def("eigensolve", &solve<double>, py::arg("matrices").noconvert());
}

}  // namespace protcurve
