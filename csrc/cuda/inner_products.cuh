// Inner products between many sampled curves, a few samples at a time, so that none is ever held whole.
#pragma once

#include "cuda/srv.cuh"

namespace protcurve::cuda {

// The samples of one round. Row i belongs to curve i, and holds one sample after another.
struct Round {
  int first_time, times, width;
  Rows<float> samples;

  __device__ Rows<float> of(int curve) const { return {samples[curve], width}; }
};

struct ProductShape {
  // The column curves are numbered after the row curves, unless `symmetric`, when they are the same.
  Index rows, columns;
  bool symmetric;
  Index times, width;
};

// Returns (rows, columns) products. `write` launches kernels that fill each round, in the order of time. An
// entry's bits depend on its two curves alone.
Array<double> inner_products(Gpu& gpu, ProductShape shape, const std::function<void(const Round&)>& write);

// Fills a round with scales[i] * q_i - shifts[i] * center. Null scales are 1, and null shifts are 0.
void write_srvs(Gpu& gpu, const Array<Srv<float>>& srvs, const Round& round, const double* scales = nullptr,
                const double* shifts = nullptr, const float* center = nullptr);

}  // namespace protcurve::cuda
