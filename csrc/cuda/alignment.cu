// With q = W F Q, turning q towards a target needs only the polar factor U of X = F' W' target, which has a
// row per axis of F. The aligned curve is W (F U).
#include <algorithm>

#include "core/nearest_rotation.h"
#include "core/pairs.h"
#include "cuda/center.cuh"
#include "cuda/factor.cuh"
#include "cuda/polar.cuh"
#include "cuda/product.cuh"
#include "cuda/srv_set.cuh"

namespace protcurve {
namespace cuda {
namespace {

struct GpuShapes : Shapes {
  std::vector<Factored<float>> curves;
  Array<Factored<float>> on_device;
  // As in a FactorSet.
  std::vector<Memory> sampling, held;
};

struct Target {
  Rows<const float> samples;
  int times;
};

// What one curve's alignment came to, and what its polar factor still needs.
struct Outcome {
  double distance;
  int needs_completing, may_mirror;
};

// One curve's part in a wave. Until they are written, the result's steps hold W' target.
struct Mapping {
  const Factored<float>* curve;
  Srv<float> result;
  // F' W' target, and what takes its place.
  Rows<float> x, turn;
};

// An entry of W' target, in the order of the steps.
__device__ double pulled(const Factored<float>& curve, Target target, int j, int c) {
  const Range times = curve.sampler.columns[j];
  double sum = 0;
  for (int k = 0; k < times.end - times.begin; ++k)
    sum += curve.weights[j][k] * target.samples[times.begin + k][c];
  return sum;
}

struct Comparison {
  double distance, aligned_square;
};

// Sample by sample, by the whole block.
__device__ Comparison compare(const Srv<float>& aligned, Target target) {
  double cosine = 0, gap = 0, square = 0;
  for_each_entry(target.times, aligned.width(), [&](int t, int c) {
    const float value = aligned.at(t, c), wanted = target.samples[t][c];
    cosine += value * wanted, gap += (value - wanted) * (value - wanted), square += value * value;
  });
  cosine = block_reduce(cosine), gap = block_reduce(gap);
  return {cosine < kNearCosine ? chord(cosine) : sqrt(gap), block_reduce(square)};
}

// All of an alignment in three dimensions, by a block of one warp.
__global__ void __launch_bounds__(kWarp)
    align_3d_kernel(const Factored<float>* curves, const Srv<float>* results, Target target,
                    Outcome* outcomes) {
  const Factored<float> curve = curves[blockIdx.x];
  const Srv<float> result = results[blockIdx.x];
  const auto entry = [&](int j, int k) { return k < curve.rank ? curve.factor[curve.places[j]][k] : 0.f; };
  double x[9] = {}, turn[9];
  for (int j = lane(); j < curve.steps; j += kWarp) {
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const double wanted = pulled(curve, target, j, c);
#pragma unroll
      for (int k = 0; k < 3; ++k) x[3 * k + c] += entry(j, k) * wanted;
    }
  }
#pragma unroll
  for (int n = 0; n < 9; ++n) x[n] = warp_reduce(x[n]);
  const double cosine = nearest_rotation_3d(x, turn);
  for (int j = lane(); j < curve.steps; j += kWarp) {
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      result.steps[j][c] = curve.step_scales[j] *
                           (entry(j, 0) * turn[c] + entry(j, 1) * turn[3 + c] + entry(j, 2) * turn[6 + c]);
    }
  }
  __syncthreads();
  const double distance = cosine < kNearCosine ? chord(cosine) : compare(result, target).distance;
  if (threadIdx.x == 0) outcomes[blockIdx.x] = {distance, false, false};
}

__global__ void pull_kernel(const Mapping* mappings, Target target) {
  const Factored<float> curve = *mappings[blockIdx.x].curve;
  const Rows<float> steps = mappings[blockIdx.x].result.steps;
  for_each_entry(curve.steps, steps.stride,
                 [&](int j, int c) { steps[curve.places[j]][c] = pulled(curve, target, j, c); });
}

__global__ void __launch_bounds__(kProductThreads, 2) cross_kernel(const Mapping* mappings) {
  const Mapping own = mappings[blockIdx.x];
  const Factored<float> curve = *own.curve;
  for_each_tile<LongTile>(curve.rank, own.x.stride, [&](LongTile& tile) {
    tile.add(columns_of(curve.factor), columns_of(own.result.steps), 0,
             curve.row_end(tile.place.top + LongTile::kSide));
    emit(tile, [&](int i, int c, double sum) { own.x[i][c] = sum; });
  });
}

__global__ void __launch_bounds__(kProductThreads) push_kernel(const Mapping* mappings) {
  const Mapping own = mappings[blockIdx.x];
  const Factored<float> curve = *own.curve;
  multiply<Tile<float>>(
      along_depth([&](int j, int k) { return curve.factor[curve.places[j]][k]; }), columns_of(own.turn),
      curve.steps, own.turn.stride, curve.rank,
      [&](int j, int c, float sum) { own.result.steps[j][c] = sum * curve.step_scales[j]; });
}

// X and U give the cosine. The samples are compared only if it is high, or if U shrinks something.
__global__ void judge_kernel(const Mapping* mappings, const Polar* polars, Target target, Outcome* outcomes) {
  const Polar& own = polars[blockIdx.x];
  const Rows<float> x = own.given, u = own.factor;
  double cosine = 0, kept = 0;
  for_each_entry(own.rows, own.columns, [&](int i, int j) {
    cosine += double(x[i][j]) * u[i][j], kept += double(u[i][j]) * u[i][j];
  });
  cosine = block_reduce(cosine) * own.facts->norm;
  Comparison found{chord(cosine), 1};
  const bool may_have_lost = loss_matters(own.rows - block_reduce(kept), found.distance);
  if (cosine >= kNearCosine || may_have_lost) found = compare(mappings[blockIdx.x].result, target);
  const bool incomplete = own.rows <= own.columns && loss_matters(1 - found.aligned_square, found.distance);
  const bool mirror_matters = mirror_can_matter(own.columns, own.smallest_at_most(), found.distance);
  if (threadIdx.x == 0)
    outcomes[blockIdx.x] = {found.distance, incomplete, own.proper && (incomplete || mirror_matters)};
}

__global__ void distance_kernel(const Mapping* mappings, Target target, double* distances) {
  const double distance = compare(mappings[blockIdx.x].result, target).distance;
  if (threadIdx.x == 0) distances[blockIdx.x] = distance;
}

Srv<float> place_result(Carver& carver, const Factored<float>& curve, int width) {
  return {curve.sampler, curve.sample_weights, take_rows<float>(carver, curve.steps, width), curve.steps};
}

Grid product_grid(const std::vector<Mapping>& mappings) {
  Index tiles = 0;
  for (const Mapping& own : mappings) tiles += tile_count<LongTile>(own.result.count, own.x.stride);
  return {Index(mappings.size()), ceil_div(tiles, mappings.size())};
}

// Adds W F X or weight * W F U, for each curve, to a sum.
class Mapper {
 public:
  Mapper(Gpu& gpu, const Shapes& shapes, const float* target, int width, double* sum)
      : gpu_(gpu),
        shapes_(static_cast<const GpuShapes&>(shapes)),
        width_(width),
        target_{{target, width}, int(shapes.steps)},
        sum_(sum),
        results_(shapes.count) {}

