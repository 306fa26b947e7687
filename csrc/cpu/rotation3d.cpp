// In three dimensions all pairs are one product of the stacked SRVs. The lanes of a vector are curves, so
// that a tile ends up holding whole 3 x 3 blocks, ready for the closed form.
#include "core/rotation3d.h"

#include "core/distances.h"
#include "cpu/lazy.h"
#include "cpu/product.h"
#include "cpu/srv.h"

namespace protcurve {
namespace {

constexpr int kRowCurves = kRegisters == 32 ? 3 : 1, kColumnCurves = kLanes<float>;
// The rows of one task: few enough to stay in the last-level cache while every column passes.
constexpr Index kRowsPerTask = 384;

// The SRV as three rows, x, y and z, each padded with zeros to whole vectors.
using Dense = std::array<std::vector<double>, 3>;

Dense dense_srv(const Curve& curve, Splines& splines) {
  const SampledCurve<double> srv = sample_curve<double>(curve, splines);
  const Band& sampler = srv.spline->sampler;
  Dense dense;
  for (auto& row : dense) row.resize(round_up(srv.weights.size(), kLanes<double>));
  for (Index t = 0; t < Index(srv.weights.size()); ++t) {
    double sums[3] = {};
    for (Index j = sampler.rows[t].begin; j < sampler.rows[t].end; ++j) {
      for (int axis = 0; axis < 3; ++axis) sums[axis] += sampler.at(t, j) * srv.steps[j][axis];
    }
    for (int axis = 0; axis < 3; ++axis) dense[axis][t] = sums[axis] * srv.weights[t];
  }
  return dense;
}

// SRVs in groups of `Group` curves, each group laid out as [time][axis][curve].
template <int Group>
class Packed {
 public:
  Packed(Index curves, Index steps) : steps_(steps) {
    values_.reserve(round_up(curves, Group) * 3 * steps);
    if (curves % Group) std::fill_n(group_of(curves), Group * 3 * steps, 0.0f);
  }
  float* group_of(Index curve) const { return values_.data() + curve / Group * Group * 3 * steps_; }
  void set(Index curve, const Dense& srv) {
    float* target = group_of(curve) + curve % Group;
    for (Index t = 0; t < steps_; ++t) {
      for (int axis = 0; axis < 3; ++axis) target[(3 * t + axis) * Group] = srv[axis][t];
    }
  }

 private:
  Index steps_;
  Buffer<float> values_;
};

class Job {
 public:
  Job(const PairBlock& block, Sampling sampling)
      : block_(block),
        steps_(sampling.steps()),
        splines_(sampling),
        rows_(block.rows.size(), steps_),
        columns_(block.columns.size(), steps_),
        exact_(block.rows.size() + (block.triangular ? 0 : block.columns.size())) {}

  void run(Engine& engine) {
    const Index rows = block_.rows.size(), columns = block_.columns.size();
    const Index column_groups = ceil_div(columns, kColumnCurves);
    // A task packs whole groups, so that threads do not write to the same cache lines.
    constexpr Index kPacked = kRowCurves * kColumnCurves;
    parallel_for(engine, ceil_div(std::max(rows, columns), kPacked), [&](Index task, int) {
      for (Index i = task * kPacked; i < (task + 1) * kPacked; ++i) pack(i);
    });
    parallel_for(engine, ceil_div(rows, kRowsPerTask) * column_groups, [&](Index task, int) {
      const Index first = task / column_groups * kRowsPerTask, column = task % column_groups * kColumnCurves;
      const Index end =
          std::min({first + kRowsPerTask, rows, block_.triangular ? column + kColumnCurves : rows});
      Index pairs = 0;
      for (Index row = first; row < end; row += kRowCurves) pairs += tile(row, column);
      engine.done += pairs;
    });
  }

 private:
  void pack(Index i) {
    Dense srv;
    if (i < Index(block_.rows.size())) rows_.set(i, srv = dense_srv(block_.rows[i], splines_));
    if (i >= Index(block_.columns.size())) return;
    if (!block_.triangular) srv = dense_srv(block_.columns[i], splines_);
    columns_.set(i, srv);
  }

  Index tile(Index row, Index column) {
    constexpr int kHalf = kLanes<double>;
    Vector<double> blocks[kRowCurves][2][9] = {};
    for (Index t = 0; t < steps_; t += kTermsPerSum3d) {
      alignas(kCacheLine) float sums[3 * kRowCurves * 3 * kColumnCurves];
      tile_product<3 * kRowCurves, 3, float>({rows_.group_of(row) + t * 3 * kRowCurves, 1, 3 * kRowCurves},
                                             columns_.group_of(column) + t * 3 * kColumnCurves,
                                             3 * kColumnCurves, std::min(kTermsPerSum3d, steps_ - t), sums);
      for (int r = 0; r < 3 * kRowCurves; ++r) {
        for (int half = 0; half < 6; ++half) {
          blocks[r % kRowCurves][half % 2][r / kRowCurves * 3 + half / 2] +=
              load_as<double>(sums + (6 * r + half) * kHalf);
        }
      }
    }
    Index pairs = 0;
    for (Index i = row; i < std::min<Index>(row + kRowCurves, block_.rows.size()); ++i) {
      double cosines[kColumnCurves];
      for (int half = 0; half < 2; ++half) {
        store(cosines + half * kHalf, newton_cosine_3d(blocks[i - row][half], AnyLane()));
      }
      for (Index j = column; j < std::min<Index>(column + kColumnCurves, block_.columns.size()); ++j) {
        if (!block_.wanted(i, j)) continue;
        const Cosine cosine{cosines[j - column], kCosineError3d};
        block_.output.at(i, j) = cosine.is_enough() ? chord(cosine.value) : refine(i, j);
        ++pairs;
      }
    }
    return pairs;
  }

  double refine(Index row, Index column) {
    const Curve &first = block_.rows[row], &second = block_.columns[column];
    const int order = compare(first, second);
    if (order == 0) return 0;
    if (steps_ > 4000) checkpoint();
    const auto* a = &exact_[row].get([&] { return dense_srv(first, splines_); });
    const auto* b = &exact_[column + (block_.triangular ? 0 : block_.rows.size())].get(
        [&] { return dense_srv(second, splines_); });
    if (order > 0) std::swap(a, b);
    Vector<double> sums[9] = {};
    for (Index t = 0; t < steps_; t += kLanes<double>) {
      PROTCURVE_UNROLL
      for (int k = 0; k < 9; ++k) sums[k] += load(&(*a)[k / 3][t]) * load(&(*b)[k % 3][t]);
    }
    double product[9];
    for (int k = 0; k < 9; ++k) product[k] = sum_lanes<double>(sums[k]);
    return chord(jacobi_cosine_3d(product));
  }

  const PairBlock& block_;
  Index steps_;
  Splines splines_;
  Packed<kRowCurves> rows_;
  Packed<kColumnCurves> columns_;
  std::vector<Lazy<Dense>> exact_;
};

}  // namespace

Footprint rotation_3d_footprint(CurveSize size, Sampling sampling) {
  // A curve may be both a row and a column. Groups are padded.
  const Index prepared = 2 * 3 * sizeof(float) * sampling.samples + 256;
  return {prepared, sampling_bytes(size, sampling) + kColumnCurves * prepared + Splines::kKeptBytes};
}

void rotation_distances_3d(Engine& engine, const PairBlock& block, Sampling sampling) {
  Job(block, sampling).run(engine);
}

}  // namespace protcurve
