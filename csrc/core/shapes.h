// The kernels behind shape statistics. Python runs the iterations; these hold the curves between its calls.
// Matrices with a row per step between samples are contiguous, on the host, and of shape (steps, width).
#pragma once

#include <memory>

#include "core/curves.h"
#include "core/spline.h"

namespace protcurve {

// Curves up to rotation. A backend extends it with their factors.
struct Shapes {
  Index count, steps;
  // The number of axes that each curve was reduced to. It equals the width if mirror images can differ.
  std::vector<Index> ranks;
  std::vector<Index> widths;
  // Each curve's mean speed over its root-mean-square speed.
  std::vector<double> evenness;
  virtual ~Shapes() = default;
};

// Sampled curves q in one frame, each kept at the size of the curve that it came from.
struct Srvs {
  Index count, steps, width;
  virtual ~Srvs() = default;
};

// The unit SRVs of curves in their own axes.
struct PlainSrvs : Srvs {
  std::vector<double> evenness;
};

std::unique_ptr<Shapes> factor_shapes(Engine& engine, const Curves& curves, Sampling sampling);

// q q' basis, for each unit SRV q.
std::unique_ptr<Srvs> project_shapes(Engine& engine, const Shapes& shapes, const float* basis, Index width);

// Each unit SRV under the rotation that brings it nearest to the unit `target`, and that distance. A target
// narrower than a curve stands for one padded with zeros. Adds one to `Engine::done` per curve.
std::unique_ptr<Srvs> align_shapes(Engine& engine, const Shapes& shapes, const float* target, Index width,
                                   double* distances);

// The sum of weights[i] * q_i. Its bits do not depend on the threads.
void combine_srvs(Engine& engine, const Srvs& srvs, const double* weights, double* sum);

// The (count, count) Gram matrix of scales[i] * q_i - shifts[i] * center.
void tangent_gram(Engine& engine, const Srvs& srvs, const float* center, const double* scales,
                  const double* shifts, double* gram);

// The curves must have one width.
std::unique_ptr<PlainSrvs> sample_curves(Engine& engine, const Curves& curves, Sampling sampling);

// The Gram matrix of the published protocol's vectors: with D = scales[i] * q_i - mean and u = mean / |mean|
// at each time, the running sum of (D + <D, u> u) |mean|.
void published_gram(Engine& engine, const Srvs& srvs, const float* mean, const double* scales, double* gram);

// The Gram matrix, up to a common factor, of the resampled curves themselves, starting from `origins`
// (count, width). Any shift common to the origins is the caller's to remove.
void flat_gram(Engine& engine, const PlainSrvs& srvs, const double* origins, double* gram);

}  // namespace protcurve
