// The polar factor (X X')^(-1/2) X, without an eigendecomposition: X X' = Q T Q' with T tridiagonal, and
// T's inverse root is a short sum of tridiagonal inverses.
#pragma once

#include <vector>

#include "cpu/tridiagonal.h"

namespace protcurve {

// Holds one thread's scratch memory.
class Polar {
 public:
  Polar();

  // Replaces X, whose padding must be zero, by the matrix with orthonormal rows that is nearest to it. If
  // `proper`, X is square and the result is a rotation. Directions whose singular value is below 1e-6 of X's
  // norm are shrunk, not normalised: how they turn is decided by rounding.
  void operator()(Matrix<float>& x, bool proper);

 private:
  using Stevx = void(const char*, const char*, int*, double*, double*, double*, double*, int*, int*, double*,
                     int*, double*, double*, int*, double*, int*, int*, int*);

  bool mirrors(const Matrix<float>& x);
  void form_inverse_root(Index size, double trace);
  void flip_weakest(Index size, double trace);

  Stevx* stevx_;
  Tridiagonalizer<double> square_;
  Matrix<double> columns_, reflectors_, inverse_root_, nodes_, wide_strip_;
  Matrix<float> rounded_reflectors_, strip_;
};

}  // namespace protcurve
