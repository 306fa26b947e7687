// Householder reduction of a matrix to bidiagonal form, which keeps its singular values.
#pragma once

#include <vector>

#include "cpu/matrix.h"

namespace protcurve {

template <class T>
struct Bidiagonal {
  // The entries, alternating between the two diagonals.
  std::vector<T> chain;
  // For a square matrix, whether its determinant is negative.
  bool mirrors;
};

// Destroys `matrix`, whose padding must be finite.
template <class T>
void bidiagonalize(Matrix<T>& matrix, Buffer<T>& scratch, Bidiagonal<T>& result);

}  // namespace protcurve
