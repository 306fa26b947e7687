// With q = W F Q, turning q towards a target needs only the polar factor U of X = F' W' target, which has a
// row per axis of F. The aligned curve is W (F U).
#include <numeric>
#include <random>

#include "core/pairs.h"
#include "core/tasks.h"
#include "cpu/factor.h"
#include "cpu/polar.h"
#include "cpu/product.h"
#include "cpu/shape_set.h"

namespace protcurve {
namespace {

// Float32 is enough if its two bounds on the cosine are this close, as a share of the distance. Their middle
// is then far closer still.
constexpr double kWidestBounds = 2e-4;
// With fewer axes a search goes on to gaps and costs that float32's rounding would blur.
constexpr Index kNarrowestInFloat32 = 128;
constexpr Index kWave = 128;

double dot(const Matrix<float>& a, const Matrix<float>& b) {
  double sum = 0;
  for (Index i = 0; i < a.rows(); ++i) sum += padded_dot(a[i], b[i], a.columns());
  return sum;
}

double distance_between(const Srv<float>& aligned, const Matrix<float>& target) {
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

double square_of(const Factored<float>& curve) {
  return std::inner_product(curve.step_scales.begin(), curve.step_scales.end(), curve.step_scales.begin(),
                            0.0);
}

template <class T>
void multiply_into(const Matrix<T>& left, const Matrix<T>& right, Matrix<float>& result) {
  result.reshape(left.rows(), right.columns());
  multiply(as_is(left), right[0], right.stride(), left.rows(), right.columns(), left.columns(), into(result));
}

void multiply_factor(const Factored<float>& curve, const Matrix<float>& right, Matrix<float>& result) {
  result.reshape(curve.steps(), right.columns());
  multiply_where(
      as_is(curve.factor), right[0], right.stride(), curve.steps(), right.columns(),
      [&](Index row, Index) { return Range{curve.column_begin(row), curve.rank()}; }, into(result));
}

// Plain algebra for the rare case. Each takes and gives zero padding.
Matrix<float> times(const Matrix<float>& left, const Matrix<float>& right) {
  Matrix<float> result;
  result.zeros(left.rows(), right.columns());
  multiply_into(left, right, result);
  return result;
}

Matrix<float> less(const Matrix<float>& left, Matrix<float> right) {
  for (Index i = 0; i < left.rows(); ++i) {
    for (Index j = 0; j < left.columns(); ++j) right[i][j] = left[i][j] - right[i][j];
  }
  return right;
}

Matrix<float> flipped(const Matrix<float>& matrix) {
  Matrix<float> result;
  result.zeros(matrix.columns(), matrix.rows());
  transpose(matrix, result);
  return result;
}

// One thread's work on one curve at a time.
class Aligner {
 public:
  // q q' basis.
  void project(const Factored<float>& curve, const Matrix<float>& basis, Srv<float>& result) {
    pull(curve, basis);
    multiply_factor(curve, x_, pushed_);
    write(curve, result);
  }

  // Returns the distance. `proper` says that X is square, and that its determinant tells mirror images apart.
  double align(const Factored<float>& curve, const Matrix<float>& target, bool proper, Srv<float>& aligned) {
    pull(curve, target);
    if (const double above = x_.columns() < kNarrowestInFloat32 ? NAN : reduce(quick_, proper);
        above < kNearCosine) {
      // F S X, in the cheaper order.
      if (curve.steps() < x_.columns()) {
        multiply_factor(curve, quick_.inverse_root(), turn_);
        multiply_into(turn_, x_, pushed_);
      } else {
        multiply_into(quick_.inverse_root(), x_, turn_);
        multiply_factor(curve, turn_, pushed_);
      }
      const double below = dot(pushed_, pulled_), distance = chord((above + below) / 2);
      const bool sure = std::abs(above - below) < kWidestBounds * distance;
      if (sure && !loss_matters(write(curve, aligned), distance)) return distance;
    }
    reduce(exact_, proper);
    turn_exactly(curve);
    const double cosine = dot(turn_, x_), lost = write(curve, aligned);
    if (x_.rows() <= x_.columns() && loss_matters(lost, chord(cosine)) && complete(curve, cosine, proper)) {
      write(curve, aligned);
    }
    return cosine < kNearCosine ? chord(cosine) : distance_between(aligned, target);
  }

 private:
  void pull(const Factored<float>& curve, const Matrix<float>& target) {
    const Index width = target.columns();
    pulled_.reshape(curve.steps(), width);
    for (Index j = 0; j < curve.steps(); ++j) {
      // F is read next, down its columns, which the processor would not see coming.
      for (Index k = curve.column_begin(j); k < curve.rank(); k += kCacheLine / sizeof(float)) {
        __builtin_prefetch(curve.factor[j] + k, 0, 2);
      }
      const Range times = curve.spline->sampler.columns[j];
      for_each_strip<float, 8>(0, width, [&](Index column, auto vectors) {
        Tile<float, 1, vectors> tile;
        tile.add({&curve.weights[curve.weight_offsets[j]], 0, 1}, target[times.begin] + column,
                 target.stride(), times.end - times.begin);
        tile.emit(curve.places[j], column, into(pulled_));
      });
    }
    curve.multiply_transposed(pulled_, x_);
  }

  void turn_exactly(const Factored<float>& curve) {
    convert(x_, exact_x_);
    turn_.zeros(x_.rows(), x_.columns());
    multiply_into(exact_.inverse_root(), exact_x_, turn_);
    multiply_factor(curve, turn_, pushed_);
  }

  // Makes `srv` W times what was pushed. Returns the share of F's square that this lacks.
  double write(const Factored<float>& curve, Srv<float>& srv) const {
    const Index width = pushed_.columns();
    srv.spline = curve.spline;
    srv.weights = curve.samples.values;
    srv.steps.reshape(curve.steps(), width);
    double kept = 0;
    for (Index j = 0; j < curve.steps(); ++j) {
      const float scale = curve.step_scales[j], *row = pushed_[curve.places[j]];
      kept += padded_dot(row, row, width);
      for (Index c = 0; c < width; c += kLanes<float>) store(srv.steps[j] + c, scale * load(row + c));
    }
    return 1 - kept / square_of(curve);
  }

  // An upper bound on the cosine.
  template <class T>
  double reduce(Polar<T>& polar, bool proper) {
    const double sum = polar.reduce(x_);
    const bool matters = proper && sum == sum && mirror_can_matter(x_.rows(), polar.smallest(), chord(sum));
    return matters ? sum - polar.forbid_mirror(x_) : sum;
  }

  // Gives the directions that the turn shrinks an arbitrary turn instead, unless each is too weak to matter.
  bool complete(const Factored<float>& curve, double cosine, bool proper) {
    const Index rank = turn_.rows(), width = turn_.columns();
    turn_.clear_padding_rows();
    const Matrix<float> across = flipped(turn_);
    // What a matrix with `rank` columns loses on its way through U and back.
    const auto lost_from = [&](const Matrix<float>& rows) {
      return less(rows, times(times(rows, turn_), across));
    };
    const Matrix<float> lost = lost_from(curve.factor);
    const Matrix<float> spread = times(flipped(lost), lost);
    if (!loss_matters(std::sqrt(dot(spread, spread)) / square_of(curve), chord(cosine))) return false;

    Matrix<float> arbitrary;
    arbitrary.zeros(width, rank);
    std::minstd_rand random;
    for (Index i = 0; i < width; ++i) {
      for (Index j = 0; j < rank; ++j) arbitrary[i][j] = (random() % 2001 / 2000.0 - 0.5) / std::sqrt(width);
    }
    const Matrix<float> free = flipped(lost_from(arbitrary));
    x_ = less(turn_, less(free, times(times(free, across), turn_)));
    exact_.reduce(x_);
    if (proper) exact_.forbid_mirror(x_);
    turn_exactly(curve);
    return true;
  }

  // The first holds W' target, and both have their rows in the order of F's.
  Matrix<float> pulled_, pushed_;
  Matrix<float> x_, turn_;
  Matrix<double> exact_x_;
  Polar<float> quick_;
  Polar<double> exact_;
};

struct FactoredShapes : CpuShapes {
  std::vector<Factored<float>> storage;
  std::vector<const Factored<float>*> curves;

  // Adds up the curves that make(aligner, index, srv) fills, under the weights that it returns. Unless they
  // are to be `kept`, they are made a few at a time in the same memory.
  template <class Make>
  void add_each(Engine& engine, Index axes, const CpuSrvs* kept, double* sum, Make make) const {
    const std::vector<Index> order = largest_first(count, [&](Index i) { return curves[i]->steps(); });
    std::vector<Aligner> aligners(std::min<Index>(engine.threads, count));
    CpuSrvs wave = kept ? *kept : CpuSrvs(std::min(count, kWave), steps, axes);
    for (Index first = 0; first < count; first += wave.count) {
      wave.count = std::min(wave.count, count - first);
      std::vector<double> weights(wave.count);
      parallel_for(engine, wave.count, [&](Index task, int worker) {
        const FlushSubnormals flush;
        const Index i = order[first + task], place = kept ? i : task;
        weights[place] = make(aligners[worker], i, wave[place]);
      });
      add_srvs(engine, wave, weights.data(), 1, sum);
    }
  }

  std::unique_ptr<CpuShapes> select(const std::vector<Index>& members) const override {
    auto some = std::make_unique<FactoredShapes>();
    for (const Index member : members) some->curves.push_back(curves[member]);
    return some;
  }

  void multiply_moment(Engine& engine, const Matrix<float>& basis, double* product) const override {
    add_each(engine, basis.columns(), nullptr, product, [&](Aligner& aligner, Index i, Srv<float>& srv) {
      aligner.project(*curves[i], basis, srv);
      return 1;
    });
  }

  std::unique_ptr<Srvs> align(Engine& engine, CpuCenter& center, bool median, bool keep,
                              double* distances) const override {
    auto aligned = keep ? std::make_unique<CpuSrvs>(count, steps, center.width) : nullptr;
    const bool reusable = center.aligned_from == this && center.aligned.use_count() == 1;
    if (keep && reusable && Index(center.aligned->size()) == count) aligned->curves = center.aligned;
    center.aligned = keep ? aligned->curves : nullptr;
    center.aligned_from = this;

    const Matrix<float> target = padded_copy(center.position.data(), steps, center.width);
    add_each(engine, center.width, aligned.get(), center.sum.data(),
             [&](Aligner& aligner, Index i, Srv<float>& srv) {
               distances[i] =
                   aligner.align(*curves[i], target, ranks[i] == width && width == center.width, srv);
               ++engine.done;
               return center_weight(distances[i], median);
             });
    return aligned;
  }
};

Index factored_bytes(Index count, Index rank, Index steps) {
  const Index weights = (3 * steps + count * (kLanes<float> + 3)) * sizeof(float);
  return Matrix<float>::bytes(count, rank) + weights + (steps + 3 * count) * sizeof(double);
}

}  // namespace

ShapeBytes bytes_at_any_width(Index points, Index width, Index steps, int threads) {
  const Index rank = std::min(points, width), aligned = Matrix<float>::bytes(points, width);
  const Index factoring = 2 * Matrix<double>::bytes(points, width + std::min(points, 3 * width));
  const Index turning =
      2 * aligned + 5 * Matrix<float>::bytes(rank, width) + 12 * Matrix<float>::bytes(rank, rank);
  return {factored_bytes(points, rank, steps), aligned + steps * Index(sizeof(double)),
          threads * std::max(factoring, turning)};
}

std::unique_ptr<CpuShapes> factor_any_width(Engine& engine, const Curves& curves, Sampling sampling) {
  Splines splines(sampling);
  auto shapes = std::make_unique<FactoredShapes>();
  const std::vector<Index> order = largest_first(curves.size(), [&](Index i) { return curves[i].points; });
  shapes->storage.resize(curves.size());
  parallel_for(engine, curves.size(), [&](Index task, int) {
    shapes->storage[order[task]] = factor_curve<float>(curves[order[task]], splines, false);
  });
  for (const Factored<float>& curve : shapes->storage) {
    shapes->curves.push_back(&curve);
    shapes->ranks.push_back(curve.rank());
    shapes->evenness.push_back(curve.samples.evenness);
    shapes->bytes += factored_bytes(curve.steps(), curve.rank(), sampling.steps());
  }
  return shapes;
}

}  // namespace protcurve
