#include "cpu/srv.h"

#include <cmath>

#include "core/preparation.h"
#include "cpu/parallel.h"

namespace protcurve {
namespace {

void subtract_row(Matrix<double>& matrix, Index target, double factor, Index source) {
  for (Index c = 0; c < matrix.columns(); c += kLanes<double>) {
    store(matrix[target] + c, load(matrix[target] + c) - factor * load(matrix[source] + c));
  }
}

}  // namespace

double spline_steps(const Curve& curve, const Spline& spline, Matrix<double>& steps) {
  const Index count = curve.points - 1, width = curve.width;
  steps.zeros(count, width);
  Vector<double> extent{};
  curve.visit([&](const auto* points) {
    for (Index i = 0; i < count; ++i) {
      const auto* from = points + i * width;
      double* step = steps[i];
      // Halved, so that the difference of two finite values is finite.
      for (Index c = 0; c < width; ++c) step[c] = 0.5 * from[c + width] - 0.5 * from[c];
      for (Index c = 0; c < width; c += kLanes<double>) {
        const Vector<double> value = load(step + c), size = value < 0 ? -value : value;
        extent = size > extent ? size : extent;
      }
    }
  });
  double largest = 1e-300;
  for (int lane = 0; lane < kLanes<double>; ++lane) largest = std::max(largest, extent[lane]);
  const double scale = std::ldexp(1.0, -std::ilogb(largest));

  const Band& solver = spline.solver;
  for (Index i = 0; i < count; ++i) {
    for (Index c = 0; c < width; c += kLanes<double>) store(steps[i] + c, scale * load(steps[i] + c));
    for (Index k = solver.rows[i].begin; k < i; ++k) subtract_row(steps, i, solver.at(i, k), k);
  }
  for (Index i = count - 1; i >= 0; --i) {
    for (Index k = i + 1; k < solver.rows[i].end; ++k) subtract_row(steps, i, solver.at(i, k), k);
    const double inverse = solver.at(i, i);
    for (Index c = 0; c < width; c += kLanes<double>) store(steps[i] + c, inverse * load(steps[i] + c));
  }
  return 2 / scale;
}

SampleWeights weigh_samples(const Band& sampler, const Matrix<double>& steps) {
  const Index count = sampler.rows.size(), width = steps.columns(), stride = steps.stride();
  std::vector<double> norms(steps.rows()), speeds(count), bounds(count);
  for (Index j = 0; j < steps.rows(); ++j) norms[j] = std::sqrt(padded_dot(steps[j], steps[j], width));
  for (Index t = 0; t < count; ++t) {
    const auto [begin, end] = sampler.rows[t];
    const double* shares = &sampler.values[t * sampler.width];
    Vector<double> squares{};
    for (Index c = 0; c < width; c += kLanes<double>) {
      Vector<double> velocity{};
      const double* row = steps[begin] + c;
      for (Index k = 0; k < end - begin; ++k, row += stride) velocity += shares[k] * load(row);
      squares += velocity * velocity;
    }
    speeds[t] = sum_lanes<double>(squares);
    for (Index k = 0; k < end - begin; ++k) bounds[t] += std::abs(shares[k]) * norms[begin + k];
  }
  for (Index t = 0; t < count; ++t) speeds[t] = moving_speed(std::sqrt(speeds[t]), bounds[t]);
  double length = 0, squares = 0;
  for (const double speed : speeds) length += speed, squares += speed * speed;
  require(length > 0, kStillBetweenSamples);

  SampleWeights weights{std::vector<double>(count), length / std::sqrt(squares * count), 0};
  for (Index t = 0; t < count; ++t) weights.values[t] = 1 / std::sqrt(speeds[t] * length);
  for (Index t = 0; t < count; ++t) {
    if (speeds[t] == 0) weights.values[t] = 0;
    weights.magnification += (weights.values[t] * bounds[t]) * (weights.values[t] * bounds[t]);
  }
  require(std::isfinite(weights.magnification), "a curve is not finite");
  return weights;
}

template <class T>
SampledCurve<T> sample_curve(const Curve& curve, Splines& splines) {
  SampledCurve<T> srv;
  srv.spline = splines.for_points(curve.points);
  Matrix<double> steps;
  srv.unit = spline_steps(curve, *srv.spline, steps);
  checkpoint();
  SampleWeights weights = weigh_samples(srv.spline->sampler, steps);
  srv.weights = std::move(weights.values);
  srv.evenness = weights.evenness;
  srv.magnification = weights.magnification;
  if constexpr (std::is_same_v<T, double>) {
    srv.steps = std::move(steps);
  } else {
    convert(steps, srv.steps);
  }
  return srv;
}

template SampledCurve<float> sample_curve(const Curve&, Splines&);
template SampledCurve<double> sample_curve(const Curve&, Splines&);

}  // namespace protcurve
