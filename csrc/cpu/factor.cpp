#include "cpu/factor.h"

#include <cmath>
#include <numeric>

#include "core/preparation.h"
#include "cpu/product.h"

namespace protcurve {
namespace {

Matrix<double> gram_of_rows(const Matrix<double>& rows) {
  Matrix<double> columns, gram;
  transpose(rows, columns);
  gram.zeros(rows.rows(), rows.rows());
  lower_gram(columns, into(gram));
  mirror_lower(gram[0], gram.stride(), gram.rows());
  return gram;
}

// Pivoted Cholesky. Pivots fill `order` from its end, and the rows of `columns` from its start; the entries
// of those rows follow `order`. Returns the rank, or -1 as soon as that exceeds `most`.
Index pivoted_cholesky(const Matrix<double>& gram, Index most, Matrix<double>& columns,
                       std::vector<Index>& order) {
  const Index size = gram.rows();
  std::vector<double> left(size), floors(size);
  for (Index j = 0; j < size; ++j) left[j] = gram[j][j];
  const double mean = std::accumulate(left.begin(), left.end(), 0.0) / size;
  for (Index j = 0; j < size; ++j) floors[j] = spanned_floor(left[j], mean);
  columns.zeros(most, size);

  for (Index rank = 0; rank < size; ++rank) {
    const Index last = size - 1 - rank;
    const Index pivot = std::max_element(left.begin(), left.begin() + last + 1) - left.begin();
    if (!(left[pivot] > 0)) return rank;
    if (rank == most) return -1;
    if (size > 1024) checkpoint();
    std::swap(order[pivot], order[last]);
    std::swap(left[pivot], left[last]);
    std::swap(floors[pivot], floors[last]);
    for (Index k = 0; k < rank; ++k) std::swap(columns[k][pivot], columns[k][last]);

    double* column = columns[rank];
    const double* source = gram[order[last]];
    for (Index j = 0; j < last; ++j) column[j] = source[order[j]];
    const double root = std::sqrt(left[last]), inverse = 1 / root;
    for_each_strip<double, 8>(0, last, [&](Index first, auto vectors) {
      Tile<double, 1, vectors> tile;
      tile.add({columns[0] + last, 0, columns.stride()}, columns[0] + first, columns.stride(), rank);
      tile.emit(0, first,
                [&](Index, Index j, auto known) { store(column + j, (load(column + j) - known) * inverse); });
    });
    std::fill(column + last, column + round_up(last, kLanes<double>), 0.0);
    column[last] = root;
    for (Index j = 0; j < last; ++j) {
      const double rest = left[j] - column[j] * column[j];
      left[j] = rest > floors[j] ? rest : 0;
    }
  }
  return size;
}

template <class T>
void lay_out_weights(Factored<T>& curve) {
  const Band& sampler = curve.spline->sampler;
  Index size = 0;
  for (const Range& column : sampler.columns) {
    curve.weight_offsets.push_back(size);
    size += column.end - column.begin + kLanes<T>;
  }
  curve.weights.resize(size);
  for (Index j = 0; j < curve.steps(); ++j) {
    T* weight = &curve.weights[curve.weight_offsets[j]];
    for (Index t = sampler.columns[j].begin; t < sampler.columns[j].end; ++t) {
      *weight++ = sampler.at(t, j) * curve.samples.values[t] * curve.step_scales[j];
    }
  }
}

}  // namespace

template <class T>
Factored<T> factor_curve(const Curve& curve, Splines& splines, bool keep_gram) {
  Factored<T> result;
  result.spline = splines.for_points(curve.points);
  Matrix<double> steps;
  spline_steps(curve, *result.spline, steps);
  result.samples = weigh_samples(result.spline->sampler, steps);
  const Index count = steps.rows(), width = steps.columns();
  for (Index j = 0; j < count; ++j) {
    double* step = steps[j];
    const double scale = std::sqrt(std::sqrt(padded_dot(step, step, width)));
    const double inverse = scale > 0 ? 1 / scale : 0;
    for (Index c = 0; c < width; ++c) step[c] *= inverse;
    result.step_scales.push_back(scale);
  }

  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  result.places = order;
  Matrix<double> gram, columns;
  Index rank = -1;
  if (const Index most = most_pivots(count, width)) {
    gram = gram_of_rows(steps);
    rank = pivoted_cholesky(gram, most, columns, order);
  }
  result.keeps_axes = rank < 0;
  if (result.keeps_axes) {
    convert(steps, result.factor);
  } else {
    result.factor.zeros(count, rank);
    for (Index p = 0; p < count; ++p) {
      result.places[order[p]] = p;
      T* row = result.factor[p];
      for (Index k = 0; k < std::min(rank, count - p); ++k) row[rank - 1 - k] = columns[k][p];
    }
  }
  if (keep_gram && gram.rows() && (result.keeps_axes || 2 * rank > count)) {
    convert(gram, result.gram);
    double trace = 0, squares = 0;
    for (Index j = 0; j < count; ++j) trace += gram[j][j], squares += padded_dot(gram[j], gram[j], count);
    result.gram_peak = std::sqrt(squares) / trace;
  }
  lay_out_weights(result);
  return result;
}

template Factored<float> factor_curve(const Curve&, Splines&, bool);
template Factored<double> factor_curve(const Curve&, Splines&, bool);

}  // namespace protcurve
