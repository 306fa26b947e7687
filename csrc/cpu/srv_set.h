// The CPU's definition of a set of SRVs.
#pragma once

#include "core/shapes.h"
#include "cpu/srv.h"

namespace protcurve {

struct CpuSrvs : PlainSrvs {
  std::vector<Srv<float>> curves;
  // What each curve's steps were divided by, where they are its own.
  std::vector<double> units;

  CpuSrvs(Index curve_count, Index step_count, Index axes) : curves(curve_count) {
    count = curve_count, steps = step_count, width = axes;
  }
};

// A caller's contiguous matrix, with padded rows.
inline Matrix<float> padded_copy(const float* values, Index rows, Index columns) {
  Matrix<float> matrix;
  matrix.zeros(rows, columns);
  for (Index i = 0; i < rows; ++i) std::copy_n(values + i * columns, columns, matrix[i]);
  return matrix;
}

}  // namespace protcurve
