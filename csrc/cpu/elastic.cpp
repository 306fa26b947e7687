// Cuts elastic distances into tasks for the sweep, and refines those that it cannot give well enough.
#include "core/elastic.h"

#include "core/tasks.h"
#include "cpu/elastic_match.h"
#include "cpu/elastic_sweep.h"
#include "cpu/lazy.h"

namespace protcurve {
namespace {

struct Worker {
  ElasticSweep<float> floats;
  ElasticSweep<Word> words;
  Matcher matcher;
  std::vector<SweepRow> rows;
  std::vector<const Polygon*> columns;

  // Calls take(row, column, distance) for the wanted pairs of `rows` and `columns`, and empties both.
  template <class Take>
  void run(Engine& engine, Take take) {
    // The places of the curves that do not suit words, and of those that do.
    std::vector<Index> down[2], across[2];
    const bool rounds = kHasIntegerProduct && engine.vnni;
    for (std::size_t i = 0; i < rows.size(); ++i) down[rounds && suits_words(*rows[i].polygon)].push_back(i);
    for (std::size_t j = 0; j < columns.size(); ++j) across[rounds && suits_words(*columns[j])].push_back(j);
    engine.done += run_part(words, down[1], across[1], take) + run_part(floats, down[1], across[0], take) +
                   run_part(floats, down[0], across[1], take) + run_part(floats, down[0], across[0], take);
    rows.clear();
    columns.clear();
  }

  // Returns the number of pairs.
  template <class Sweep, class Take>
  Index run_part(Sweep& sweep, const std::vector<Index>& down, const std::vector<Index>& across, Take& take) {
    std::vector<SweepRow> some_rows;
    std::vector<const Polygon*> some_columns;
    for (const Index i : down) {
      const auto first = std::lower_bound(across.begin(), across.end(), rows[i].first_column);
      if (first != across.end()) some_rows.push_back({rows[i].polygon, first - across.begin()});
    }
    if (some_rows.empty()) return 0;
    for (const Index j : across) some_columns.push_back(columns[j]);
    Index finished = 0;
    sweep.run(some_rows, some_columns, [&](Index row, Index column, const ElasticScore& score) {
      take(down[row], across[column], distance(*some_rows[row].polygon, *some_columns[column], score));
      ++finished;
    });
    return finished;
  }

  double distance(const Polygon& a, const Polygon& b, const ElasticScore& score) {
    if (score.is_enough()) return chord(score.value);
    return compare(a.curve(), b.curve()) == 0 ? 0 : matcher.distance(a, b, score.lowest());
  }
};

Index cached_columns(Index width) { return std::clamp<Index>((1 << 19) / width, 512, 2048); }

// As a column, a curve takes whole vectors.
Index padded_points(const Curve& curve) { return round_up(curve.points - 1, kLanes<float>); }

Index total_points(const Curves& curves) {
  Index points = 0;
  for (const Curve& curve : curves) points += padded_points(curve);
  return points;
}

// Consecutive curves with about `points` points in all.
std::vector<Range> runs_of(const Curves& curves, Index points) {
  return runs_within({0, Index(curves.size())}, points, [&](Index i) { return padded_points(curves[i]); });
}

}  // namespace

Footprint elastic_footprint(CurveSize size, Sampling) {
  const Index columns = std::max(size.points, cached_columns(size.width));
  // The CPU prepares two numbers for each step, but a GPU holds the steps themselves.
  return {Matrix<float>::bytes(size.points, size.width),
          2 * Matrix<float>::bytes(columns + 256, size.width) + Matcher::scratch_bytes(size)};
}

void elastic_distances(Engine& engine, const PairBlock& block) {
  if (block.rows.empty() || block.columns.empty()) return;
  // Larger tasks prepare their curves less often. Smaller ones give every thread several, but each must repay
  // starting a thread.
  const Index cells = std::max(total_points(block.rows) * total_points(block.columns) / (16 * engine.threads),
                               (1 << 26) / (block.rows[0].width + 64));
  const Index column_points = std::min<Index>(cached_columns(block.rows[0].width), std::sqrt(cells) + 1);
  const Index row_points =
      std::min<Index>(cells / std::min(column_points, total_points(block.columns)), 1 << 14);
  const std::vector<Range> row_runs = runs_of(block.rows, row_points);
  const std::vector<Range> column_runs = runs_of(block.columns, column_points);

  LazyCurves<Polygon> rows(block.rows), other_columns(block.columns);
  LazyCurves<Polygon>& columns = block.triangular ? rows : other_columns;
  std::vector<std::pair<Range, Range>> tasks;
  for (const Range down : row_runs) {
    for (Range across : column_runs) {
      if (block.triangular) across.begin = std::max(across.begin, down.begin + 1);
      if (across.begin < across.end) tasks.push_back({down, across});
    }
  }
  std::vector<Worker> workers(engine.threads);
  parallel_for(engine, tasks.size(), [&](Index task, int number) {
    Worker& worker = workers[number];
    const Range down = tasks[task].first, across = tasks[task].second;
    for (Index i = down.begin; i < down.end && block.wanted(i, across.end - 1); ++i) {
      worker.rows.push_back({&rows[i], block.triangular ? std::max<Index>(i + 1 - across.begin, 0) : 0});
    }
    for (Index j = across.begin; j < across.end; ++j) worker.columns.push_back(&columns[j]);
    worker.run(engine, [&](Index row, Index column, double distance) {
      block.output.at(down.begin + row, across.begin + column) = distance;
    });
  });
}

void elastic_distances(Engine& engine, const Curves& row_curves, const Curves& column_curves,
                       const std::vector<IndexPair>& pairs, double* distances) {
  constexpr Index kMostPerTask = 64;
  std::vector<Range> tasks;
  for (Index i = 0; i < Index(pairs.size()); ++i) {
    if (i == 0 || pairs[i][1] != pairs[i - 1][1] || i - tasks.back().begin == kMostPerTask)
      tasks.push_back({i, i});
    ++tasks.back().end;
  }
  LazyCurves<Polygon> rows(row_curves), columns(column_curves);
  std::vector<Worker> workers(engine.threads);
  parallel_for(engine, tasks.size(), [&](Index task, int number) {
    Worker& worker = workers[number];
    const Range listed = tasks[task];
    for (Index i = listed.begin; i < listed.end; ++i) worker.rows.push_back({&rows[pairs[i][0]], 0});
    worker.columns.push_back(&columns[pairs[listed.begin][1]]);
    worker.run(engine, [&](Index row, Index, double distance) { distances[listed.begin + row] = distance; });
  });
}

}  // namespace protcurve
