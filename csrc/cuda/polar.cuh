// The polar factors of many matrices of different sizes, from matrix products alone.
#pragma once

#include "cuda/block.cuh"

namespace protcurve::cuda {

struct Polar {
  int rows, columns;
  // X is square, and its factor must be a rotation.
  bool proper;
  // X, and the matrix with orthonormal rows that is nearest to it.
  Rows<float> given, factor;

  Rows<float> spare, squares[2];
  float* vectors;
  int* mirrors;

  Polar() = default;
  Polar(Carver& carver, int rows, int columns, bool proper);
};

// Fills each `factor`, and rescales each `given`. Directions whose singular value is below 1e-6 of X's norm
// are shrunk, not normalised: how they turn is decided by rounding.
void find_polar_factors(Gpu& gpu, const std::vector<Polar>& problems);

}  // namespace protcurve::cuda
