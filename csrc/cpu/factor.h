// A curve up to rotation: its SRV is W F Q, where Q has orthonormal rows and is thrown away. F has no more
// columns than the curve has steps, so the width of a model costs nothing from here on.
#pragma once

#include "core/rotation_routes.h"
#include "cpu/product.h"
#include "cpu/srv.h"

namespace protcurve {

template <class T>
struct Factored {
  std::shared_ptr<const Spline> spline;
  SampleWeights samples;
  // The root of each step's norm, which W holds and F does not, so that F has the SRV's own proportions.
  std::vector<double> step_scales;

  // F, (steps, rank). Step j is in row places[j].
  Matrix<T> factor;
  std::vector<Index> places;
  // F holds the steps themselves (Q = I), so determinants of its products mean something. Otherwise it is a
  // pivoted Cholesky factor with its largest pivot last.
  bool keeps_axes;

  // The columns of W within spline->sampler.columns, each followed by a vector of zeros.
  std::vector<T> weights;
  std::vector<Index> weight_offsets;

  // F F' in the order of the steps, where it was asked for and is not much larger than F. Else empty.
  Matrix<T> gram;
  // Its Frobenius norm over its trace: 1 for a straight line, and small for steps in all directions.
  double gram_peak = 0;

  Index steps() const { return factor.rows(); }
  Index rank() const { return factor.columns(); }
  FactorFacts facts() const { return {rank(), keeps_axes, gram.rows() > 0}; }
  // F's columns before `column_end` are zero from this row on.
  Index row_end(Index column_end) const {
    return keeps_axes ? steps() : std::min(steps(), column_end + steps() - rank());
  }
  // F's rows from `row` on are zero before this column.
  Index column_begin(Index row) const { return keeps_axes ? 0 : std::max<Index>(0, row + rank() - steps()); }

  // result = F' right, where `right` has its rows in the order of F's.
  void multiply_transposed(const Matrix<T>& right, Matrix<T>& result) const {
    result.reshape(rank(), right.columns());
    result.clear_padding_rows();
    multiply_where(
        transposed(factor), right[0], right.stride(), rank(), right.columns(),
        [&](Index row, Index) { return Range{0, row_end(row + kTileRows)}; }, into(result));
  }
};

template <class T>
Factored<T> factor_curve(const Curve& curve, Splines& splines, bool keep_gram);

}  // namespace protcurve