  void multiply() {
    for_each_wave([&](Range wave) {
      const std::vector<Mapping> mappings = map(wave, &Polar::given);
      const Array<Mapping> all = cross(mappings);
      gpu_.launch(push_kernel, product_grid(mappings), all.data());
      add(wave, upload_results(wave), std::vector<double>(all.size, 1));
    });
  }

  // Gives the aligned curves memory of their own, in the set that is returned.
  std::unique_ptr<Srvs> keep() {
    SrvSet<float> set{target_.times, {}, {}, {}, shapes_.sampling};
    const auto lay_out = [&](Carver& carver) {
      for (Index i = 0; i < shapes_.count; ++i) results_[i] = place_result(carver, shapes_.curves[i], width_);
    };
    set.held.push_back(gpu_.carve(lay_out, true));
    set.srvs = gpu_.upload(results_);
    set.span = span({0, shapes_.count});
    is_kept_ = true;
    return std::make_unique<GpuSrvs>(std::move(set), width_);
  }

  // Returns the total weight.
  double align(bool median, double* distances) {
    is_3d_ = width_ == 3 && shapes_.width == 3;
    double total_weight = 0;
    for_each_wave([&](Range wave) {
      const Array<Srv<float>> results = upload_results(wave);
      const std::vector<Outcome> outcomes = is_3d_ ? turn_3d(wave, results) : turn(wave);
      std::vector<double> weights;
      for (Index n = 0; n < results.size; ++n) {
        distances[wave.begin + n] = outcomes[n].distance;
        total_weight += weights.emplace_back(center_weight(outcomes[n].distance, median));
      }
      add(wave, results, weights);
      gpu_.engine.done += results.size;
    });
    return total_weight;
  }

