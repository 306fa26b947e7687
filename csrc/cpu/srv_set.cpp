#include "cpu/srv_set.h"

#include <cmath>

#include "cpu/inner_products.h"
#include "cpu/parallel.h"

namespace protcurve {
namespace {

const std::vector<Srv<float>>& curves_of(const Srvs& srvs) {
  return static_cast<const CpuSrvs&>(srvs).curves;
}

// write_row(curve, t, target) is called for each curve's times in order.
template <class WriteRow>
void gram_of(Engine& engine, const Srvs& srvs, Index rows, double* gram, WriteRow write_row) {
  const auto write = [&](Index curve, Range times, float* target) {
    for (Index t = times.begin; t < times.end; ++t, target += srvs.width) write_row(curve, t, target);
  };
  inner_products(engine, srvs.count, srvs.count, true, rows, srvs.width, write, gram);
}

}  // namespace

std::unique_ptr<PlainSrvs> sample_curves(Engine& engine, const Curves& curves, Sampling sampling) {
  Splines splines(sampling);
  auto srvs = std::make_unique<CpuSrvs>(curves.size(), sampling.steps(), curves[0].width);
  srvs->units.resize(curves.size());
  srvs->evenness.resize(curves.size());
  parallel_for(engine, curves.size(), [&](Index i, int) {
    SampledCurve<float> sampled = sample_curve<float>(curves[i], splines);
    srvs->units[i] = sampled.unit;
    srvs->evenness[i] = sampled.evenness;
    srvs->curves[i] = std::move(sampled);
  });
  return srvs;
}

void combine_srvs(Engine& engine, const Srvs& srvs, const double* weights, double* sum) {
  // A task's rows stay in cache while every curve passes. float32 holds the sum of a few curves only.
  constexpr Index kCurvesPerSum = 32;
  const Index per_task = std::clamp<Index>(16384 / srvs.width, 1, 64);
  std::fill_n(sum, srvs.steps * srvs.width, 0.0);
  parallel_for(engine, ceil_div(srvs.steps, per_task), [&](Index task, int) {
    [[maybe_unused]] const FlushSubnormals flush;
    const Index first = task * per_task, rows = std::min(per_task, srvs.steps - first);
    Matrix<float> part;
    for (Index start = 0; start < srvs.count; start += kCurvesPerSum) {
      checkpoint();
      part.zeros(rows, srvs.width);
      for (Index i = start; i < std::min(start + kCurvesPerSum, srvs.count); ++i) {
        for (Index r = 0; r < rows; ++r) {
          float* row = part[r];
          curves_of(srvs)[i].row(first + r, weights[i],
                                 [&](Index c, auto vector) { store(row + c, load(row + c) + vector); });
        }
      }
      for (Index r = 0; r < rows; ++r) {
        for (Index c = 0; c < srvs.width; ++c) sum[(first + r) * srvs.width + c] += part[r][c];
      }
    }
  });
}

void tangent_gram(Engine& engine, const Srvs& srvs, const float* center, const double* scales,
                  const double* shifts, double* gram) {
  const Matrix<float> padded = padded_copy(center, srvs.steps, srvs.width);
  gram_of(engine, srvs, srvs.steps, gram, [&](Index i, Index t, float* target) {
    const float shift = shifts[i], *middle = padded[t];
    curves_of(srvs)[i].row(
        t, scales[i], [&](Index c, auto vector) { store(target + c, vector - shift * load(middle + c)); });
  });
}

void published_gram(Engine& engine, const Srvs& srvs, const float* mean, const double* scales, double* gram) {
  const Matrix<float> padded = padded_copy(mean, srvs.steps, srvs.width);
  std::vector<float> sizes(srvs.steps);
  for (Index t = 0; t < srvs.steps; ++t) sizes[t] = std::sqrt(padded_dot(padded[t], padded[t], srvs.width));
  Matrix<float> running;
  running.zeros(srvs.count, srvs.width);
  gram_of(engine, srvs, srvs.steps, gram, [&](Index i, Index t, float* target) {
    const float *middle = padded[t], size = sizes[t];
    curves_of(srvs)[i].row(t, scales[i],
                           [&](Index c, auto vector) { store(target + c, vector - load(middle + c)); });
    const float along = size > 0 ? padded_dot(target, middle, srvs.width) / size : 0;
    float* total = running[i];
    for (Index c = 0; c < srvs.width; c += kLanes<float>) {
      const Vector<float> next = load(total + c) + (size * load(target + c) + along * load(middle + c));
      store(total + c, next);
      store(target + c, next);
    }
  });
}

void flat_gram(Engine& engine, const PlainSrvs& plain, const double* origins, double* gram) {
  const auto& srvs = static_cast<const CpuSrvs&>(plain);
  double unit = *std::max_element(srvs.units.begin(), srvs.units.end());
  for (Index k = 0; k < srvs.count * srvs.width; ++k) unit = std::max(unit, std::abs(origins[k]));
  Matrix<float> running;
  running.zeros(srvs.count, srvs.width);
  gram_of(engine, srvs, srvs.steps + 1, gram, [&](Index i, Index t, float* target) {
    float* point = running[i];
    if (t == 0) {
      for (Index c = 0; c < srvs.width; ++c) point[c] = origins[i * srvs.width + c] / unit;
    } else {
      srvs.curves[i].step(t - 1, srvs.units[i] / unit,
                          [&](Index c, auto step) { store(point + c, load(point + c) + step); });
    }
    std::copy_n(point, srvs.width, target);
  });
}

}  // namespace protcurve
