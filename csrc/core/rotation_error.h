// Estimates of the error in a cosine from the float32 routes, which decide when a pair is done again. They
// are about three times the worst errors seen on embeddings, repeats, and smooth or nearly singular curves.
#pragma once

#include "core/singular_sum.h"

namespace protcurve {

struct ProductFacts {
  // The steps of the shorter curve.
  Index steps;
  // The Frobenius norm of the matrix X whose singular values are summed.
  double norm;
  // The product of the two curves' magnifications.
  double magnification;
};

// From X itself. The second term covers long sums of like terms, and singular values near zero.
PROTCURVE_HOST_DEVICE inline double direct_route_error(ProductFacts x) {
  return (1e-6 + 1e-8 * x.steps * x.norm) * std::sqrt(x.magnification);
}

// From the tridiagonal form of X X', with the coarse quadrature's `log_determinants`. An eigenvalue lost in
// rounding noise has a root that is off by the root of that noise. Most tiny eigenvalues of a graded matrix
// are sound, though; those that are noise betray themselves by coming out negative half of the time.
template <class T>
PROTCURVE_HOST_DEVICE double squared_route_error(ProductFacts x, const T* diagonal, const T* off_diagonal,
                                                 Index size, const double* log_determinants) {
  const double noise = 2.4e-4 * std::sqrt(x.magnification / size);
  double lost = coarse_quadrature().count_below(log_determinants, size, noise);
  if (lost > 3) {
    Index negative = 0;
    double pivot = 1;
    for (Index k = 0; k < size; ++k) {
      pivot = diagonal[k] - (k ? static_cast<double>(off_diagonal[k]) * off_diagonal[k] / pivot : 0);
      if (!(pivot > 0)) ++negative, pivot -= 1e-100;
    }
    lost = std::fmin(lost, 3.0 + 3 * negative);
  }
  return direct_route_error(x) + 6e-8 * x.magnification + lost * noise * x.norm;
}

}  // namespace protcurve
