// One product gives the scores of a panel: the steps of some curves, end to end, against those of others.
// Then a warp runs the recurrence over each pair's part of it. Scores are integers, whose sums are exact.
#include <algorithm>
#include <utility>

#include "cuda/pairs.h"
#include "cuda/polygons.cuh"
#include "cuda/product.cuh"

namespace protcurve {
namespace cuda {
namespace {

template <class T>
struct Scoring {
  using Score = int;
  using Sums = Tile<float, 2>;
  static constexpr float kUnit = kElasticUnit;
  static __device__ Score score(float sum) { return __float2int_rn(sum * kUnit); }
};
template <>
struct Scoring<double> {
  using Score = long long;
  using Sums = Tile<double>;
  static constexpr double kUnit = 0x1p60;
  static __device__ Score score(double sum) { return __double2ll_rn(sum * kUnit); }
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

PROTCURVE_HOST_DEVICE int steps_in(const Index* starts, Range curves) {
  return starts[curves.end] - starts[curves.begin];
}

template <class T>
struct Sweep {
  const Panel* panels;
  const Index* starts;
  Rows<T> steps;
  typename Scoring<T>::Score* scores;
  double* distances;
  // Mark the distances that float32 cannot vouch for as kUnsettled.
  bool checks;
};

template <class T>
__global__ void __launch_bounds__(kProductThreads, 2) scores_kernel(Sweep<T> sweep) {
  using Sums = typename Scoring<T>::Sums;
  const Panel panel = sweep.panels[blockIdx.x];
  const int width = sweep.steps.stride, columns = steps_in(sweep.starts, panel.columns);
  const Rows<T> down{sweep.steps[sweep.starts[panel.rows.begin]], width};
  const Rows<T> across{sweep.steps[sweep.starts[panel.columns.begin]], width};
  const Rows<typename Scoring<T>::Score> scores{sweep.scores + panel.first_score, columns};
  for_each_tile<Sums>(steps_in(sweep.starts, panel.rows), columns, [&](Sums& tile) {
    if (panel.is_triangle() && tile.place.left < tile.place.top) return;
    tile.add(rows_of(down), rows_of(across), 0, width);
    emit(tile, [&](int i, int j, T sum) { scores[i][j] = Scoring<T>::score(sum); });
  });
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

template <class T>
__global__ void __launch_bounds__(kWarp) recurrence_kernel(Sweep<T> sweep) {
  using Score = typename Scoring<T>::Score;
  const Panel panel = sweep.panels[blockIdx.x];
  const int breadth = panel.columns.end - panel.columns.begin;
  const Rows<Score> scores{sweep.scores + panel.first_score, steps_in(sweep.starts, panel.columns)};
  for (Index n = blockIdx.y; n < panel.pairs(); n += gridDim.y) {
    const Index a = panel.rows.begin + n / breadth, b = panel.columns.begin + n % breadth;
    if (panel.is_triangle() && a >= b) continue;
    const int rows = steps_in(sweep.starts, {a, a + 1}), columns = steps_in(sweep.starts, {b, b + 1});
    Score* const corner = scores[steps_in(sweep.starts, {panel.rows.begin, a})] +
                          steps_in(sweep.starts, {panel.columns.begin, b});
    const double value =
        best_score<Score>({corner, scores.stride}, rows, columns) / double(Scoring<T>::kUnit);
    const bool is_enough =
        !sweep.checks || ElasticScore{value, min(rows, columns), sweep.steps.stride}.is_enough();
    if (lane() == 0) sweep.distances[panel.first_distance + n] = is_enough ? chord(value) : kUnsettled;
  }
}

// Calls take(some of the panels, their distances on the GPU) until all are done.
template <class T, class Take>
void sweep_panels(Gpu& gpu, const Polygons<T>& polygons, std::vector<Panel> panels, bool checks, Take take) {
  using Score = typename Scoring<T>::Score;
  const Index* starts = polygons.starts.data();
  const auto cells = [&](const Panel& panel) {
    return Index(steps_in(starts, panel.rows)) * steps_in(starts, panel.columns);
  };
  const auto bytes = [&](Index n) { return cells(panels[n]) * sizeof(Score) + 8 * panels[n].pairs(); };
  Array<Score> scores;
  for (const Range wave : gpu.waves(panels.size(), bytes)) {
    Index score_count = 0, distance_count = 0, tiles = 0;
    for (Index n = wave.begin; n < wave.end; ++n) {
      Panel& panel = panels[n];
      panel.first_score = std::exchange(score_count, score_count + cells(panel));
      panel.first_distance = std::exchange(distance_count, distance_count + panel.pairs());
      tiles += tile_count<typename Scoring<T>::Sums>(steps_in(starts, panel.rows),
                                                     steps_in(starts, panel.columns));
    }
    gpu.grow(scores, score_count);
    const Array<Panel> some = gpu.upload(&panels[wave.begin], wave.end - wave.begin);
    const Array<double> distances = gpu.zeros<double>(distance_count);
    const Sweep<T> sweep{
        some.data(), polygons.device_starts.data(), polygons.rows(), scores.data(), distances.data(), checks};
    gpu.launch(scores_kernel<T>, {some.size, ceil_div(tiles, some.size)}, sweep);
    gpu.launch(recurrence_kernel<T>, {some.size, ceil_div(distance_count, some.size), kWarp}, sweep);
    take(&panels[wave.begin], some.size, distances);
  }
}

// Each pair is a panel of its own. Its two curves must have different places.
template <class T>
void sweep_pairs(Gpu& gpu, const Polygons<T>& polygons, const std::vector<Pair>& pairs,
                 const Report& report) {
  std::vector<Panel> panels;
  for (const auto [a, b] : pairs) panels.push_back({{a, a + 1}, {b, b + 1}});
  Index n = 0;
  sweep_panels(gpu, polygons, std::move(panels), std::is_same_v<T, float>,
               [&](const Panel*, Index, const Array<double>& distances) {
                 for (const double distance : gpu.download(distances)) report(n++, distance);
               });
}

ExactRoute exact_route(Gpu& gpu) {
  return [&gpu](const Curves& curves, const std::vector<Pair>& pairs, const Report& report) {
    sweep_pairs(gpu, make_polygons<double>(gpu, curves), pairs, report);
  };
}

// Consecutive curves with up to `steps` steps in all.
std::vector<Range> runs_of(const std::vector<Index>& starts, Range curves, Index steps) {
  std::vector<Range> runs;
  for (Index i = curves.begin; i < curves.end; ++i) {
    if (runs.empty() || starts[i + 1] - starts[runs.back().begin] > steps) runs.push_back({i, i});
    ++runs.back().end;
  }
  return runs;
}

// Returns the curves' identities.
std::vector<Identity> sweep_block(Gpu& gpu, PairJob& job, Polygons<float> polygons, bool checks) {
  const Index side = std::min<Index>(std::sqrt(gpu.scratch_bytes() / 12.0), 1 << 14),
              first = job.first_column;
  const std::vector<Range> column_runs = runs_of(polygons.starts, {first, first + job.columns}, side);
  std::vector<Panel> panels;
  for (const Range down : runs_of(polygons.starts, {0, job.rows}, side)) {
    for (const Range across : column_runs) {
      if (across.begin >= down.begin) panels.push_back({down, across});
    }
  }
  sweep_panels(gpu, polygons, std::move(panels), checks,
               [&](const Panel* done, Index count, const Array<double>& distances) {
                 for (const Panel* panel = done; panel != done + count; ++panel) {
                   job.record(distances.data() + panel->first_distance, panel->rows,
                              {panel->columns.begin - first, panel->columns.end - first});
                 }
               });
  return polygons.identities;
}

}  // namespace
}  // namespace cuda

using namespace cuda;

void elastic_distances(Engine& engine, const PairBlock& block) {
  if (block.rows.empty() || block.columns.empty()) return;
  Gpu gpu(engine);
  PairJob job(gpu, block);
  const std::vector<Identity> identities = sweep_block(gpu, job, make_polygons<float>(gpu, job.curves), true);
  job.finish(identities, exact_route(gpu));
}

void elastic_estimates(Engine& engine, const PairBlock& block, Directions directions) {
  if (block.rows.empty() || block.columns.empty()) return;
  Gpu gpu(engine);
  PairJob job(gpu, block);
  Polygons<float> projected = project_polygons(gpu, make_polygons<float>(gpu, job.curves), directions);
  sweep_block(gpu, job, std::move(projected), false);
}

void elastic_distances(Engine& engine, const Curves& rows, const Curves& columns,
                       const std::vector<IndexPair>& listed, double* distances) {
  if (listed.empty()) return;
  Gpu gpu(engine);
  Curves curves = rows;
  curves.insert(curves.end(), columns.begin(), columns.end());
  std::vector<Pair> pairs, unsettled;
  for (const auto& [row, column] : listed) pairs.push_back({int(row), int(rows.size() + column)});

  std::vector<Index> numbers;
  Polygons<float> polygons = make_polygons<float>(gpu, curves);
  sweep_pairs(gpu, polygons, pairs, [&](Index n, double distance) {
    distances[n] = distance;
    if (distance == kUnsettled) unsettled.push_back(pairs[n]), numbers.push_back(n);
  });
  polygons.steps = {};
  refine(curves, polygons.identities, unsettled, exact_route(gpu),
         [&](Index n, double distance) { distances[numbers[n]] = distance; });
  engine.done += listed.size();
}

Match elastic_match(Engine&, const Curve&, const Curve&) {
  throw std::invalid_argument("a single match runs on the CPU's engine");
}

}  // namespace protcurve
