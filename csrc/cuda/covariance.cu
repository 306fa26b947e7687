// One block takes one tile of the matrices through a whole batch. A cluster's product is thus formed once,
// and added to every view from registers. The views stay on the GPU, as tiles on and below the diagonal.
#include <numeric>

#include "core/covariance.h"
#include "cuda/curves.h"
#include "cuda/product.cuh"

namespace protcurve {
namespace cuda {
namespace {

constexpr int kSide = LongTile::kSide, kArea = kSide * kSide, kOwnEntries = kArea / kProductThreads;

// A `ClusterBatch` on the GPU, with its rows as z = (x - shift) * scale.
struct Batch {
  int clusters, weighted_views, flipped_views;
  const Index* starts;
  const double *sizes, *weights;
  const std::int8_t* signs;
  // Curve i has the rows from first_rows[i] up to first_rows[i + 1].
  const Index* first_rows;
  Rows<float> rows;
};

// Tiles are numbered row by row through the lower triangle.
__device__ Place place_of(int tile, int width) {
  int row = 0;
  while (tile > row) tile -= ++row;
  return {row * kSide, tile * kSide, width, width};
}

// A view's tile holds each thread's first entry, then each one's second, and so on.
template <class T>
__device__ T* own_entries(T* views, int view) {
  return views + (Index(view) * gridDim.x + blockIdx.x) * kArea + threadIdx.x;
}

__global__ void pack_kernel(const Curve* curves, Batch batch, const double* shift, const double* scale) {
  const Curve curve = curves[blockIdx.x];
  const Rows<float> rows{batch.rows[batch.first_rows[blockIdx.x]], batch.rows.stride};
  for_each_entry(curve.points, rows.stride, [&](int i, int c) {
    rows[i][c] = (curve.value(Index(i) * rows.stride + c) - shift[c]) * scale[c];
  });
}

__global__ void sums_kernel(Batch batch, Rows<double> sums) {
  const int cluster = blockIdx.x;
  const Index begin = batch.first_rows[batch.starts[cluster]],
              end = batch.first_rows[batch.starts[cluster + 1]];
  for_each_entry(1, sums.stride, [&](int, int c) {
    double sum = 0;
    for (Index i = begin; i < end; ++i) sum += batch.rows[i][c];
    sums[cluster][c] = sum / batch.sizes[cluster];
  });
}

__device__ __forceinline__ void add_to_views(const Batch& batch, int cluster, const LongTile& tile,
                                             double* views) {
  for (int view = 0; view < batch.weighted_views; ++view) {
    const double weight = batch.weights[Index(cluster) * batch.weighted_views + view];
    if (weight == 0) continue;
    double* const own = own_entries(views, view);
#pragma unroll
    for (int n = 0; n < kOwnEntries; ++n) own[n * kProductThreads] += weight * tile.sums[n / 4][n % 4];
  }
  const int width = batch.rows.stride;
  for (int flip = 0; flip < batch.flipped_views; ++flip) {
    const std::int8_t* const signs = batch.signs + (Index(cluster) * batch.flipped_views + flip) * width;
    const auto sign = [&](int place) { return signs[min(place, width - 1)]; };
    double* const own = own_entries(views, batch.weighted_views + flip);
#pragma unroll
    for (int n = 0; n < kOwnEntries; ++n) {
      const double value = tile.sums[n / 4][n % 4];
      own[n * kProductThreads] += sign(tile.row(n / 4)) == sign(tile.column(n % 4)) ? value : -value;
    }
  }
}

// Writes each tile's share of each cluster's squared norm to `norms`, (clusters, tiles).
__global__ void __launch_bounds__(kProductThreads, 2) add_kernel(Batch batch, double* views, double* norms) {
  const Place place = place_of(blockIdx.x, batch.rows.stride);
  for (int cluster = 0; cluster < batch.clusters; ++cluster) {
    LongTile tile(place);
    for (Index curve = batch.starts[cluster]; curve < batch.starts[cluster + 1]; ++curve) {
      const Rows<float> rows{batch.rows[batch.first_rows[curve]], batch.rows.stride};
      tile.add(columns_of(rows), columns_of(rows), 0, batch.first_rows[curve + 1] - batch.first_rows[curve]);
    }
    const double share = 1 / batch.sizes[cluster];
    double squares = 0;
#pragma unroll
    for (int n = 0; n < kOwnEntries; ++n) {
      const double value = tile.sums[n / 4][n % 4] *= share;
      squares += value * value;
    }
    squares = block_reduce(squares) * (place.left < place.top ? 2 : 1);
    if (threadIdx.x == 0) norms[Index(cluster) * gridDim.x + blockIdx.x] = squares;
    add_to_views(batch, cluster, tile, views);
  }
}

__global__ void __launch_bounds__(kProductThreads)
    read_kernel(const double* views, int view, Rows<double> matrix) {
  LongTile tile(place_of(blockIdx.x, matrix.stride));
#pragma unroll
  for (int n = 0; n < kOwnEntries; ++n)
    tile.sums[n / 4][n % 4] = own_entries(views, view)[n * kProductThreads];
  emit(tile, [&](int i, int j, double value) {
    if (j <= i) matrix[i][j] = matrix[j][i] = value;
  });
}

class GpuScatter final : public Scatter {
 public:
  GpuScatter(Engine& engine, const ScatterPlan& plan) : engine_(engine), plan_(plan), width_(plan.width()) {
    Gpu gpu(engine);
    const Index side = ceil_div(width_, kSide);
    tiles_ = side * (side + 1) / 2;
    views_ = gpu.zeros<double>(plan.views() * tiles_ * kArea);
    shift_ = gpu.upload(plan.shift);
    scale_ = gpu.upload(plan.scale);
  }

