// A block forms one pair's X X' on tiles and reduces it to a band, whose determinants give the cosine. Where
// a mirror image could change that, by twice the smallest singular value, the pair goes on to the direct
// route.
//
// Blocks stay, and take pairs from a counter, so that their scratch memory stays in the cache.
#include <algorithm>

#include "cuda/band_integral.cuh"
#include "cuda/routes.cuh"

namespace protcurve::cuda {
namespace {

// Of 128 registers to a thread.
constexpr int kWarpsPerMultiprocessor = 16;

// The most tiles along X X' in each class, and its blocks' warps. Rounding depends on the warps alone.
struct SizeClass {
  int size, warps;
};
constexpr SizeClass kClasses[] = {{4, 1},  {6, 2},  {8, 2},  {10, 4},      {14, 4},
                                  {20, 8}, {32, 8}, {64, 8}, {1 << 30, 8}, {0, 8}};
// The last is for the pairs whose panel does not fit in shared memory.
constexpr int kBeyondShared = std::size(kClasses) - 1;

// The sizes of a pair's matrices, in tiles.
struct PairShape {
  bool through_gram;
  int steps, rank, other_rank, size;
  // The most tiles in a row of K.
  int band;

  PROTCURVE_HOST_DEVICE PairShape(const TiledCurve& a, const TiledCurve& b, int times)
      : through_gram(goes_through_gram(a, b)),
        steps(a.factor.columns),
        rank(a.factor.rows),
        other_rank(b.factor.rows),
        size(rank < other_rank ? rank : other_rank) {
    // Each row of a sampler reaches the step at its own time, so it ends within its width of that step.
    const Index reached = Index(kTileSide) * a.weights.columns * b.steps / times + 2 * b.sampler.width;
    const Index most = reached / kTileSide + 2;
    band = most < b.factor.columns ? most : b.factor.columns;
  }

