// The GPU's definition of a set of SRVs.
#pragma once

#include "core/shapes.h"
#include "cuda/srv.cuh"

namespace protcurve::cuda {

// The set's facts are filled only where the curves are in their own axes.
struct GpuSrvs : PlainSrvs {
  SrvSet<float> set;

  GpuSrvs(SrvSet<float> curves, Index axes) : set(std::move(curves)) {
    count = set.srvs.size, steps = set.times, width = axes;
    for (const SrvFacts& facts : set.facts) evenness.push_back(facts.evenness);
  }
};

}  // namespace protcurve::cuda
