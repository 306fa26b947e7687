// In three dimensions a mean takes hundreds of rounds, so each curve is held as its samples, axis by axis. A
// round reads them once, and its turn has a closed form.
#include "core/nearest_rotation.h"
#include "core/pairs.h"
#include "cpu/product.h"
#include "cpu/shape_set.h"

namespace protcurve {
namespace {

constexpr Index kFewestPerTask = 96, kMostTasks = 256;
constexpr Index kPerLine = kCacheLine / sizeof(float);

// Three axes, each of `length` values: the samples, then zeros up to a whole cache line.
Index axis_length(Index steps) { return round_up(steps, kPerLine); }

struct SampledShapes : CpuShapes {
  Buffer<float> storage;
  std::vector<const float*> curves;

  // Calls add(run, part) with a zeroed (rows, columns) part for each run of curves, and returns the parts.
  template <class Add>
  std::vector<Matrix<float>> sum_by_runs(Engine& engine, Index rows, Index columns, Add add) const {
    const Index per_task = std::max(kFewestPerTask, ceil_div(count, kMostTasks));
    std::vector<Matrix<float>> parts(ceil_div(count, per_task));
    parallel_for(engine, parts.size(), [&](Index task, int) {
      const FlushSubnormals flush;
      parts[task].zeros(rows, columns);
      add(Range{task * per_task, std::min(count, (task + 1) * per_task)}, parts[task]);
    });
    return parts;
  }

  std::unique_ptr<CpuShapes> select(const std::vector<Index>& members) const override {
    auto some = std::make_unique<SampledShapes>();
    for (const Index member : members) some->curves.push_back(curves[member]);
    return some;
  }

  void multiply_moment(Engine& engine, const Matrix<float>& basis, double* product) const override {
    constexpr Index kAtOnce = 16;
    const Index length = axis_length(steps), columns = basis.columns();
    const auto parts = sum_by_runs(engine, steps, columns, [&](Range run, Matrix<float>& part) {
      Matrix<float> axes, x;
      x.reshape(3 * kAtOnce, columns);
      for (Index first = run.begin; first < run.end; first += kAtOnce) {
        const Index rows = 3 * std::min(kAtOnce, run.end - first);
        axes.zeros(rows, length);
        for (Index r = 0; r < rows; ++r) std::copy_n(curves[first + r / 3] + r % 3 * length, length, axes[r]);
        multiply(as_is(axes), basis[0], basis.stride(), rows, columns, steps, into(x));
        multiply(transposed(axes), x[0], x.stride(), steps, columns, rows,
                 [&](Index t, Index c, auto vector) { store(part[t] + c, load(part[t] + c) + vector); });
      }
    });
    for (const Matrix<float>& part : parts) {
      for (Index t = 0; t < steps; ++t) {
        for (Index c = 0; c < columns; ++c) product[t * columns + c] += part[t][c];
      }
    }
  }

