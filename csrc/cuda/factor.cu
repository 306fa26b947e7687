#include <algorithm>

#include "core/preparation.h"
#include "cuda/factor.cuh"
#include "cuda/product.cuh"

namespace protcurve::cuda {
namespace {

// One curve's scratch memory. The matrices are null where no Cholesky factor is tried.
struct Pivoting {
  Rows<double> gram;
  // Row k is the factor's column for the k-th pivot, in the order of the steps.
  Rows<double> columns;
  // What the pivots so far leave of each step's squared norm.
  double* left;
  // Each step's number among the pivots, or -1.
  int* turns;
  int most;
};

Pivoting place_pivoting(Carver& carver, const Curve& curve) {
  const int most = most_pivots(curve.points - 1, curve.width), size = most ? curve.points - 1 : 0;
  return {take_rows<double>(carver, size, size), take_rows<double>(carver, most, size),
          carver.take<double>(size), carver.take<int>(size), most};
}

__global__ void scale_steps_kernel(const Srv<double>* srvs, double* const* norms) {
  const Srv<double> srv = srvs[blockIdx.x];
  const double* own = norms[blockIdx.x];
  for_each_entry(srv.count, srv.width(),
                 [&](int j, int c) { srv.steps[j][c] *= own[j] > 0 ? rsqrt(own[j]) : 0; });
}

__global__ void __launch_bounds__(kProductThreads)
    gram_kernel(const Srv<double>* srvs, const Pivoting* work) {
  const Rows<double> steps = srvs[blockIdx.x].steps, gram = work[blockIdx.x].gram;
  multiply_symmetric<Tile<double>>(rows_of(steps), rows_of(steps), gram.stride, steps.stride,
                                   [&](int i, int j, double sum) { gram[i][j] = sum; });
}

// Returns the rank, or -1 as soon as that exceeds the most that is allowed.
__device__ int pivoted_cholesky(const Pivoting& work, int size) {
  double total = 0;
  for (int j = threadIdx.x; j < size; j += blockDim.x)
    total += work.left[j] = work.gram[j][j], work.turns[j] = -1;
  const double mean = block_reduce(total) / size;

  for (int rank = 0; rank < size; ++rank) {
    double own = 0;
    int where = size;
    for (int j = threadIdx.x; j < size; j += blockDim.x) {
      if (work.left[j] > own) own = work.left[j], where = j;
    }
    const double largest = block_reduce(own, Largest());
    if (!(largest > 0)) return rank;
    if (rank == work.most) return -1;
    const int pivot = block_reduce(own == largest ? where : size, Smallest());
    const double root = sqrt(largest), inverse = 1 / root;

    for (int j = threadIdx.x; j < size; j += blockDim.x) {
      double entry = 0, rest = 0;
      if (j == pivot) {
        entry = root;
        work.turns[j] = rank;
      } else if (work.turns[j] < 0) {
        double known = 0;
#pragma unroll 8
        for (int k = 0; k < rank; ++k) known += work.columns[k][pivot] * work.columns[k][j];
        entry = (work.gram[pivot][j] - known) * inverse;
        rest = work.left[j] - entry * entry;
      }
      work.columns[rank][j] = entry;
      work.left[j] = rest > spanned_floor(work.gram[j][j], mean) ? rest : 0;
    }
  }
  __syncthreads();
  return size;
}

// Pivots fill the rows from the last one up. The other steps keep their order above them.
__device__ void assign_places(const Pivoting& work, int size, int* places) {
  if (warp() != 0) return;
  for (int first = 0, next = 0; first < size; first += kWarp) {
    const int j = first + lane();
    const unsigned spanned = __ballot_sync(kAllLanes, j < size && work.turns[j] < 0);
    const int before = __popc(spanned & ((1u << lane()) - 1));
    if (j < size) places[j] = work.turns[j] < 0 ? next + before : size - 1 - work.turns[j];
    next += __popc(spanned);
  }
}

// Fills the arrays of a record, and gives its rank as `pivoted_cholesky` does.
template <class T>
__global__ void __launch_bounds__(256)
    factor_kernel(const Srv<double>* srvs, double* const* norms, const Pivoting* scratch,
                  const Factored<T>* targets, int times, int* ranks) {
  const Srv<double>& srv = srvs[blockIdx.x];
  const Pivoting work = scratch[blockIdx.x];
  const Factored<T> curve = targets[blockIdx.x];
  const int size = curve.steps, rank = work.most ? pivoted_cholesky(work, size) : -1;
  if (threadIdx.x == 0) ranks[blockIdx.x] = rank;

  for_each_entry(1, size, [&](int, int j) { curve.step_scales[j] = sqrt(norms[blockIdx.x][j]); });
  for_each_entry(1, times, [&](int, int t) { curve.sample_weights[t] = srv.weights[t]; });
  if (rank >= 0) assign_places(work, size, curve.places);
  __syncthreads();
  if (rank >= 0) {
    for_each_entry(size, rank,
                   [&](int j, int c) { curve.factor[curve.places[j]][c] = work.columns[rank - 1 - c][j]; });
  } else {
    for_each_entry(1, size, [&](int, int j) { curve.places[j] = j; });
    for_each_entry(size, srv.width(), [&](int j, int c) { curve.factor[j][c] = srv.steps[j][c]; });
  }
  if (curve.gram.data) for_each_entry(size, size, [&](int i, int j) { curve.gram[i][j] = work.gram[i][j]; });
  for_each_entry(size, curve.weights.stride, [&](int j, int k) {
    const Index t = curve.sampler.columns[j].begin + k;
    if (t >= curve.sampler.columns[j].end) return;
    curve.weights[j][k] = curve.sampler.at(t, j) * srv.weights[t] * curve.step_scales[j];
  });
}

template <class T>
void place_factor(Carver& carver, const Curve& curve, bool keep_gram, Factored<T>& record) {
  const int steps = record.steps = curve.points - 1;
  record.factor = take_rows<T>(carver, steps, std::min<Index>(steps, curve.width));
  record.places = carver.take<int>(steps);
  record.gram = keep_gram && most_pivots(steps, curve.width) ? take_rows<T>(carver, steps, steps) : Rows<T>{};
  record.step_scales = carver.take<double>(steps);
  record.weights = take_rows<T>(carver, steps, record.sampler.longest_column);
}

template <class T>
void factor_wave(Gpu& gpu, const Curves& curves, const SampledWave& wave, int times, FactorSet<T>& set) {
  const Index count = wave.srvs.size(), first = wave.range.begin;
  std::vector<Pivoting> work(count);
  const Memory scratch = gpu.carve([&](Carver& carver) {
    for (Index i = 0; i < count; ++i) work[i] = place_pivoting(carver, curves[first + i]);
  });
  Index entries = 0, tiles = 0;
  for (Index i = 0; i < count; ++i) {
    entries = std::max(entries, Index(wave.srvs[i].count) * wave.srvs[i].width());
    tiles = std::max(tiles, tile_count<Tile<double>>(work[i].gram.stride, work[i].gram.stride));
  }
  const Array<Pivoting> device_work = gpu.upload(work);
  const Array<Factored<T>> targets = gpu.upload(&set.curves[first], count);
  const Array<int> device_ranks = gpu.array<int>(count);
  gpu.launch(scale_steps_kernel, {count, shares_for(entries)}, wave.device_srvs, wave.device_norms);
  if (tiles > 0) gpu.launch(gram_kernel, {count, tiles}, wave.device_srvs, device_work.data());
  gpu.launch(factor_kernel<T>, {count}, wave.device_srvs, wave.device_norms, device_work.data(),
             targets.data(), times, device_ranks.data());

  const std::vector<int> ranks = gpu.download(device_ranks);
  for (Index i = 0; i < count; ++i) {
    Factored<T>& record = set.curves[first + i];
    record.keeps_axes = ranks[i] < 0;
    record.rank = record.keeps_axes ? wave.srvs[i].width() : ranks[i];
    record.magnification = wave.facts[i].magnification;
    if (!record.keeps_axes && 2 * record.rank <= record.steps) record.gram = {};
  }
  set.facts.insert(set.facts.end(), wave.facts.begin(), wave.facts.end());
  set.identities.insert(set.identities.end(), wave.identities.begin(), wave.identities.end());
}

}  // namespace

template <class T>
FactorSet<T> factor_set(Gpu& gpu, const Curves& curves, Sampling sampling, bool keep_grams) {
  const DeviceSplines splines(gpu, curves, sampling);
  FactorSet<T> set;
  set.curves.resize(curves.size());
  const auto place_weights = [&](Carver& carver) {
    for (Factored<T>& record : set.curves) record.sample_weights = carver.take<double>(splines.times);
  };
  const auto place_factors = [&](Carver& carver) {
    for (std::size_t i = 0; i < curves.size(); ++i) {
      set.curves[i].sampler = splines.for_points(curves[i].points).sampler;
      place_factor(carver, curves[i], keep_grams, set.curves[i]);
    }
  };
  set.sampling = {splines.memory, gpu.carve(place_weights, true)};
  set.held = {gpu.carve(place_factors, true)};

  const auto pivoting_bytes = [](const Curve& curve) {
    Carver counter;
    place_pivoting(counter, curve);
    return counter.used();
  };
  sample_in_waves(gpu, curves, splines, pivoting_bytes,
                  [&](const SampledWave& wave) { factor_wave(gpu, curves, wave, splines.times, set); });
  set.on_device = gpu.upload(set.curves);
  return set;
}

template FactorSet<float> factor_set(Gpu&, const Curves&, Sampling, bool);
template FactorSet<double> factor_set(Gpu&, const Curves&, Sampling, bool);

}  // namespace protcurve::cuda
