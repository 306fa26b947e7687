// In three dimensions all pairs are one product of the stacked SRVs. Its rows are ordered so that each thread
// ends up holding the whole 3 x 3 blocks of 16 pairs, ready for the closed form.
#include "core/rotation3d.h"
#include "cuda/exact_pairs.cuh"
#include "cuda/product.cuh"

namespace protcurve {
namespace cuda {
namespace {

using Sums = Tile<float, 3>;
constexpr int kGroup = Sums::kGroup;

// Groups of 64 curves: the x of each, then the y, then the z.
__global__ void stack_kernel(const Srv<double>* srvs, int times, Rows<float> stacked) {
  const Srv<double> srv = srvs[blockIdx.x];
  const int first = blockIdx.x / kGroup * Sums::kSide + blockIdx.x % kGroup;
  for_each_entry(3, times, [&](int axis, int t) { stacked[first + axis * kGroup][t] = srv.at(t, axis); });
}

struct Strip {
  Rows<float> rows, columns;
  int row_count, column_count, times;
  // The first row is the first column, and only what lies beyond the diagonal is wanted.
  bool triangular;
  Rows<double> distances;
};

// A block takes 64 rows, by blockIdx.y, and 64 columns, by blockIdx.x.
__global__ void __launch_bounds__(kProductThreads) distances_kernel(Strip strip) {
  const int top = blockIdx.y * kGroup, left = blockIdx.x * kGroup;
  if (strip.triangular && left < top) return;
  Sums tile(Place{0, 0, Sums::kSide, Sums::kSide});
  tile.add(rows_of(Rows<float>{strip.rows[3 * top], strip.rows.stride}),
           rows_of(Rows<float>{strip.columns[3 * left], strip.columns.stride}), 0, strip.times);

  // A loop over the pairs cannot index registers, so they are first set aside.
  float blocks[16][9];
#pragma unroll
  for (int n = 0; n < 16 * 9; ++n) {
    const int pair = n / 9, entry = n % 9;
    blocks[pair][entry] = tile.sums[entry / 3 * 4 + pair / 4][entry % 3 * 4 + pair % 4];
  }
  const double error = kCosineError3d * ceil_div(strip.times, kTermsPerSum3d);
#pragma unroll 1
  for (int pair = 0; pair < 16; ++pair) {
    const int row = top + tile.row(pair / 4), column = left + tile.column(pair % 4);
    if (row >= strip.row_count || column >= strip.column_count) continue;
    double x[9];
    for (int entry = 0; entry < 9; ++entry) x[entry] = blocks[pair][entry];
    strip.distances[row][column] = settled({newton_cosine_3d(x, [](bool moving) { return moving; }), error});
  }
}

__global__ void exact_kernel(const Srv<double>* srvs, int times, const Pair* pairs, double* distances) {
  const Srv<double> a = srvs[pairs[blockIdx.x].first], b = srvs[pairs[blockIdx.x].second];
  double x[9] = {};
  for (int t = lane(); t < times; t += kWarp) {
    const double p[3] = {a.at(t, 0), a.at(t, 1), a.at(t, 2)}, q[3] = {b.at(t, 0), b.at(t, 1), b.at(t, 2)};
    for (int k = 0; k < 9; ++k) x[k] += p[k / 3] * q[k % 3];
  }
  for (double& entry : x) entry = warp_reduce(entry);
  if (lane() == 0) distances[blockIdx.x] = chord(jacobi_cosine_3d(x));
}

std::vector<Identity> run_in_float32(Gpu& gpu, PairJob& job, bool triangular, Sampling sampling) {
  const SrvSet<double> set = sample_set<double>(gpu, job.curves, sampling);
  const int stride = round_up(set.times, 8);
  const auto stack = [&](Index first, Index count) {
    const Array<float> stacked = gpu.zeros<float>(3 * round_up(count, kGroup) * stride);
    gpu.launch(stack_kernel, {count}, set.srvs.data() + first, set.times,
               Rows<float>{stacked.data(), stride});
    return stacked;
  };
  const Array<float> rows = stack(0, job.rows), columns = triangular ? rows : stack(job.rows, job.columns);

  const Index groups = std::clamp<Index>(gpu.scratch_bytes() / (8 * job.columns * kGroup), 1, 128);
  const Index per_strip = std::min(groups * kGroup, job.rows);
  const Array<double> distances = gpu.zeros<double>(per_strip * job.columns);
  for (Index top = 0; top < job.rows; top += per_strip) {
    const Index left = triangular ? top : 0;
    const int height = std::min(per_strip, job.rows - top), breadth = job.columns - left;
    const Strip strip{{rows.data() + 3 * top * stride, stride},
                      {columns.data() + 3 * left * stride, stride},
                      height,
                      breadth,
                      set.times,
                      triangular,
                      {distances.data(), breadth}};
    gpu.launch(distances_kernel, {ceil_div(breadth, kGroup), ceil_div(height, kGroup)}, strip);
    job.record(distances.data(), {top, top + height}, {left, job.columns});
  }
  return set.identities;
}

}  // namespace
}  // namespace cuda

void rotation_distances_3d(Engine& engine, const PairBlock& block, Sampling sampling) {
  if (block.rows.empty() || block.columns.empty()) return;
  cuda::Gpu gpu(engine);
  cuda::PairJob job(gpu, block);
  job.finish(cuda::run_in_float32(gpu, job, block.triangular, sampling),
             exact_route(gpu, sampling, cuda::exact_kernel, cuda::kWarp));
}

}  // namespace protcurve
