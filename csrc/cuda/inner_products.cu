#include <algorithm>

#include "cuda/inner_products.cuh"
#include "cuda/product.cuh"

namespace protcurve::cuda {
namespace {

constexpr Index kValuesPerRound = 8192;

__global__ void __launch_bounds__(kProductThreads, 2)
    add_round_kernel(Rows<float> samples, int length, int rows, bool symmetric, Rows<double> products) {
  const auto add = [&](int i, int j, double sum) { products[i][j] += sum; };
  const Rows<float> columns{samples[symmetric ? 0 : rows], samples.stride};
  for_each_tile<LongTile>(rows, products.stride, [&](LongTile& tile) {
    const int top = tile.place.top, left = tile.place.left;
    if (symmetric && left > top) return;
    tile.add(rows_of(samples), rows_of(columns), 0, length);
    emit(tile, add);
    if (symmetric && left < top) emit(tile, [&](int i, int j, double sum) { add(j, i, sum); });
  });
}

__global__ void write_srvs_kernel(const Srv<float>* srvs, Round round, const double* scales,
                                  const double* shifts, const float* center) {
  const Srv<float> srv = srvs[blockIdx.x];
  const double scale = scales ? scales[blockIdx.x] : 1;
  const float shift = shifts ? shifts[blockIdx.x] : 0;
  const Rows<float> target = round.of(blockIdx.x);
  for_each_entry(round.times, round.width, [&](int n, int c) {
    const int t = round.first_time + n;
    target[n][c] = srv.at(t, c, scale) - (shifts ? shift * center[Index(t) * round.width + c] : 0);
  });
}

}  // namespace

Array<double> inner_products(Gpu& gpu, ProductShape shape, const std::function<void(const Round&)>& write) {
  const Index curves = shape.symmetric ? shape.rows : shape.rows + shape.columns;
  const Index per_round = std::clamp<Index>(kValuesPerRound / shape.width, 1, shape.times);
  const int stride = round_up(per_round * shape.width, 16);
  const Array<float> samples = gpu.array<float>(curves * stride);
  const Array<double> products = gpu.zeros<double>(shape.rows * shape.columns);
  for (Index time = 0; time < shape.times; time += per_round) {
    const Round round{
        int(time), int(std::min(per_round, shape.times - time)), int(shape.width), {samples.data(), stride}};
    write(round);
    gpu.launch(add_round_kernel, {1, tile_count<LongTile>(shape.rows, shape.columns)}, round.samples,
               round.times * round.width, int(shape.rows), shape.symmetric,
               Rows<double>{products.data(), int(shape.columns)});
    gpu.wait();
  }
  return products;
}

void write_srvs(Gpu& gpu, const Array<Srv<float>>& srvs, const Round& round, const double* scales,
                const double* shifts, const float* center) {
  gpu.launch(write_srvs_kernel, {srvs.size}, srvs.data(), round, scales, shifts, center);
}

}  // namespace protcurve::cuda