  // The stages write to the two areas in turn: K, two products, X X', and the reduction's work.
  Index area(int n) const {
    const Index columns = through_gram ? steps : other_rank;
    return n ? steps * columns : std::max({Index(steps) * band, rank * columns, Index(3 * size)});
  }
};

struct Launch {
  const TiledCurve* curves;
  int times;
  const Pair* pairs;
  int count, *taken;
  // A row for each block, with its second area from `second` on.
  TileMatrix<SplitTile> scratch;
  int second, size;
  // A row for each pair.
  Rows<BandColumn> bands;
};

template <int Warps>
struct BlockMemory {
  ReductionMemory<Warps> reduction;
  int task;
};

// X X' is x y', with the scales of `curve` on both sides, times `scale`.
struct Square {
  TileMatrix<SplitTile> x, y;
  const TiledCurve* curve;
  float scale;
};

// Leaves y in the place of the overlap. Ends in a barrier.
template <int Warps>
__device__ __forceinline__ Square factor_square(const TiledOverlap<Warps>& overlap, const PairShape& shape,
                                                Stored<SplitTile>* second) {
  const TiledCurve &a = overlap.a, &b = overlap.b;
  const TileMatrix<SplitTile> middle{second, shape.through_gram ? shape.steps : shape.other_rank,
                                     shape.steps};
  overlap.build();
  __syncthreads();
  shape.through_gram ? overlap.surround_gram(middle) : overlap.times_factor(middle);
  __syncthreads();

  // Either Fa' (K Gb K'), of which a triangular Fa needs one triangle, or X with its shorter side down.
  const bool turns = b.rank < a.rank, is_half = shape.through_gram && a.in_order;
  const TileMatrix<SplitTile> left = turns ? middle : a.factor, right = turns ? a.factor : middle;
  const TileMatrix<SplitTile> y{overlap.tiles.data, left.rows, right.rows};
  const float* const scales = shape.through_gram ? nullptr : (turns ? a : b).scales;
  multiply_in_block<Warps>(
      left, right, a.in_order && !turns,
      [&](int j) { return Span{0, is_half ? min(j + 2, left.rows) : left.rows}; },
      [&](int i, int j, const SumTile& sums) {
        y[i][j].store(rounded(sums, (scales ? scales[j] : 1) / kTileUnit));
      });
  __syncthreads();
  return shape.through_gram ? Square{a.factor, y, &a, b.gram_scale()} : Square{y, y, turns ? &b : &a, 1};
}

// A panel that does not fit in shared memory lies at the end of the block's scratch memory.
template <int Warps, bool PanelIsShared>
__global__ void __launch_bounds__(kWarp* Warps, kWarpsPerMultiprocessor / Warps) bands_kernel(Launch launch) {
  BlockMemory<Warps>& shared = *reinterpret_cast<BlockMemory<Warps>*>(dynamic_shared());
  Stored<SplitTile>*const first = launch.scratch[blockIdx.x], *const second = first + launch.second;
  float* const panel = PanelIsShared
                           ? reinterpret_cast<float*>(&shared + 1)
                           : reinterpret_cast<float*>(first + launch.scratch.columns - launch.size - 1);
  while (true) {
    if (threadIdx.x == 0) shared.task = atomicAdd(launch.taken, 1);
    __syncthreads();
    const int task = shared.task;
    if (task >= launch.count) return;
    const Pair pair = launch.pairs[task];
    const TiledCurve &a = launch.curves[pair.first], &b = launch.curves[pair.second];
    const PairShape shape(a, b, launch.times);
    const Square square = factor_square<Warps>({a, b, {first, shape.steps, shape.band}}, shape, second);
    const float* const scales = square.curve->scales;
    BandReduction<Warps> reduction{shape.size,
                                   reinterpret_cast<Stored<SumTile>*>(second),
                                   first,
                                   {panel, panel_stride(launch.size)},
                                   shared.reduction,
                                   launch.bands[task]};
    multiply_in_block<Warps>(
        square.x, square.y, shape.through_gram && a.in_order, [&](int j) { return Span{j, shape.size}; },
        [&](int i, int j, const SumTile& sums) {
          if (j <= i) reduction.put(i, j, scaled(sums, square.scale * scales[i] * scales[j]));
        });
    reduction.reduce();
  }
}

__global__ void __launch_bounds__(kWarp) cosines_kernel(Launch launch, Cosine* cosines) {
  const Pair pair = launch.pairs[blockIdx.x];
  const TiledCurve &a = launch.curves[pair.first], &b = launch.curves[pair.second];
  const Cosine cosine = integrate_band(launch.bands[blockIdx.x], a, b);
  if (lane() == 0) cosines[blockIdx.x] = cosine;
}

struct Kernel {
  void (*run)(Launch);
  Index shared_bytes;
};

template <int Warps>
Kernel kernel_for(int size) {
  return {bands_kernel<Warps, true>,
          Index(sizeof(BlockMemory<Warps>) + sizeof(float) * kTileSide * panel_stride(size))};
}

}  // namespace

int BandRoute::size_class(Pair pair) const {
  const int size = std::min(set.curves[pair.first].factor.rows, set.curves[pair.second].factor.rows);
  int number = 0;
  while (kClasses[number].size < size) ++number;
  const bool fits = kClasses[number].warps < 8 || kernel_for<8>(size).shared_bytes <= gpu.shared_bytes();
  return fits ? number : kBeyondShared;
}

bool BandRoute::add(Pair pair, Batch& batch) const {
  // In products of tiles. Ctrl-C waits for a launch, which this keeps to about a second.
  constexpr Index kMostWork = Index{1} << 31;
  const PairShape shape(set.curves[pair.first], set.curves[pair.second], set.times);
  batch.pairs.push_back(pair);
  batch.size = std::max(batch.size, shape.size);
  for (int n = 0; n < 2; ++n) batch.areas[n] = std::max(batch.areas[n], shape.area(n));
  batch.work += 2 * shape.area(1) * (shape.size + shape.band);
  const Index count = batch.pairs.size(), band_bytes = kTileSide * batch.size * sizeof(BandColumn);
  return count == kMostPairsPerLaunch || batch.work > kMostWork ||
         4 * count * band_bytes > gpu.scratch_bytes();
}

Array<Cosine> BandRoute::launch(const Batch& batch, int size_class) const {
  const int warps = kClasses[size_class].warps, size = batch.size;
  Kernel kernel = warps == 1   ? kernel_for<1>(size)
                  : warps == 2 ? kernel_for<2>(size)
                  : warps == 4 ? kernel_for<4>(size)
                               : kernel_for<8>(size);
  Index tiles = batch.areas[0] + batch.areas[1];
  if (size_class == kBeyondShared) {
    kernel = {bands_kernel<8, false>, sizeof(BlockMemory<8>)};
    tiles += size + 1;
  }
  const Index count = batch.pairs.size(), room = gpu.scratch_bytes() * 3 / 4 / sizeof(Stored<SplitTile>);
  const Index resident = Index(gpu.multiprocessors()) * kWarpsPerMultiprocessor / warps;
  const Index blocks = std::min({count, resident, std::max<Index>(room / tiles, 1)});

  const Array<Pair> pairs = gpu.upload(batch.pairs);
  const Array<int> taken = gpu.zeros<int>(1);
  const Array<Stored<SplitTile>> scratch = gpu.array<Stored<SplitTile>>(blocks * tiles);
  const Array<BandColumn> bands = gpu.zeros<BandColumn>(count * kTileSide * size);
  const Array<Cosine> cosines = gpu.array<Cosine>(count);
  const Launch launch{set.on_device.data(), set.times,    pairs.data(),
                      int(count),           taken.data(), {scratch.data(), int(blocks), int(tiles)},
                      int(batch.areas[0]),  size,         {bands.data(), kTileSide * size}};
  gpu.launch(kernel.run, {blocks, 1, kWarp * warps, kernel.shared_bytes}, launch);
  gpu.launch(cosines_kernel, {count, 1, kWarp}, launch, cosines.data());
  return cosines;
}

}  // namespace protcurve::cuda
