// Lets tests multiply any two matrices on the tiles.
#include "cuda/tile_product.cuh"

namespace {

using namespace protcurve::cuda;

struct Problem {
  Rows<float> x, y, product;
  int rows;
};

template <class Kind>
__global__ void fill_kernel(Problem own, TileMatrix<Kind> x, TileMatrix<Kind> y) {
  fill_tiles(x, own.rows, own.x.stride, [&](int i, int k) { return own.x[i][k]; });
  fill_tiles(y, own.product.stride, own.y.stride, [&](int j, int k) { return own.y[j][k]; });
}

template <class Kind>
__global__ void product_kernel(Problem own, TileMatrix<Kind> x, TileMatrix<Kind> y) {
  multiply_tiles(x, y, Part::kWhole, [&](int i, int j, const SumTile& sums) {
    write_tile(i, j, own.rows, own.product.stride, sums,
               [&](int row, int column, float sum) { own.product[row][column] = sum; });
  });
}

template <class Kind>
double multiply(Gpu& gpu, const Problem& problem) {
  TileMatrix<Kind> x, y;
  const Memory memory = gpu.carve([&](Carver& carver) {
    x = take_tiles<Kind>(carver, problem.rows, problem.x.stride);
    y = take_tiles<Kind>(carver, problem.product.stride, problem.y.stride);
  });
  gpu.launch(fill_kernel<Kind>, {1, 2}, problem, x, y);
  gpu.launch(product_kernel<Kind>, {1, tile_product_shares(x.rows, y.rows), kTileProductThreads}, problem, x,
             y);
  gpu.wait();
  // Both operands are rounded. Tensor cores then cut the terms and sums of each product of two tiles.
  constexpr bool kSplit = std::is_same_v<Kind, SplitTile>;
  return 2 * (kSplit ? 0x1p-22 : 0x1p-11) + x.columns * (kSplit ? 25 : 20) * 0x1p-24;
}

}  // namespace

// Writes x y', and returns the bound on its error, as a share of |x| |y|'.
extern "C" [[gnu::visibility("default")]] double emulator_multiply(const float* x, const float* y,
                                                                   float* product, int rows, int columns,
                                                                   int depth, int split) {
  protcurve::Engine engine;
  Gpu gpu(engine);
  const Array<float> left = gpu.upload(x, rows * depth), right = gpu.upload(y, columns * depth);
  const Array<float> result = gpu.array<float>(rows * columns);
  const Problem problem{{left.data(), depth}, {right.data(), depth}, {result.data(), columns}, rows};
  const double bound = split ? multiply<SplitTile>(gpu, problem) : multiply<HalfTile>(gpu, problem);
  gpu.copy(product, result.data(), result.size * sizeof(float));
  return bound;
}