  std::unique_ptr<Srvs> align(Engine& engine, CpuCenter& center, bool median, bool keep,
                              double* distances) const override;
};

// Calls take(place, vector) along the three axes of q * turn * scale.
template <class Take>
PROTCURVE_INLINE void for_turned(const float* q, Index length, const double* turn, double scale, Take take) {
  float shares[9];
  for (int k = 0; k < 9; ++k) shares[k] = turn[k] * scale;
  for (Index t = 0; t < length; t += kLanes<float>) {
    const Vector<float> x = load(q + t), y = load(q + length + t), z = load(q + 2 * length + t);
    PROTCURVE_UNROLL
    for (int c = 0; c < 3; ++c) take(c * length + t, shares[c] * x + shares[3 + c] * y + shares[6 + c] * z);
  }
}

// Fills `turn`, and returns the distance.
double turn_towards(const float* q, const float* target, Index length, double* turn) {
  constexpr Index kPerSum = 64 * kLanes<float>;
  double x[9] = {};
  for (Index first = 0; first < length; first += kPerSum) {
    Vector<float> sums[9] = {};
    for (Index t = first; t < std::min(length, first + kPerSum); t += kLanes<float>) {
      PROTCURVE_UNROLL
      for (int k = 0; k < 9; ++k) sums[k] += load(q + k / 3 * length + t) * load(target + k % 3 * length + t);
    }
    PROTCURVE_UNROLL
    for (int k = 0; k < 9; ++k) x[k] += sum_lanes<float>(sums[k]);
  }
  const double cosine = nearest_rotation_3d(x, turn);
  if (cosine < kNearCosine) return chord(cosine);
  Vector<float> squares{};
  for_turned(q, length, turn, 1, [&](Index place, Vector<float> vector) {
    vector -= load(target + place);
    squares += vector * vector;
  });
  return std::sqrt(sum_lanes<float>(squares));
}

std::unique_ptr<Srvs> SampledShapes::align(Engine& engine, CpuCenter& center, bool median, bool keep,
                                           double* distances) const {
  const Index length = axis_length(steps), axes = std::min<Index>(center.width, 3);
  std::vector<float> target(3 * length);
  for (Index t = 0; t < steps; ++t) {
    for (Index c = 0; c < axes; ++c) target[c * length + t] = center.position[t * center.width + c];
  }
  auto srvs = std::make_unique<CpuSrvs>(keep ? count : 0, steps, center.width);
  // A polygon through the samples has the samples for its steps.
  const auto polygon = keep ? Splines({1, steps + 1}).for_points(steps + 1) : nullptr;

  // Rows of one cache line follow each other without a gap, so a part is three axes end to end.
  const auto parts =
      sum_by_runs(engine, 3 * length / kPerLine, kPerLine, [&](Range run, Matrix<float>& part) {
        std::vector<float> turned(keep ? 3 * length : 0);
        for (Index i = run.begin; i < run.end; ++i) {
          double turn[9];
          distances[i] = turn_towards(curves[i], target.data(), length, turn);
          for_turned(
              curves[i], length, turn, center_weight(distances[i], median),
              [sum = part[0]](Index place, auto vector) { store(sum + place, load(sum + place) + vector); });
          if (!keep) continue;
          for_turned(curves[i], length, turn, 1,
                     [&](Index place, auto vector) { store(&turned[place], vector); });
          Srv<float>& srv = (*srvs)[i];
          srv.spline = polygon;
          srv.weights.assign(steps, 1);
          srv.steps.zeros(steps, center.width);
          for (Index t = 0; t < steps; ++t) {
            for (Index c = 0; c < axes; ++c) srv.steps[t][c] = turned[c * length + t];
          }
        }
        engine.done += run.end - run.begin;
      });
  std::vector<double> total(3 * length);
  for (const Matrix<float>& part : parts) {
    for (Index k = 0; k < 3 * length; ++k) total[k] += part[0][k];
  }
  for (Index t = 0; t < steps; ++t) {
    for (Index c = 0; c < axes; ++c) center.sum[t * center.width + c] += total[c * length + t];
  }
  return srvs;
}

}  // namespace

ShapeBytes bytes_at_width_3(Index points, Index steps, int threads) {
  const Index held = 3 * axis_length(steps) * sizeof(float);
  return {held, Matrix<float>::bytes(std::max(points, steps), 3) + steps * Index(sizeof(double)),
          kMostTasks * Matrix<float>::bytes(steps, 48) + 2 * threads * Matrix<double>::bytes(points, 3)};
}

std::unique_ptr<CpuShapes> factor_width_3(Engine& engine, const Curves& curves, Sampling sampling) {
  Splines splines(sampling);
  const Index count = curves.size(), length = axis_length(sampling.steps());
  auto shapes = std::make_unique<SampledShapes>();
  float* const storage = shapes->storage.reserve(count * 3 * length);
  shapes->bytes = count * 3 * length * sizeof(float);
  shapes->evenness.resize(count);
  for (Index i = 0; i < count; ++i) {
    shapes->curves.push_back(storage + i * 3 * length);
    shapes->ranks.push_back(std::min<Index>(curves[i].points - 1, 3));
  }
  parallel_for(engine, count, [&](Index i, int) {
    const SampledCurve<float> srv = sample_curve<float>(curves[i], splines);
    shapes->evenness[i] = srv.evenness;
    float* const axes = storage + i * 3 * length;
    std::fill_n(axes, 3 * length, 0.0f);
    for (Index t = 0; t < sampling.steps(); ++t) {
      srv.row(t, 1, [&](Index, Vector<float> vector) {
        for (int c = 0; c < 3; ++c) axes[c * length + t] = vector[c];
      });
    }
  });
  return shapes;
}

}  // namespace protcurve
