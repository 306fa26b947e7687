// One product gives the scores of a panel: the steps of some curves, end to end, against those of others.
// Then a warp runs the recurrence over each pair's part of it. Scores are integers, whose sums are exact.
//
// Steps are in plain float16, at 22 bits, or in float64. A pair goes on to the next while its error may be
// too large.
#include <algorithm>
#include <utility>

#include "core/tasks.h"
#include "core/tile_error.h"
#include "cuda/pairs.h"
#include "cuda/polygons.cuh"
#include "cuda/product.cuh"

namespace protcurve {
namespace cuda {
namespace {

// Below this the recurrence outlasts the product, so float16 would gain little, and it errs more.
constexpr Index kNarrowestInFloat16 = 128;

template <class Kind>
struct Scoring {
  using Score = int;
  static constexpr double kUnit = kElasticUnit;
  // Scores are formed in whole squares of this side.
  static constexpr int kGrain = kTileSide, kThreads = kTileProductThreads;
  static Index shares(Index rows, Index columns) {
    return tile_product_shares(rows / kGrain, columns / kGrain);
  }
};
template <>
struct Scoring<double> {
  using Score = long long;
  static constexpr double kUnit = 0x1p60;
  static constexpr int kGrain = 1, kThreads = kProductThreads;
  static Index shares(Index rows, Index columns) { return tile_count<Tile<double>>(rows, columns); }
};

struct Panel {
  // Curves of the stack. Where the two ranges are the same, only pairs with row < column are wanted.
  Range rows, columns;
  // Where its scores start, and its distances, which are (rows, columns).
  Index first_score = 0, first_distance = 0;

  PROTCURVE_HOST_DEVICE bool is_triangle() const { return rows.begin == columns.begin; }
  PROTCURVE_HOST_DEVICE Index pairs() const {
    return (rows.end - rows.begin) * (columns.end - columns.begin);
  }
};

// The rows of the stack that are scored for some curves.
struct Cover {
  Index first;
  int count;
};

template <class Kind>
PROTCURVE_HOST_DEVICE Cover cover_of(const Index* starts, Range curves) {
  constexpr int kGrain = Scoring<Kind>::kGrain;
  const Index first = starts[curves.begin] / kGrain * kGrain;
  return {first, int(round_up(starts[curves.end], kGrain) - first)};
}

template <class Kind>
struct Sweep {
  const Panel* panels;
  const Index* starts;
  Stack<Kind> steps;
  int width;
  // Only for float16, and null for estimates, which always count as enough.
  const float* variances;
  typename Scoring<Kind>::Score* scores;
  double* distances;

