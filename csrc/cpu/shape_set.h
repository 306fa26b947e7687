// The CPU's definitions of a set of shapes and of a centre.
#pragma once

#include "cpu/srv_set.h"

namespace protcurve {

struct CpuCenter : Center {
  std::vector<double> position, sum, average, previous;
  double total_weight = 0;
  // The latest aligned curves and their shapes. The next round reuses their memory, if nobody else holds it.
  std::shared_ptr<std::vector<Srv<float>>> aligned;
  const Shapes* aligned_from = nullptr;
};

// The functions of core/shapes.h for which width 3 has a route of its own.
struct CpuShapes : Shapes {
  virtual std::unique_ptr<CpuShapes> select(const std::vector<Index>& members) const = 0;
  virtual void multiply_moment(Engine& engine, const Matrix<float>& basis, double* product) const = 0;
  // It adds to the centre's sum, but not to its total weight.
  virtual std::unique_ptr<Srvs> align(Engine& engine, CpuCenter& center, bool median, bool keep,
                                      double* distances) const = 0;
};

// These fill `ranks`, `evenness` and `bytes`.
std::unique_ptr<CpuShapes> factor_any_width(Engine& engine, const Curves& curves, Sampling sampling);
std::unique_ptr<CpuShapes> factor_width_3(Engine& engine, const Curves& curves, Sampling sampling);

ShapeBytes bytes_at_any_width(Index points, Index width, Index steps, int threads);
ShapeBytes bytes_at_width_3(Index points, Index steps, int threads);

}  // namespace protcurve
