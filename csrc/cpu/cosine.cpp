#include "cpu/cosine.h"

#include <array>

#include "core/rotation_error.h"

namespace protcurve {
namespace {

constexpr int kNodesAtOnce = 32;

template <Quadrature (*Rule)()>
using NodeValues = std::array<double, Rule().nodes>;

// Calls recurrence(x, result) over the rule's nodes, with x = 1 / (t^2 * squared_norm).
template <Quadrature (*Rule)(), class Recurrence>
NodeValues<Rule> log_determinants(double squared_norm, Recurrence recurrence) {
  static const NodeValues<Rule> inverse_squares = [] {
    NodeValues<Rule> values;
    for (int k = 0; k < Rule().nodes; ++k) values[k] = 1 / (Rule().node(k) * Rule().node(k));
    return values;
  }();
  NodeValues<Rule> x, result;
  const double inverse = 1 / squared_norm;
  for (int k = 0; k < Rule().nodes; ++k) x[k] = inverse_squares[k] * inverse;
  for (int k = 0; k < Rule().nodes; k += kNodesAtOnce) recurrence(&x[k], &result[k]);
  return result;
}

template <class T>
ProductFacts facts_of(const Factored<T>& a, const Factored<T>& b, double squared_norm) {
  return {a.steps(), std::sqrt(squared_norm), a.samples.magnification * b.samples.magnification};
}

// Adds the rows of F that reach each vector of the tile's columns, and no more.
template <int Stage, class Sums>
PROTCURVE_INLINE void add_staircase(Sums& tile, Left<float> left, const Factored<float>& curve, Index column,
                                    Index begin) {
  constexpr int kVectors = std::extent_v<decltype(Sums::sums), 1>;
  const Index end = curve.row_end(column + (Stage + 1) * kLanes<float>);
  tile.template add<Stage>(left.at(0, begin), curve.factor[begin] + column, curve.factor.stride(),
                           end - begin);
  if constexpr (Stage + 1 < kVectors) add_staircase<Stage + 1>(tile, left, curve, column, end);
}

}  // namespace

template <class T>
Matrix<T>& Product<T>::operator()(const Factored<T>& a, const Factored<T>& b) {
  if (!b.keeps_axes) {
    in_order_.reshape(b.steps(), b.rank());
    for (Index j = 0; j < b.steps(); ++j) {
      for (Index c = 0; c < b.rank(); c += kLanes<T>)
        store(in_order_[j] + c, load(b.factor[b.places[j]] + c));
    }
  }
  const Matrix<T>& right = b.keeps_axes ? b.factor : in_order_;
  overlap_.build(a, b);
  half_.reshape(a.steps(), b.rank());
  overlap_.multiply(right[0], right.stride(), b.rank(), half_);
  a.multiply_transposed(half_, product_);
  return product_;
}

// K Gb K', with rows and columns in the order of a's factor.
void SquaredRoute::form_middle(const Factored<float>& a, const Factored<float>& b) {
  constexpr Index kStrip = Overlap<float>::kVectors * kLanes<float>;
  overlap_.build(a, b);
  strip_.reshape(a.steps(), kStrip);
  strip_.clear_padding_rows();
  half_.reshape(b.steps(), a.steps());
  for (Index column = 0; column < b.steps(); column += kStrip) {
    const Index columns = std::min(kStrip, b.steps() - column);
    overlap_.multiply(b.gram[0] + column, b.gram.stride(), columns, strip_);
    transpose(strip_[0], strip_.stride(), a.steps(), columns, half_[column], half_.stride());
  }
  middle_.reshape(a.steps(), a.steps());
  overlap_.multiply(half_[0], half_.stride(), a.steps(), middle_);
}

// The lower triangle of F' M F, a few rows at a time. F is triangular, which saves three quarters of the
// work.
void SquaredRoute::form_square(const Factored<float>& a) {
  square_.reshape(a.rank());
  panel_.reshape(kTileRows, a.steps());
  for (Index row = 0; row < a.rank(); row += kTileRows) {
    if (row > 1024) checkpoint();
    const Index columns = round_up(row + kTileRows, kLanes<float>);
    for_each_strip<float>(0, a.row_end(columns), [&](Index column, auto vectors) {
      Tile<float, kTileRows, vectors> tile;
      tile.add(transposed(a.factor).at(row, 0), middle_[0] + column, middle_.stride(),
               a.row_end(row + kTileRows));
      tile.emit(0, column, into(panel_));
    });
    for_each_strip<float>(0, columns, [&](Index column, auto vectors) {
      Tile<float, kTileRows, vectors> tile;
      add_staircase<0>(tile, as_is(panel_), a, column, 0);
      tile.emit(row, column, square_.filler());
    });
  }
}

Cosine SquaredRoute::operator()(const Factored<float>& a, const Factored<float>& b) {
  if (a.keeps_axes) {
    square_.reshape(a.rank());
    lower_gram(product_(a, b), square_.filler());
  } else {
    form_middle(a, b);
    form_square(a);
  }
  square_.reduce();

  const float *const diagonal = square_.diagonal(), *const off_diagonal = square_.off_diagonal();
  const Index size = a.rank();
  double trace = 0, squares = 0;
  for (Index k = 0; k < size; ++k) {
    trace += diagonal[k];
    squares += double{diagonal[k]} * diagonal[k] + 2.0 * off_diagonal[k] * off_diagonal[k];
  }
  if (!(trace > 1e-12)) return {0, 1};
  constexpr Quadrature kRule = coarse_quadrature();
  static_assert(kRule.nodes == kNodesAtOnce);
  double negatives[kNodesAtOnce];
  const auto values = log_determinants<coarse_quadrature>(trace, [&](const double* x, double* result) {
    tridiagonal_log_determinants<kNodesAtOnce>(diagonal, off_diagonal, size, x, result, negatives);
  });
  const ProductFacts facts = facts_of(a, b, trace);
  const double uncancelled = a.keeps_axes ? 0 : b.gram_peak / a.steps() * std::sqrt(double(size) / b.steps());
  const SquareFacts square{size, std::max(std::sqrt(squares), uncancelled), kRule.sum_from_counts(negatives)};
  Cosine cosine{facts.norm * kRule.integrate(values.data()),
                squared_route_error(facts, square, values.data())};
  if (a.keeps_axes) {
    // The smallest singular value may count for or against, so it is left out.
    const double most = smallest_root_bound(diagonal, off_diagonal, size, 1e-6, 2e-4);
    cosine = {cosine.value - 0.7 * most, cosine.error + 1.3 * most};
  }
  return cosine;
}

template <class T>
Cosine DirectRoute<T>::operator()(const Factored<T>& a, const Factored<T>& b) {
  constexpr bool kExact = std::is_same_v<T, double>;
  constexpr auto kRule = kExact ? fine_quadrature : coarse_quadrature;

  bidiagonalize(product_(a, b), scratch_, reduced_);

  const std::vector<T>& chain = reduced_.chain;
  double squared_norm = 1e-60;
  for (const double entry : chain) squared_norm += entry * entry;
  const auto values = log_determinants<kRule>(squared_norm, [&](const double* x, double* result) {
    bidiagonal_log_determinants<kNodesAtOnce>(chain.data(), chain.size(), x, result);
  });
  const ProductFacts facts = facts_of(a, b, squared_norm);
  double cosine = squared_norm > 2e-60 ? facts.norm * kRule().integrate(values.data()) : 0;
  if (may_mirror(a.facts(), b.facts()) && reduced_.mirrors) {
    cosine -= 2 * smallest_singular_value(chain.data(), chain.size(), kExact ? 1e-15 : 1e-7);
  }
  return {cosine, kExact ? 0 : direct_route_error(facts)};
}

template class DirectRoute<float>;
template class DirectRoute<double>;

}  // namespace protcurve
