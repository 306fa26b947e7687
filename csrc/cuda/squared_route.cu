// Each stage is a kernel of its own, because each wants another shape of block.
#include "core/rotation_error.h"
#include "cuda/overlap.cuh"
#include "cuda/product.cuh"
#include "cuda/routes.cuh"
#include "cuda/tridiagonal.cuh"

namespace protcurve::cuda {
namespace {

struct Layout {
  Overlap<float> overlap;
  // K Gb, and later (K Gb K') Fa.
  Rows<float> half;
  // K Gb K', and later X X', in the same memory.
  Rows<float> middle;
  Triangle square;
  float *diagonal, *off_diagonal;

  PROTCURVE_HOST_DEVICE Layout(Carver& carver, const Factored<float>& a, const Factored<float>& b, int times)
      : overlap(carver, a, b, times) {
    half = take_rows<float>(carver, a.steps, b.steps);
    middle = take_rows<float>(carver, round_up(a.steps, 4), round_up(a.steps, 4));
    square.data = reinterpret_cast<Four<float>*>(middle.data);
    diagonal = carver.take<float>(a.rank);
    off_diagonal = carver.take<float>(a.rank);
  }
};

using View = PairView<float, Layout>;

// K Gb K', with its rows in the order of a's factor and its columns in the order of a's steps.
__global__ void __launch_bounds__(256) middle_kernel(PairBatch<float> batch) {
  const View view(batch, blockIdx.x);
  const Layout& memory = view.memory;
  memory.overlap.build(view.a, view.b);
  // A warp takes a row through both products, while that row is in its cache.
  for (int i = warp(); i < view.a.steps; i += warps()) {
    float *const half = memory.half[i], *const middle = memory.middle[view.a.places[i]];
    for (int c = lane(); c < view.b.steps; c += kWarp) {
      half[c] = memory.overlap.times(i, [&](int j) { return view.b.gram[j][c]; });
    }
    __syncwarp();
    for (int q = lane(); q < view.a.steps; q += kWarp) {
      middle[q] = memory.overlap.times(q, [&](int j) { return half[j]; });
    }
  }
}

// The lower triangle of F' M F. F is triangular, which saves two thirds of the work.
__global__ void __launch_bounds__(kProductThreads, 3) square_kernel(PairBatch<float> batch) {
  using Sums = Tile<float>;
  const View view(batch, blockIdx.x);
  const Factored<float>& a = view.a;
  const Rows<float> turned = view.memory.half;
  const Triangle square = view.memory.square;
  for_each_tile<Sums>(a.steps, a.rank, [&](Sums& tile) {
    tile.add(columns_of(view.memory.middle), columns_of(a.factor), 0,
             a.row_end(tile.place.left + Sums::kSide));
    emit(tile, [&](int step, int column, float sum) { turned[a.places[step]][column] = sum; });
  });

  const int groups = Triangle::groups_for(a.rank);
  for (int j = threadIdx.x; j < 4 * groups; j += blockDim.x) square.group(groups - 1)[j] = {};
  __syncthreads();
  for_each_tile<Sums>(a.rank, a.rank, [&](Sums& tile) {
    if (tile.place.left > tile.place.top) return;
    tile.add(columns_of(turned), columns_of(a.factor), 0, a.row_end(tile.place.left + Sums::kSide));
    emit(tile, [&](int row, int column, float sum) {
      if (column > row) return;
      square.at(row, column) = sum;
      if (column / 4 == row / 4) square.at(column, row) = sum;
    });
  });
}

template <int Columns, int Threads>
__global__ void __launch_bounds__(Threads) reduce_kernel(PairBatch<float> batch, ReductionPlan plan) {
  const View view(batch, blockIdx.x);
  Tridiagonalizer<Columns, Threads>(view.memory.square, view.a.rank, plan)
      .reduce(view.memory.diagonal, view.memory.off_diagonal);
}

// A warp to a pair, and a lane to a node of the quadrature.
__global__ void __launch_bounds__(kWarp) integrate_kernel(PairBatch<float> batch) {
  constexpr Quadrature kRule = coarse_quadrature();
  static_assert(kRule.nodes == kWarp);
  const View view(batch, blockIdx.x);
  const float *diagonal = view.memory.diagonal, *off_diagonal = view.memory.off_diagonal;
  const int size = view.a.rank;
  double trace = 0;
  for (int k = lane(); k < size; k += kWarp) trace += diagonal[k];
  trace = warp_reduce(trace);

  double* const values = block_shared<WarpSlots<double>>().at;
  const double node = kRule.node(lane()), x = 1 / (node * node * trace);
  tridiagonal_log_determinants<1>(diagonal, off_diagonal, size, &x, values + lane());
  __syncwarp();
  if (lane() != 0) return;
  const ProductFacts facts{view.a.steps, sqrt(trace), view.a.magnification * view.b.magnification};
  const Cosine cosine{facts.norm * kRule.integrate(values),
                      squared_route_error(facts, diagonal, off_diagonal, size, values)};
  batch.distances[blockIdx.x] = trace > 1e-12 ? settled(cosine) : kUnsettled;
}

}  // namespace

bool SquaredRoute::suits(const Gpu& gpu, const Factored<float>& a, const Factored<float>& b) {
  if (a.keeps_axes || !a.gram.data || !b.gram.data || a.rank > b.rank) return false;
  return ReductionPlan::least_bytes(size_class(a, b)) <= gpu.shared_bytes();
}

Index SquaredRoute::scratch_bytes(const Factored<float>& a, const Factored<float>& b, int times) {
  return layout_bytes<Layout>(a, b, times);
}

int SquaredRoute::size_class(const Factored<float>& a, const Factored<float>&) {
  return ReductionPlan::launch_size(a.rank);
}

void SquaredRoute::launch(Gpu& gpu, const PairBatch<float>& batch, int size) {
  const ReductionPlan plan(size, gpu.shared_bytes());
  gpu.launch(middle_kernel, {batch.count}, batch);
  gpu.launch(square_kernel, {batch.count}, batch);
  const auto reduce = plan.threads == 64    ? reduce_kernel<3, 64>
                      : plan.threads == 128 ? reduce_kernel<5, 128>
                      : plan.threads == 256 ? reduce_kernel<7, 256>
                                            : reduce_kernel<10, 512>;
  gpu.launch(reduce, {batch.count, 1, plan.threads, plan.bytes()}, batch, plan);
  gpu.launch(integrate_kernel, {batch.count, 1, kWarp}, batch);
}

}  // namespace protcurve::cuda
