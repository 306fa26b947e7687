// The kernels behind shape statistics. Python steers the iterations; these hold the curves and the centre
// between its calls. Matrices with a row per step between samples are contiguous, on the host, and of shape
// (steps, width). No result's bits depend on the threads.
#pragma once

#include <memory>

#include "core/curves.h"
#include "core/spline.h"

namespace protcurve {

// Curves of one width, up to rotation. A backend extends it with their factors.
struct Shapes {
  Index count, steps, width;
  // What the factors take.
  Index bytes = 0;
  // The number of axes that each curve was reduced to. It equals the width if mirror images can differ.
  std::vector<Index> ranks;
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

// A unit curve on its way to a mean or median. A backend extends it with that position, the sum of the curves
// that were aligned to it, and the latest two averages. If narrower than the curves, it stands for one padded
// with zeros.
struct Center {
  Index steps, width;
  virtual ~Center() = default;
};

// The bytes that one curve takes in a Shapes and in an Srvs, and that a call takes beside them if no curve is
// longer.
struct ShapeBytes {
  Index factored, sampled, working;
};

// Distances and moves below this are float32 rounding.
constexpr double kShapeResolution = 1e-5;

// Above this cosine, only the difference between a curve and the centre keeps enough digits of their
// distance. Below it, that difference would miss the directions that a polar factor shrank.
constexpr double kNearCosine = 0.995;

// A curve's weight in the centre's sum.
PROTCURVE_HOST_DEVICE inline double center_weight(double distance, bool median) {
  return median ? 1 / (distance > kShapeResolution / 10 ? distance : kShapeResolution / 10) : 1;
}

// Whether a sum of this norm has a direction. Only curves of width 1, which cannot turn, can cancel out.
PROTCURVE_HOST_DEVICE inline bool has_direction(double norm, double total_weight) {
  return norm > kShapeResolution * total_weight;
}

// Whether to find out if the best turn is a mirror image. Undoing one lowers the cosine by twice the smallest
// singular value, of which `smallest` is an upper bound, and reverses one of the curve's `width` axes.
PROTCURVE_HOST_DEVICE inline bool mirror_can_matter(Index width, double smallest, double distance) {
  return width <= 32 || distance < 0.5 || smallest > kShapeResolution * distance;
}

// A polar factor shrinks the directions that the centre lacks, as it lacks the axis in which mirror images
// differ. Whether they hold so much of a curve's unit square that they must be given some turn all the same.
// Less than this is in directions so weak that rounding would decide their turn.
PROTCURVE_HOST_DEVICE inline bool loss_matters(double lost, double distance) {
  return lost > 3e-5 + 1e-3 * distance * distance;
}

ShapeBytes shape_bytes(const Engine& engine, Index points, Index width, Index steps);

std::unique_ptr<Shapes> factor_shapes(Engine& engine, const Curves& curves, Sampling sampling);

// Some of the curves, with the same factors. The binding keeps `shapes` alive as long as the result.
std::unique_ptr<Shapes> select_shapes(Engine& engine, const Shapes& shapes,
                                      const std::vector<Index>& members);

// The sum of q q' basis over the unit SRVs q. `basis` and `product` are (steps, width).
void multiply_moment(Engine& engine, const Shapes& shapes, const float* basis, Index width, double* product);

// At the unit `position`, which is also its latest average. Its sum is zero.
std::unique_ptr<Center> open_center(Engine& engine, const float* position, Index steps, Index width);

// Turns each unit SRV as near to the centre as it goes, writes that distance, and adds the turned curve times
// center_weight to the centre's sum. Returns the turned curves if `keep`, else null. Adds one to
// `Engine::done` per curve.
std::unique_ptr<Srvs> align_shapes(Engine& engine, const Shapes& shapes, Center& center, bool median,
                                   bool keep, double* distances);

// Makes the sum, scaled to unit norm, the latest average (without has_direction, the position is), and clears
// the sum. Returns the distance from the position to that average.
double average_center(Engine& engine, Center& center);

// Moves to average + overshoot * (average - position) + momentum * (average - previous average), scaled to
// unit norm.
void move_center(Engine& engine, Center& center, double overshoot, double momentum);

void read_center(Engine& engine, const Center& center, double* position);

// For each of the rows of `weights`, (sets, count): the sum of weights[i] * q_i. `sums` is (sets, steps,
// width). Many weights may be zero.
void combine_srvs(Engine& engine, const Srvs& srvs, const double* weights, Index sets, double* sums);

// The inner products, (count, sets), of each q with each of `directions`, (sets, steps, width).
void project_srvs(Engine& engine, const Srvs& srvs, const float* directions, Index sets, double* products);

// The (count, count) Gram matrix of scales[i] * q_i - shifts[i] * center. An entry may err by 2e-5 of the
// product of its two norms.
void tangent_gram(Engine& engine, const Srvs& srvs, const float* center, const double* scales,
                  const double* shifts, double* gram);

// The curves must have one width.
std::unique_ptr<PlainSrvs> sample_curves(Engine& engine, const Curves& curves, Sampling sampling);

// The Gram matrix of the published protocol's vectors: with D = scales[i] * q_i - mean and u = mean / |mean|
// at each time, the running sum of (D + <D, u> u) |mean|.
void published_gram(Engine& engine, const Srvs& srvs, const float* mean, const double* scales, double* gram);

// The Gram matrix of the resampled curves themselves, starting from `origins` (count, width), with lengths in
// the unit that it returns. Any shift common to the origins is the caller's to remove.
double flat_gram(Engine& engine, const PlainSrvs& srvs, const double* origins, double* gram);

}  // namespace protcurve