 private:
  void place(Carver& carver, Index i) {
    const Factored<float>& curve = shapes_.curves[i];
    if (!is_kept_) results_[i] = place_result(carver, curve, width_);
    if (!is_3d_) polars_[i] = {carver, curve.rank, width_, curve.rank == width_ && shapes_.width == width_};
  }

  void for_each_wave(const std::function<void(Range)>& run) {
    polars_.resize(is_3d_ ? 0 : shapes_.count);
    const auto bytes = [&](Index i) {
      Carver counter;
      place(counter, i);
      return counter.used();
    };
    // In three dimensions a round is shorter than asking for the free memory, and needs less than the
    // factors.
    for (const Range wave :
         is_3d_ ? std::vector<Range>{{0, shapes_.count}} : gpu_.waves(shapes_.count, bytes)) {
      const Memory scratch = gpu_.carve([&](Carver& carver) {
        for (Index i = wave.begin; i < wave.end; ++i) place(carver, i);
      });
      run(wave);
    }
    gpu_.wait();
  }

  Array<Srv<float>> upload_results(Range wave) {
    return gpu_.upload(&results_[wave.begin], wave.end - wave.begin);
  }

  int span(Range wave) const {
    int widest = 0;
    for (Index i = wave.begin; i < wave.end; ++i) widest = std::max(widest, shapes_.curves[i].sampler.width);
    return widest;
  }

  void add(Range wave, const Array<Srv<float>>& results, const std::vector<double>& weights) {
    add_srvs(gpu_, {results.data(), int(results.size), span(wave), target_.times}, gpu_.upload(weights),
             {sum_, width_});
  }

  std::vector<Mapping> map(Range wave, Rows<float> Polar::* turn) const {
    std::vector<Mapping> mappings;
    for (Index i = wave.begin; i < wave.end; ++i) {
      mappings.push_back({shapes_.on_device.data() + i, results_[i], polars_[i].given, polars_[i].*turn});
    }
    return mappings;
  }

  Array<Mapping> cross(const std::vector<Mapping>& mappings) {
    const Array<Mapping> all = gpu_.upload(mappings);
    gpu_.launch(pull_kernel, product_grid(mappings), all.data(), target_);
    gpu_.launch(cross_kernel, product_grid(mappings), all.data());
    return all;
  }

  std::vector<Outcome> turn_3d(Range wave, const Array<Srv<float>>& results) {
    const Array<Outcome> outcomes = gpu_.array<Outcome>(results.size);
    gpu_.launch(align_3d_kernel, {results.size, 1, kWarp}, shapes_.on_device.data() + wave.begin,
                results.data(), target_, outcomes.data());
    return gpu_.download(outcomes);
  }

  std::vector<Outcome> turn(Range wave) {
    const std::vector<Mapping> mappings = map(wave, &Polar::factor);
    const std::vector<Polar> polars(polars_.begin() + wave.begin, polars_.begin() + wave.end);
    const Array<Polar> problems = gpu_.upload(polars);
    const Array<Mapping> all = cross(mappings);
    const Array<Outcome> found = gpu_.array<Outcome>(all.size);
    find_polar_factors(gpu_, polars);
    gpu_.launch(push_kernel, product_grid(mappings), all.data());
    gpu_.launch(judge_kernel, {all.size}, all.data(), problems.data(), target_, found.data());
    std::vector<Outcome> outcomes = gpu_.download(found);
    repair(mappings, polars, outcomes);
    return outcomes;
  }