  void add(const ClusterBatch& given, double* sums, double* norms) override {
    Gpu gpu(engine_);
    const DeviceCurves resident(gpu, given.curves);
    std::vector<Index> first_rows{0};
    for (const Curve& curve : given.curves) first_rows.push_back(first_rows.back() + curve.points);
    const Index curves = given.curves.size(), clusters = given.clusters;
    std::vector<const void*> small;
    const Memory held = gpu.gather({bytes_in(given.starts, clusters + 1), bytes_in(given.sizes, clusters),
                                    bytes_in(given.weights, clusters * plan_.weighted_views),
                                    bytes_in(given.signs, clusters * plan_.flipped_views * width_),
                                    bytes_in(first_rows), bytes_in(resident.views)},
                                   small);
    gpu.grow(rows_, first_rows.back() * width_);
    gpu.grow(sums_, clusters * width_);
    gpu.grow(norms_, clusters * tiles_);
    const Batch batch{int(clusters),
                      int(plan_.weighted_views),
                      int(plan_.flipped_views),
                      static_cast<const Index*>(small[0]),
                      static_cast<const double*>(small[1]),
                      static_cast<const double*>(small[2]),
                      static_cast<const std::int8_t*>(small[3]),
                      static_cast<const Index*>(small[4]),
                      {rows_.data(), width_}};
    gpu.launch(pack_kernel, {curves, shares_for(first_rows.back() * width_ / curves)},
               static_cast<const Curve*>(small[5]), batch, shift_.data(), scale_.data());
    gpu.launch(sums_kernel, {clusters, ceil_div(width_, 256)}, batch, Rows<double>{sums_.data(), width_});
    gpu.launch(add_kernel, {tiles_}, batch, views_.data(), norms_.data());

    gpu.copy(sums, sums_.data(), clusters * width_ * sizeof(double));
    const std::vector<double> shares = gpu.download(norms_.data(), clusters * tiles_);
    for (Index c = 0; c < clusters; ++c) {
      norms[c] = std::accumulate(shares.begin() + c * tiles_, shares.begin() + (c + 1) * tiles_, 0.0);
    }
  }

  void read(Index view, double* matrix) override {
    Gpu gpu(engine_);
    const Array<double> whole = gpu.array<double>(Index(width_) * width_);
    gpu.launch(read_kernel, {tiles_}, views_.data(), int(view), Rows<double>{whole.data(), width_});
    gpu.copy(matrix, whole.data(), whole.size * sizeof(double));
  }

 private:
  Engine& engine_;
  const ScatterPlan plan_;
  const int width_;
  Index tiles_;
  Array<double> views_, shift_, scale_;

  // The batch in hand.
  Array<float> rows_;
  Array<double> sums_, norms_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Scatter> start_scatter(Engine& engine, const ScatterPlan& plan) {
  return std::make_unique<cuda::GpuScatter>(engine, plan);
}

}  // namespace protcurve
