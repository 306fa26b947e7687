// With q = W F Q, turning q towards a target needs only the polar factor U of X = F' W' target, which has a
// row per axis of F. The aligned curve is W (F U).
#include <algorithm>

#include "core/pairs.h"
#include "cuda/factor.cuh"
#include "cuda/polar.cuh"
#include "cuda/product.cuh"
#include "cuda/srv_set.cuh"

namespace protcurve {
namespace cuda {
namespace {

struct GpuShapes : Shapes {
  FactorSet<float> set;
};

// One curve's part in a wave. Until they are written, the result's steps hold W' target.
struct Mapping {
  const Factored<float>* curve;
  Srv<float> result;
  // F' W' target, and what takes its place.
  Rows<float> x, turn;
};

__global__ void pull_kernel(const Mapping* mappings, Rows<const float> target) {
  const Factored<float> curve = *mappings[blockIdx.x].curve;
  const Rows<float> pulled = mappings[blockIdx.x].result.steps;
  for_each_entry(curve.steps, target.stride, [&](int j, int c) {
    const Range times = curve.sampler.columns[j];
    double sum = 0;
    for (int k = 0; k < times.end - times.begin; ++k) sum += curve.weights[j][k] * target[times.begin + k][c];
    pulled[curve.places[j]][c] = sum;
  });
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

__global__ void distance_kernel(const Mapping* mappings, Rows<const float> target, int times,
                                double* distances) {
  const Srv<float> aligned = mappings[blockIdx.x].result;
  double cosine = 0, squares = 0;
  for_each_entry(times, target.stride, [&](int t, int c) {
    const float value = aligned.at(t, c), difference = value - target[t][c];
    cosine += value * target[t][c];
    squares += difference * difference;
  });
  cosine = block_reduce(cosine);
  squares = block_reduce(squares);
  // Near the target, only the difference keeps enough digits. Far from it, that would miss what was shrunk.
  if (threadIdx.x == 0) distances[blockIdx.x] = cosine < 0.995 ? chord(cosine) : sqrt(squares);
}

// Maps each q to W F X or, if there are `distances` to fill, to W F U.
class Mapper {
 public:
  Mapper(Engine& engine, const Shapes& shapes, const float* target, int width, double* distances)
      : gpu_(engine),
        shapes_(static_cast<const GpuShapes&>(shapes)),
        width_(width),
        target_(gpu_.upload(target, shapes.steps * width)),
        distances_(distances) {}

  std::unique_ptr<Srvs> run() {
    const auto lay_out = [&](Carver& carver) {
      results_.clear();
      for (const Factored<float>& curve : shapes_.set.curves) {
        results_.push_back({curve.sampler, curve.sample_weights,
                            take_rows<float>(carver, curve.steps, width_), curve.steps});
      }
    };
    SrvSet<float> set{int(shapes_.steps), {}, {}, {}, shapes_.set.sampling};
    set.held.push_back(gpu_.carve(lay_out, true));
    set.srvs = gpu_.upload(results_);
    const auto bytes = [&](Index i) {
      Carver counter;
      place_polar(counter, i);
      return counter.used();
    };
    for (const Range wave : gpu_.waves(shapes_.count, bytes)) run_wave(wave);
    return std::make_unique<GpuSrvs>(std::move(set), width_);
  }

 private:
  Polar place_polar(Carver& carver, Index i) const {
    return {carver, int(shapes_.ranks[i]), width_, shapes_.ranks[i] == width_ && shapes_.widths[i] == width_};
  }

  void run_wave(Range wave) {
    const Index count = wave.end - wave.begin;
    std::vector<Polar> polars(count);
    const Memory scratch = gpu_.carve([&](Carver& carver) {
      for (Index n = 0; n < count; ++n) polars[n] = place_polar(carver, wave.begin + n);
    });
    std::vector<Mapping> mappings;
    Index tiles = 0;
    for (Index i = wave.begin; i < wave.end; ++i) {
      const Polar& polar = polars[i - wave.begin];
      mappings.push_back({shapes_.set.on_device.data() + i, results_[i], polar.given,
                          distances_ ? polar.factor : polar.given});
      tiles += tile_count<LongTile>(results_[i].count, width_);
    }
    const Array<Mapping> all = gpu_.upload(mappings);
    const Grid grid{count, ceil_div(tiles, count)};
    const Rows<const float> target{target_.data(), width_};
    gpu_.launch(pull_kernel, grid, all.data(), target);
    gpu_.launch(cross_kernel, grid, all.data());
    if (distances_) find_polar_factors(gpu_, polars);
    gpu_.launch(push_kernel, grid, all.data());
    if (!distances_) return gpu_.wait();

    const Array<double> found = gpu_.array<double>(count);
    gpu_.launch(distance_kernel, {count}, all.data(), target, int(shapes_.steps), found.data());
    gpu_.copy(distances_ + wave.begin, found.data(), count * sizeof(double));
    gpu_.engine.done += count;
  }

  Gpu gpu_;
  const GpuShapes& shapes_;
  int width_;
  Array<float> target_;
  double* distances_;
  std::vector<Srv<float>> results_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Shapes> factor_shapes(Engine& engine, const Curves& curves, Sampling sampling) {
  cuda::Gpu gpu(engine);
  auto shapes = std::make_unique<cuda::GpuShapes>();
  shapes->set = cuda::factor_set<float>(gpu, curves, sampling, false);
  shapes->count = curves.size();
  shapes->steps = sampling.steps();
  for (Index i = 0; i < shapes->count; ++i) {
    shapes->ranks.push_back(shapes->set.curves[i].rank);
    shapes->widths.push_back(curves[i].width);
    shapes->evenness.push_back(shapes->set.facts[i].evenness);
  }
  return shapes;
}

std::unique_ptr<Srvs> project_shapes(Engine& engine, const Shapes& shapes, const float* basis, Index width) {
  return cuda::Mapper(engine, shapes, basis, width, nullptr).run();
}

std::unique_ptr<Srvs> align_shapes(Engine& engine, const Shapes& shapes, const float* target, Index width,
                                   double* distances) {
  return cuda::Mapper(engine, shapes, target, width, distances).run();
}

}  // namespace protcurve