  __device__ bool is_enough(double value, Index a, Index b) const {
    const Index pairs = min(starts[a + 1] - starts[a], starts[b + 1] - starts[b]);
    if (std::is_same_v<Kind, SplitTile>) return score_in_22_bits(value, pairs, width).is_enough();
    return !variances || score_in_float16(value, pairs, width, variances[a] + variances[b]).is_enough();
  }
};

// A panel's scores have a row for each step of its column curves, so a triangle's are the lower one.
template <class Kind>
__global__ void __launch_bounds__(Scoring<Kind>::kThreads, 2) scores_kernel(Sweep<Kind> sweep) {
  const Panel panel = sweep.panels[blockIdx.x];
  const Cover down = cover_of<Kind>(sweep.starts, panel.columns),
              across = cover_of<Kind>(sweep.starts, panel.rows);
  const Rows<typename Scoring<Kind>::Score> scores{sweep.scores + panel.first_score, across.count};
  if constexpr (std::is_same_v<Kind, double>) {
    const auto part = [&](Cover own) { return rows_of(Rows<double>{sweep.steps[own.first], sweep.width}); };
    multiply<Tile<double>>(
        part(down), part(across), down.count, across.count, sweep.width,
        [&](int i, int j, double sum) { scores[i][j] = __double2ll_rn(sum * Scoring<double>::kUnit); });
  } else {
    constexpr float kScale = kElasticUnit / kPolygonUnit / kPolygonUnit;
    struct alignas(8) Two {
      int first, second;
    };
    const auto part = [&](Cover own) {
      return TileMatrix<Kind>{sweep.steps[own.first / kTileSide], own.count / kTileSide, sweep.steps.columns};
    };
    multiply_tiles(part(down), part(across), panel.is_triangle() ? Part::kLower : Part::kWhole,
                   [&](int i, int j, const SumTile& sums) {
#pragma unroll
                     for (int n = 0; n < SumTile::kOwn; n += 2) {
                       int* const target =
                           scores[kTileSide * i + sums.row(n)] + kTileSide * j + sums.column(n);
                       *reinterpret_cast<Two*>(target) = {__float2int_rn(kScale * sums.at[n]),
                                                          __float2int_rn(kScale * sums.at[n + 1])};
                     }
                   });
  }
}

// Goes down 32 columns at a time, and leaves the best scores of the last of them in its place, for the next.
// Padding scores 0, which changes nothing.
template <class Score>
__device__ Score best_score(Rows<Score> scores, int rows, int columns) {
  constexpr int kAhead = 8;
  Score best = 0;
  for (int left = 0; left < columns; left += kWarp) {
    const int j = left + lane();
    const bool reads_edge = lane() == 0 && left > 0, writes_edge = lane() == kWarp - 1 && j + 1 < columns;
    Score edge_above = best = 0;
    for (int top = 0; top < rows; top += kAhead) {
      Score own[kAhead], edges[kAhead];
#pragma unroll
      for (int r = 0; r < kAhead; ++r) {
        own[r] = top + r < rows && j < columns ? scores[top + r][j] : 0;
        edges[r] = top + r < rows && reads_edge ? scores[top + r][left - 1] : 0;
      }
#pragma unroll
      for (int r = 0; r < kAhead; ++r) {
        const Score neighbour = __shfl_up_sync(kAllLanes, best, 1);
        best = max(max(best, edges[r]), (lane() == 0 ? edge_above : neighbour) + own[r]);
        // A lane with none so far to its left gets its own value back.
        for (int gap = 1; gap < kWarp; gap *= 2) best = max(best, __shfl_up_sync(kAllLanes, best, gap));
        edge_above = edges[r];
        if (writes_edge && top + r < rows) scores[top + r][j] = best;
      }
    }
    __syncwarp();
  }
  return __shfl_sync(kAllLanes, best, kWarp - 1);
}

template <class Kind>
__global__ void __launch_bounds__(kWarp, 24) recurrence_kernel(Sweep<Kind> sweep) {
  using Score = typename Scoring<Kind>::Score;
  const Panel panel = sweep.panels[blockIdx.x];
  const Index* const starts = sweep.starts;
  const int breadth = panel.columns.end - panel.columns.begin;
  const Cover down = cover_of<Kind>(starts, panel.columns), across = cover_of<Kind>(starts, panel.rows);
  const Rows<Score> scores{sweep.scores + panel.first_score, across.count};
  for (Index n = blockIdx.y; n < panel.pairs(); n += gridDim.y) {
    const Index a = panel.rows.begin + n / breadth, b = panel.columns.begin + n % breadth;
    if (panel.is_triangle() && a >= b) continue;
    const Rows<Score> own{scores[starts[b] - down.first] + (starts[a] - across.first), scores.stride};
    const double value =
        best_score(own, starts[b + 1] - starts[b], starts[a + 1] - starts[a]) / Scoring<Kind>::kUnit;
    if (lane() == 0)
      sweep.distances[panel.first_distance + n] = sweep.is_enough(value, a, b) ? chord(value) : kUnsettled;
  }
}

// Calls take(some of the panels, their distances on the GPU) until all are done.
template <class Kind, class Take>
void sweep_panels(Gpu& gpu, const Polygons<Kind>& polygons, std::vector<Panel> panels, Take take) {
  using Score = typename Scoring<Kind>::Score;
  const auto side = [&](Range curves) -> Index {
    return cover_of<Kind>(polygons.starts.data(), curves).count;
  };
  const auto cells = [&](const Panel& panel) { return side(panel.rows) * side(panel.columns); };
  const auto bytes = [&](Index n) { return cells(panels[n]) * sizeof(Score) + 8 * panels[n].pairs(); };
  Array<Score> scores;
  for (const Range wave : gpu.waves(panels.size(), bytes)) {
    Index score_count = 0, distance_count = 0, shares = 0;
    for (Index n = wave.begin; n < wave.end; ++n) {
      Panel& panel = panels[n];
      panel.first_score = std::exchange(score_count, score_count + cells(panel));
      panel.first_distance = std::exchange(distance_count, distance_count + panel.pairs());
      shares += Scoring<Kind>::shares(side(panel.columns), side(panel.rows));
    }
    gpu.grow(scores, score_count);
    const Array<Panel> some = gpu.upload(&panels[wave.begin], wave.end - wave.begin);
    const Array<double> distances = gpu.zeros<double>(distance_count);
    const Sweep<Kind> sweep{some.data(),     polygons.device_starts.data(), polygons.steps,
                            polygons.width,  polygons.variances.data(),     scores.data(),
                            distances.data()};
    gpu.launch(scores_kernel<Kind>, {some.size, ceil_div(shares, some.size), Scoring<Kind>::kThreads}, sweep);
    gpu.launch(recurrence_kernel<Kind>, {some.size, ceil_div(distance_count, some.size), kWarp}, sweep);
    take(&panels[wave.begin], some.size, distances);
  }
}

template <class Kind>
ExactRoute route_beyond(Gpu& gpu);

// Each pair is a panel of its own. Its two curves must have different places.
template <class Kind>
void settle_pairs(Gpu& gpu, const Curves& curves, const std::vector<Pair>& pairs, const Report& report) {
  Polygons<Kind> polygons = make_polygons<Kind>(gpu, curves);
  std::vector<Panel> panels;
  for (const auto [a, b] : pairs) panels.push_back({{a, a + 1}, {b, b + 1}});
  std::vector<Pair> unsettled;
  std::vector<Index> numbers;
  Index n = 0;
  sweep_panels(gpu, polygons, std::move(panels), [&](const Panel*, Index, const Array<double>& distances) {
    for (const double distance : gpu.download(distances)) {
      distance == kUnsettled ? (unsettled.push_back(pairs[n]), numbers.push_back(n)) : report(n, distance);
      ++n;
    }
  });
  polygons.memory = {};
  if constexpr (!std::is_same_v<Kind, double>) {
    refine(curves, polygons.identities, unsettled, route_beyond<Kind>(gpu),
           [&](Index left, double distance) { report(numbers[left], distance); });
  }
}

// Where the pairs go that `Kind` leaves unsettled.
template <class Kind>
ExactRoute route_beyond(Gpu& gpu) {
  return [&gpu](const Curves& curves, const std::vector<Pair>& pairs, const Report& report) {
    constexpr bool kFromHalf = std::is_same_v<Kind, HalfTile>;
    (kFromHalf ? slow_pairs.second : slow_pairs.exact) += pairs.size();
    settle_pairs<std::conditional_t<kFromHalf, SplitTile, double>>(gpu, curves, pairs, report);
  };
}

// Consecutive curves with up to `steps` steps in all.
std::vector<Range> runs_of(const std::vector<Index>& starts, Range curves, Index steps) {
  return runs_within(curves, steps, [&](Index i) { return starts[i + 1] - starts[i]; });
}

template <class Kind>
void sweep_block(Gpu& gpu, PairJob& job, Polygons<Kind> polygons) {
  const Index side = std::min<Index>(std::sqrt(gpu.scratch_bytes() / 12.0), 1 << 14),
              first = job.first_column;
  const std::vector<Range> column_runs = runs_of(polygons.starts, {first, first + job.columns}, side);
  std::vector<Panel> panels;
  for (const Range down : runs_of(polygons.starts, {0, job.rows}, side)) {
    for (const Range across : column_runs) {
      if (across.begin >= down.begin) panels.push_back({down, across});
    }
  }
  sweep_panels(gpu, polygons, std::move(panels),
               [&](const Panel* done, Index count, const Array<double>& distances) {
                 for (const Panel* panel = done; panel != done + count; ++panel) {
                   job.record(distances.data() + panel->first_distance, panel->rows,
                              {panel->columns.begin - first, panel->columns.end - first});
                 }
               });
  polygons.memory = {};
  job.finish(polygons.identities, route_beyond<Kind>(gpu));
}

}  // namespace
}  // namespace cuda

using namespace cuda;

void elastic_distances(Engine& engine, const PairBlock& block) {
  if (block.rows.empty() || block.columns.empty()) return;
  Gpu gpu(engine);
  PairJob job(gpu, block);
  if (job.curves[0].width < kNarrowestInFloat16)
    return sweep_block(gpu, job, make_polygons<SplitTile>(gpu, job.curves));
  sweep_block(gpu, job, make_polygons<HalfTile>(gpu, job.curves));
}

void elastic_estimates(Engine& engine, const PairBlock& block, Directions directions) {
  if (block.rows.empty() || block.columns.empty()) return;
  Gpu gpu(engine);
  PairJob job(gpu, block);
  sweep_block(gpu, job, project_polygons(gpu, job.curves, directions));
}

void elastic_distances(Engine& engine, const Curves& rows, const Curves& columns,
                       const std::vector<IndexPair>& listed, double* distances) {
  if (listed.empty()) return;
  Gpu gpu(engine);
  Curves curves = rows;
  curves.insert(curves.end(), columns.begin(), columns.end());
  std::vector<Pair> pairs;
  for (const auto& [row, column] : listed) pairs.push_back({int(row), int(rows.size() + column)});
  const auto settle =
      curves[0].width < kNarrowestInFloat16 ? settle_pairs<SplitTile> : settle_pairs<HalfTile>;
  settle(gpu, curves, pairs, [&](Index n, double distance) { distances[n] = distance; });
  engine.done += listed.size();
}

}  // namespace protcurve
