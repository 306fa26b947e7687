// The textbook route to `rotation` takes the SVD of a width x width matrix for each pair. Here:
//
// 1. Each SRV is factored once, as q = W F Q (factor.h).
// 2. With K = Wa' Wb, the squared singular values are the eigenvalues of Fa' (K Fb Fb' K') Fa, whose size is
//    the shorter length.
// 3. That is tridiagonalised in float32, large pivots first, which keeps its small eigenvalues accurate.
// 4. The sum of their roots is an integral of determinants (core/singular_sum.h), so none is ever found.
//
// At low rank, at full rank, and where step 3 may lose digits, Fa' K Fb is bidiagonalised instead.
#include "core/preparation.h"
#include "core/rotation_routes.h"
#include "cpu/cosine.h"
#include "cpu/lazy.h"

namespace protcurve {
namespace {

struct Entry {
  const Curve* curve;
  Index index;
  // The place in the order of `compare`, which identical curves share.
  Index place = 0;
  Factored<float> rounded{};
  Lazy<Factored<double>> exact{};
};

struct Routes {
  SquaredRoute squared;
  DirectRoute<float> direct;
  DirectRoute<double> exact;

  // Takes the cheapest route that is accurate enough.
  double distance(Entry& shorter, Entry& longer, Splines& splines) {
    if (shorter.place == longer.place) return 0;
    const Factored<float>&a = shorter.rounded, &b = longer.rounded;
    const auto in_float64 = [&](Entry& entry) -> const Factored<double>& {
      return entry.exact.get([&] { return factor_curve<double>(*entry.curve, splines, false); });
    };
    Cosine cosine{};
    for (Route route = first_route(a.facts(), b.facts()); route != Route::kSettled;
         route = route_after(route, cosine)) {
      cosine = route == Route::kSquared  ? squared(a, b)
               : route == Route::kDirect ? direct(a, b)
                                         : exact(in_float64(shorter), in_float64(longer));
    }
    return chord(cosine.value);
  }
};

}  // namespace

Footprint rotation_footprint(CurveSize size, Sampling sampling) {
  const auto floats = Matrix<float>::bytes, doubles = Matrix<double>::bytes;
  const auto [points, width, partner] = size;
  const Index rank = std::min(points, width), pivots = most_pivots(points - 1, width);
  const Index weights = sizeof(float) * (sampling.degree + 2) * (sampling.samples + points) +
                        sizeof(double) * (sampling.samples + 5 * points) + kCacheLine * points;
  const Index prepared =
      spline_bytes(points, sampling) + weights + floats(points, rank) + (pivots ? floats(points, points) : 0);

  // Shorter curves may have a Gram matrix, or a pivoted factor, where this one has none.
  const Index side = std::min(points, 3 * width + 1), short_side = std::min(partner, side);
  const Index factoring = doubles(side, side) + std::max(doubles(width, side), doubles(rank, side));
  const Index overlap =
      sizeof(float) * (points + partner) * (2 * sampling.degree + 6 + 3 * partner / sampling.steps());
  const Index squared = floats(side, short_side) + 2 * floats(short_side, short_side);
  const Index direct = floats(side, rank) + floats(partner, rank) + floats(std::min(partner, width), rank);
  return {prepared, sampling_bytes(size, sampling) + factoring + squared + 4 * direct + 5 * overlap};
}

void rotation_distances(Engine& engine, const PairBlock& block, Sampling sampling) {
  Splines splines(sampling);
  std::vector<Entry> entries(block.rows.size() + (block.triangular ? 0 : block.columns.size()));
  const Index row_count = block.rows.size();
  std::vector<Entry*> sorted;
  for (Index i = 0; i < Index(entries.size()); ++i) {
    entries[i].index = i < row_count ? i : i - row_count;
    entries[i].curve = &(i < row_count ? block.rows : block.columns)[entries[i].index];
    sorted.push_back(&entries[i]);
  }
  std::stable_sort(sorted.begin(), sorted.end(), [&](const Entry* a, const Entry* b) {
    engine.poll();
    return compare(*a->curve, *b->curve) < 0;
  });
  std::vector<Entry*> rows, columns;
  for (Index i = 0; i < Index(sorted.size()); ++i) {
    if (i > 0)
      sorted[i]->place = sorted[i - 1]->place + (compare(*sorted[i - 1]->curve, *sorted[i]->curve) != 0);
    (sorted[i] - entries.data() < row_count ? rows : columns).push_back(sorted[i]);
  }
  parallel_for(engine, sorted.size(), [&](Index task, int) {
    Entry& entry = *sorted[sorted.size() - 1 - task];
    entry.rounded = factor_curve<float>(*entry.curve, splines, true);
  });

  // A task sets one curve, which stays in cache, against a run of shorter ones. The costliest go first.
  std::vector<Routes> routes(engine.threads);
  const auto run = [&](const std::vector<Entry*>& shorter, const std::vector<Entry*>& longer, auto precedes,
                       auto write) {
    const Index count = longer.size();
    const Index length = std::clamp<Index>(shorter.size() * count / (64 * engine.threads), 1, 32);
    const Index runs = ceil_div(shorter.size(), length);
    parallel_for(engine, runs * count, [&](Index task, int worker) {
      const FlushSubnormals flush;
      const Index first = (runs - 1 - task / count) * length, j = count - 1 - task % count;
      Index i = first;
      for (; i < std::min<Index>(first + length, shorter.size()) && precedes(i, j); ++i) {
        if (shorter[i]->curve->points > 256) checkpoint();
        write(shorter[i]->index, longer[j]->index) =
            routes[worker].distance(*shorter[i], *longer[j], splines);
      }
      if (i > first) engine.done += i - first;
    });
  };
  const auto row_first = [&](Index row, Index column) -> double& { return block.output.at(row, column); };
  const auto column_first = [&](Index column, Index row) -> double& { return block.output.at(row, column); };
  if (block.triangular) {
    run(rows, rows, std::less<Index>(),
        [&](Index i, Index j) -> double& { return row_first(std::min(i, j), std::max(i, j)); });
  } else {
    run(rows, columns, [&](Index i, Index j) { return rows[i]->place <= columns[j]->place; }, row_first);
    run(columns, rows, [&](Index i, Index j) { return columns[i]->place < rows[j]->place; }, column_first);
  }
}

}  // namespace protcurve