  void repair(const std::vector<Mapping>& mappings, const std::vector<Polar>& polars,
              std::vector<Outcome>& outcomes) {
    std::vector<Polar> incomplete, mirroring;
    std::vector<Mapping> changed;
    std::vector<Outcome*> places;
    for (std::size_t n = 0; n < outcomes.size(); ++n) {
      if (outcomes[n].needs_completing) incomplete.push_back(polars[n]);
      if (outcomes[n].may_mirror) mirroring.push_back(polars[n]);
      if (!outcomes[n].needs_completing && !outcomes[n].may_mirror) continue;
      changed.push_back(mappings[n]);
      places.push_back(&outcomes[n]);
    }
    if (changed.empty()) return;
    complete_polar_factors(gpu_, incomplete);
    undo_mirrors(gpu_, mirroring);
    const Array<Mapping> all = gpu_.upload(changed);
    const Array<double> found = gpu_.array<double>(all.size);
    gpu_.launch(push_kernel, product_grid(changed), all.data());
    gpu_.launch(distance_kernel, {all.size}, all.data(), target_, found.data());
    const std::vector<double> distances = gpu_.download(found);
    for (Index n = 0; n < all.size; ++n) places[n]->distance = distances[n];
  }

  Gpu& gpu_;
  const GpuShapes& shapes_;
  int width_;
  Target target_;
  double* sum_;
  bool is_kept_ = false, is_3d_ = false;
  // Those of the wave in hand point into its scratch memory.
  std::vector<Srv<float>> results_;
  std::vector<Polar> polars_;
};

Index factored_bytes(Index points, Index width, Index steps) {
  // A sample draws on up to six steps, each with a weight in float32.
  return 4 * points * (std::min(points, width) + 12) + 32 * steps;
}

}  // namespace
}  // namespace cuda

using namespace cuda;

ShapeBytes shape_bytes(const Engine&, Index points, Index width, Index steps) {
  // A Gram matrix holds a round of each curve's samples, in float32 and on tiles.
  const Index sampled = 4 * points * width + 8 * steps + 8 * std::max<Index>(width, 8192);
  // Waves fit whatever the GPU has free, and of the host they need only the splines.
  return {factored_bytes(points, width, steps), sampled, 128 * (points + steps)};
}

std::unique_ptr<Shapes> factor_shapes(Engine& engine, const Curves& curves, Sampling sampling) {
  Gpu gpu(engine);
  const FactorSet<float> set = factor_set<float>(gpu, curves, sampling, false);
  auto shapes = std::make_unique<GpuShapes>();
  shapes->count = curves.size(), shapes->steps = sampling.steps(), shapes->width = curves[0].width;
  shapes->curves = set.curves, shapes->on_device = set.on_device;
  shapes->sampling = set.sampling, shapes->held = set.held;
  for (Index i = 0; i < shapes->count; ++i) {
    shapes->bytes += factored_bytes(curves[i].points, shapes->width, shapes->steps);
    shapes->ranks.push_back(set.curves[i].rank);
    shapes->evenness.push_back(set.facts[i].evenness);
  }
  return shapes;
}

std::unique_ptr<Shapes> select_shapes(Engine& engine, const Shapes& given,
                                      const std::vector<Index>& members) {
  const GpuShapes& all = static_cast<const GpuShapes&>(given);
  auto some = std::make_unique<GpuShapes>();
  some->count = members.size(), some->steps = all.steps, some->width = all.width,
  some->sampling = all.sampling;
  for (const Index i : members) {
    some->curves.push_back(all.curves[i]);
    some->ranks.push_back(all.ranks[i]);
    some->evenness.push_back(all.evenness[i]);
  }
  some->on_device = Gpu(engine).upload(some->curves);
  return some;
}

void multiply_moment(Engine& engine, const Shapes& shapes, const float* basis, Index width, double* product) {
  Gpu gpu(engine);
  const Array<float> target = gpu.upload(basis, shapes.steps * width);
  const Array<double> sum = gpu.zeros<double>(target.size);
  Mapper(gpu, shapes, target.data(), width, sum.data()).multiply();
  gpu.copy(product, sum.data(), sum.size * sizeof(double));
}

std::unique_ptr<Srvs> align_shapes(Engine& engine, const Shapes& shapes, Center& given, bool median,
                                   bool keep, double* distances) {
  Gpu gpu(engine);
  GpuCenter& center = static_cast<GpuCenter&>(given);
  Mapper mapper(gpu, shapes, center.view.rounded, center.width, center.view.sum);
  std::unique_ptr<Srvs> kept = keep ? mapper.keep() : nullptr;
  center.total_weight += mapper.align(median, distances);
  return kept;
}

}  // namespace protcurve
