// With q = W F Q, turning q towards a target needs only the polar factor U of X = F' W' target, which has a
// row per axis of F. The aligned curve is W (F U).
#include <numeric>

#include "core/pairs.h"
#include "cpu/factor.h"
#include "cpu/polar.h"
#include "cpu/product.h"
#include "cpu/srv_set.h"

namespace protcurve {
namespace {

struct CpuShapes : Shapes {
  std::vector<Factored<float>> curves;
  std::vector<Index> costliest_first;
};

struct Scratch {
  // W' target, with its rows in the order of F's.
  Matrix<float> pulled;
  Matrix<float> x, pushed;
  Polar polar;

  void pull(const Factored<float>& curve, const Matrix<float>& target) {
    const Index width = target.columns();
    pulled.reshape(curve.steps(), width);
    for (Index j = 0; j < curve.steps(); ++j) {
      const Range times = curve.spline->sampler.columns[j];
      for_each_strip<float, 8>(0, width, [&](Index column, auto vectors) {
        Tile<float, 1, vectors> tile;
        tile.add({&curve.weights[curve.weight_offsets[j]], 0, 1}, target[times.begin] + column,
                 target.stride(), times.end - times.begin);
        tile.emit(curve.places[j], column, into(pulled));
      });
    }
    curve.multiply_transposed(pulled, x);
  }

  // W F x.
  Srv<float> push(const Factored<float>& curve) {
    pushed.reshape(curve.steps(), x.columns());
    multiply_where(
        as_is(curve.factor), x[0], x.stride(), curve.steps(), x.columns(),
        [&](Index row, Index, Index) { return Range{curve.column_begin(row), curve.rank()}; }, into(pushed));
    Srv<float> srv{curve.spline, curve.samples.values, {}};
    srv.steps.reshape(curve.steps(), x.columns());
    for (Index j = 0; j < curve.steps(); ++j) {
      const float scale = curve.step_scales[j];
      for (Index c = 0; c < x.columns(); c += kLanes<float>) {
        store(srv.steps[j] + c, scale * load(pushed[curve.places[j]] + c));
      }
    }
    return srv;
  }

  double distance(const Srv<float>& aligned, const Matrix<float>& target) const {
    double cosine = 0;
    for (Index j = 0; j < pulled.rows(); ++j) cosine += padded_dot(pulled[j], pushed[j], target.columns());
    if (cosine < 0.995) return chord(cosine);
    // Near the target, only the difference itself keeps enough digits.
    double squares = 0;
    for (Index t = 0; t < target.rows(); ++t) {
      Vector<float> sum{};
      aligned.row(t, 1, [&](Index column, auto vector) {
        vector -= load(target[t] + column);
        sum += vector * vector;
      });
      squares += sum_lanes<float>(sum);
    }
    return std::sqrt(squares);
  }
};

// Calls transform(scratch, curve index) between pulling and pushing, and finish(scratch, index, srv) after.
template <class Transform, class Finish>
std::unique_ptr<Srvs> map_shapes(Engine& engine, const Shapes& set, const Matrix<float>& target,
                                 Transform transform, Finish finish) {
  const auto& shapes = static_cast<const CpuShapes&>(set);
  auto srvs = std::make_unique<CpuSrvs>(shapes.count, shapes.steps, target.columns());
  std::vector<Scratch> scratches(std::min<Index>(engine.threads, shapes.count));
  parallel_for(engine, shapes.count, [&](Index task, int worker) {
    [[maybe_unused]] const FlushSubnormals flush;
    const Index i = shapes.costliest_first[task];
    Scratch& scratch = scratches[worker];
    scratch.pull(shapes.curves[i], target);
    transform(scratch, i);
    srvs->curves[i] = scratch.push(shapes.curves[i]);
    finish(scratch, i, srvs->curves[i]);
  });
  return srvs;
}

}  // namespace

std::unique_ptr<Shapes> factor_shapes(Engine& engine, const Curves& curves, Sampling sampling) {
  Splines splines(sampling);
  auto shapes = std::make_unique<CpuShapes>();
  shapes->count = curves.size();
  shapes->steps = sampling.steps();
  std::vector<Index>& order = shapes->costliest_first;
  order.resize(curves.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return curves[a].points > curves[b].points; });
  shapes->curves.resize(curves.size());
  parallel_for(engine, curves.size(), [&](Index task, int) {
    shapes->curves[order[task]] = factor_curve<float>(curves[order[task]], splines, false);
  });
  for (Index i = 0; i < shapes->count; ++i) {
    shapes->ranks.push_back(shapes->curves[i].rank());
    shapes->widths.push_back(curves[i].width);
    shapes->evenness.push_back(shapes->curves[i].samples.evenness);
  }
  return shapes;
}

std::unique_ptr<Srvs> project_shapes(Engine& engine, const Shapes& shapes, const float* basis, Index width) {
  const auto nothing = [](auto&&...) {};
  return map_shapes(engine, shapes, padded_copy(basis, shapes.steps, width), nothing, nothing);
}

std::unique_ptr<Srvs> align_shapes(Engine& engine, const Shapes& shapes, const float* target, Index width,
                                   double* distances) {
  const Matrix<float> padded = padded_copy(target, shapes.steps, width);
  return map_shapes(
      engine, shapes, padded,
      [&](Scratch& scratch, Index i) {
        scratch.polar(scratch.x, shapes.ranks[i] == width && shapes.widths[i] == width);
      },
      [&](const Scratch& scratch, Index i, const Srv<float>& aligned) {
        distances[i] = scratch.distance(aligned, padded);
        ++engine.done;
      });
}

}  // namespace protcurve
