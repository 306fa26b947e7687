#include "core/rotation_error.h"
#include "cuda/bidiagonal.cuh"
#include "cuda/overlap.cuh"
#include "cuda/product.cuh"
#include "cuda/routes.cuh"

namespace protcurve::cuda {
namespace {

template <class T>
struct Layout {
  Overlap<T> overlap;
  // K Fb, with its rows in the order of a's factor.
  Rows<T> half;
  Rows<T> product;
  T *chain, *scratch;

  PROTCURVE_HOST_DEVICE Layout(Carver& carver, const Factored<T>& a, const Factored<T>& b, int times)
      : overlap(carver, a, b, times) {
    half = take_rows<T>(carver, a.steps, b.rank);
    product = take_rows<T>(carver, a.rank, b.rank);
    chain = carver.take<T>(chain_size(a.rank, b.rank));
    scratch = carver.take<T>(2 * (a.rank + b.rank));
  }
};

template <class T>
struct PairBatch {
  const Factored<T>* curves;
  int times;
  const Pair* pairs;
  const Index* offsets;
  char* scratch;
  Cosine* cosines;
};

// The block's two curves, and its scratch memory.
template <class T>
struct PairView {
  const Factored<T> a, b;
  Carver carver;
  Layout<T> memory;

  __device__ explicit PairView(const PairBatch<T>& batch)
      : a(batch.curves[batch.pairs[blockIdx.x].first]),
        b(batch.curves[batch.pairs[blockIdx.x].second]),
        carver(batch.scratch + batch.offsets[blockIdx.x]),
        memory(carver, a, b, batch.times) {}
};

template <class T>
__global__ void __launch_bounds__(kProductThreads) product_kernel(PairBatch<T> batch) {
  using Sums = std::conditional_t<std::is_same_v<T, float>, LongTile, Tile<double>>;
  const PairView<T> view(batch);
  const Factored<T>&a = view.a, &b = view.b;
  const Layout<T>& memory = view.memory;
  memory.overlap.build(a, b);
  for_each_entry(a.steps, b.rank, [&](int i, int c) {
    memory.half[a.places[i]][c] = memory.overlap.times(i, [&](int j) { return b.factor[b.places[j]][c]; });
  });
  __syncthreads();
  for_each_tile<Sums>(a.rank, b.rank, [&](Sums& tile) {
    tile.add(columns_of(a.factor), columns_of(memory.half), 0, a.row_end(tile.place.top + Sums::kSide));
    emit(tile, [&](int row, int column, double sum) { memory.product[row][column] = sum; });
  });
}

template <class T>
__global__ void __launch_bounds__(512) cosine_kernel(PairBatch<T> batch) {
  constexpr bool kExact = std::is_same_v<T, double>;
  constexpr Quadrature kRule = kExact ? fine_quadrature() : coarse_quadrature();
  const PairView<T> view(batch);
  const Factored<T>&a = view.a, &b = view.b;
  T* const chain = view.memory.chain;
  const bool mirrors = bidiagonalize(view.memory.product, a.rank, b.rank, chain, view.memory.scratch);
  __syncthreads();

  const int size = chain_size(a.rank, b.rank);
  double squares = 0;
  for (int k = threadIdx.x; k < size; k += blockDim.x) squares += double(chain[k]) * chain[k];
  squares = block_reduce(squares) + 1e-60;
  double* const values = block_shared<double[kRule.nodes]>();
  for (int k = threadIdx.x; k < kRule.nodes; k += blockDim.x) {
    const double node = kRule.node(k), x = 1 / (node * node * squares);
    bidiagonal_log_determinants<1>(chain, size, &x, values + k);
  }
  __syncthreads();
  if (threadIdx.x != 0) return;

  const ProductFacts facts{a.steps, sqrt(squares), a.magnification * b.magnification};
  double cosine = squares > 2e-60 ? facts.norm * kRule.integrate(values) : 0;
  if (may_mirror(a, b) && mirrors) {
    cosine -= 2 * smallest_singular_value(chain, size, kExact ? 1e-15 : 1e-7);
  }
  batch.cosines[blockIdx.x] = {cosine, kExact ? 0 : direct_route_error(facts)};
}

}  // namespace

// The threads of the block that reduces X.
template <class T>
int DirectRoute<T>::size_class(Pair pair) const {
  const Index entries = Index(set.curves[pair.first].rank) * set.curves[pair.second].rank;
  return entries <= 32 * 32 ? kWarp : entries <= 128 * 128 ? 128 : 512;
}

template <class T>
bool DirectRoute<T>::add(Pair pair, Batch& batch) const {
  Carver counter;
  [[maybe_unused]] const Layout<T> layout(counter, set.curves[pair.first], set.curves[pair.second], times);
  batch.pairs.push_back(pair);
  batch.offsets.push_back(batch.offsets.back() + counter.used());
  // The next pair is about as large.
  return batch.offsets.back() + counter.used() > gpu.scratch_bytes() ||
         Index(batch.pairs.size()) == kMostPairsPerLaunch;
}

template <class T>
Array<Cosine> DirectRoute<T>::launch(const Batch& batch, int threads) const {
  const Array<Pair> pairs = gpu.upload(batch.pairs);
  const Array<Index> offsets = gpu.upload(batch.offsets);
  const Array<char> scratch = gpu.array<char>(batch.offsets.back());
  const Array<Cosine> cosines = gpu.array<Cosine>(pairs.size);
  const PairBatch<T> arguments{set.on_device.data(), times,          pairs.data(),
                               offsets.data(),       scratch.data(), cosines.data()};
  gpu.launch(product_kernel<T>, {pairs.size}, arguments);
  gpu.launch(cosine_kernel<T>, {pairs.size, 1, threads}, arguments);
  return cosines;
}

template struct DirectRoute<float>;
template struct DirectRoute<double>;

}  // namespace protcurve::cuda
