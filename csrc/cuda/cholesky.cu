// One block finds a panel's pivots, each against the others of that panel only. Then many blocks take the
// panel out of the matrix, in one product.
#include <algorithm>

#include "core/preparation.h"
#include "core/tasks.h"
#include "cuda/cholesky.cuh"
#include "cuda/product.cuh"

namespace protcurve::cuda {
namespace {

constexpr int kPanel = 32, kPanelThreads = 256, kUnfinished = -2;

// In order, each step must keep this share of its squared norm. Steps that are nearer to dependent need the
// falling scales of pivoting, or products lose their small singular values. Few steps lose little time by it.
__device__ double least_share(int size) { return 1e-3 + 0.5 / size; }

using Sums = Tile<double>;

__global__ void __launch_bounds__(kProductThreads) gram_kernel(const Cholesky* problems) {
  const Cholesky own = problems[blockIdx.x];
  multiply_symmetric<Sums>(rows_of(own.steps), rows_of(own.steps), own.size, own.steps.stride,
                           [&](int i, int j, double sum) {
                             own.rest[i][j] = sum;
                             if (own.gram.data) own.gram[i][j] = sum;
                           });
}

__device__ void begin(const Cholesky& own, Pivots pivots) {
  double total = 0;
  for (int j = threadIdx.x; j < own.size; j += kPanelThreads) total += own.left[j] = own.rest[j][j];
  const double mean = block_reduce(total) / own.size;
  const double share = pivots == Pivots::kInOrder ? least_share(own.size) : 0;
  for (int j = threadIdx.x; j < own.size; j += kPanelThreads) {
    own.floors[j] = fmax(share * own.left[j], spanned_floor(own.left[j], mean));
    own.turns[j] = -1;
  }
}

// Returns the rank, -1 or kUnfinished.
__device__ int take_panel(const Cholesky& own, int first, Pivots pivots) {
  for (int rank = first; rank < own.size; ++rank) {
    if (rank == first + kPanel && rank < own.most) return kUnfinished;
    double best = 0;
    int where = own.size;
    for (int j = threadIdx.x; j < own.size; j += kPanelThreads) {
      if (own.left[j] > best && (pivots == Pivots::kLargest || j == rank)) best = own.left[j], where = j;
    }
    const double largest = block_reduce(best, Largest());
    if (!(largest > 0)) return pivots == Pivots::kLargest ? rank : -1;
    if (rank == own.most) return -1;
    const int pivot =
        pivots == Pivots::kInOrder ? rank : block_reduce(best == largest ? where : own.size, Smallest());
    const double root = sqrt(largest), inverse = 1 / root;

    for (int j = threadIdx.x; j < own.size; j += kPanelThreads) {
      double entry = 0, left = 0;
      if (j == pivot) {
        entry = root;
        own.turns[j] = rank;
      } else if (own.turns[j] < 0) {
        entry = own.rest[pivot][j];
#pragma unroll 8
        for (int k = first; k < rank; ++k) entry -= own.columns[k][pivot] * own.columns[k][j];
        entry *= inverse;
        left = own.left[j] - entry * entry;
      }
      own.columns[rank][j] = entry;
      own.left[j] = left > own.floors[j] ? left : 0;
    }
  }
  return own.size;
}

__global__ void __launch_bounds__(kPanelThreads)
    panel_kernel(const Cholesky* problems, int first, Pivots pivots, int* ranks) {
  const Cholesky own = problems[blockIdx.x];
  if (first == 0) {
    begin(own, pivots);
  } else if (ranks[blockIdx.x] != kUnfinished) {
    return;
  }
  const int rank = take_panel(own, first, pivots);
  if (threadIdx.x == 0) ranks[blockIdx.x] = rank;
}

__global__ void __launch_bounds__(kProductThreads)
    update_kernel(const Cholesky* problems, int first, Pivots pivots, const int* ranks) {
  if (ranks[blockIdx.x] != kUnfinished) return;
  const Cholesky own = problems[blockIdx.x];
  // In order, only the upper triangle past the panel is read again.
  const int start = pivots == Pivots::kInOrder ? first + kPanel : 0;
  const Rows<double> panel{own.columns[first] + start, own.size};
  for_each_tile<Sums>(own.size - start, own.size - start, [&](Sums& tile) {
    if (pivots == Pivots::kInOrder && tile.place.left < tile.place.top) return;
    tile.add(columns_of(panel), columns_of(panel), 0, kPanel);
    emit(tile, [&](int i, int j, double sum) { own.rest[start + i][start + j] -= sum; });
  });
}

}  // namespace

Cholesky::Cholesky(Carver& carver, int step_count, int most_pivots)
    : steps{}, size(step_count), most(most_pivots), gram{} {
  const int held = most ? size : 0;
  rest = take_rows<double>(carver, held, held);
  columns = take_rows<double>(carver, most, held);
  left = carver.take<double>(held), floors = carver.take<double>(held);
  turns = carver.take<int>(held);
}

std::vector<int> factorize(Gpu& gpu, const std::vector<Cholesky>& problems, Pivots pivots) {
  // With the most pivots first, each launch covers only the problems that can need it.
  const std::vector<Index> order = largest_first(problems.size(), [&](Index n) { return problems[n].most; });
  std::vector<int> result(problems.size(), -1);
  std::vector<Cholesky> sorted;
  Index tiles = 0;
  for (const Index n : order) {
    if (problems[n].most == 0) break;
    sorted.push_back(problems[n]);
    tiles = std::max(tiles, tile_count<Sums>(problems[n].size, problems[n].size));
  }
  if (sorted.empty()) return result;
  const Array<Cholesky> all = gpu.upload(sorted);
  const Array<int> ranks = gpu.array<int>(all.size);
  const auto shared_among = [&](Index items) {
    return Grid{items, std::min(tiles, std::max<Index>(7, 4096 / items))};
  };
  gpu.launch(gram_kernel, shared_among(all.size), all.data());
  for (Index first = 0, active = all.size; active > 0; first += kPanel) {
    gpu.launch(panel_kernel, {active, 1, kPanelThreads}, all.data(), int(first), pivots, ranks.data());
    while (active > 0 && sorted[active - 1].most <= first + kPanel) --active;
    if (active > 0)
      gpu.launch(update_kernel, shared_among(active), all.data(), int(first), pivots, ranks.data());
  }
  const std::vector<int> found = gpu.download(ranks);
  for (std::size_t n = 0; n < found.size(); ++n) result[order[n]] = found[n];
  return result;
}

}  // namespace protcurve::cuda
