// The CPU's definition of a set of SRVs.
#pragma once

#include "core/shapes.h"
#include "cpu/srv.h"

namespace protcurve {

struct CpuSrvs : PlainSrvs {
  std::shared_ptr<std::vector<Srv<float>>> curves;
  // What each curve's steps were divided by, where they are its own.
  std::vector<double> units;

  CpuSrvs(Index curve_count, Index step_count, Index axes)
      : curves(std::make_shared<std::vector<Srv<float>>>(curve_count)) {
    count = curve_count, steps = step_count, width = axes;
  }
  Srv<float>& operator[](Index i) const { return (*curves)[i]; }
};

// As combine_srvs, but it adds to `sums`.
void add_srvs(Engine& engine, const CpuSrvs& srvs, const double* weights, Index sets, double* sums);

}  // namespace protcurve
