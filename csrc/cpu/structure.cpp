// Shares out the pairs of core/structure.h among threads.
#include "core/structure.h"

#include "cpu/chain.h"
#include "cpu/lazy.h"

namespace protcurve {
namespace {

// Calls body(item, wavefront) for each item below `count`. It returns whether that was a pair to count.
template <class Body>
void for_each_item(Engine& engine, Index count, Body body) {
  const Index run = std::clamp<Index>(count / (8 * engine.threads), 1, 32);
  std::vector<Wavefront> wavefronts(engine.threads);
  parallel_for(engine, ceil_div(count, run), [&](Index task, int worker) {
    Index finished = 0;
    for (Index item = task * run; item < std::min(count, (task + 1) * run); ++item) {
      finished += body(item, wavefronts[worker]);
    }
    engine.done += finished;
  });
}

}  // namespace

Footprint shape_footprint(CurveSize size, Sampling) {
  const Index rows = size.points + 4 * kLanes<float>, columns = size.partner_points + kLanes<float>;
  return {256 * rows, 512 * rows + Wavefront::bytes(rows, columns)};
}

void shape_distances(Engine& engine, const PairBlock& block) {
  LazyCurves<Chain> rows(block.rows), other_columns(block.columns);
  LazyCurves<Chain>& columns = block.triangular ? rows : other_columns;
  const Index width = block.columns.size();
  for_each_item(engine, block.rows.size() * width, [&](Index item, Wavefront& wavefront) {
    const Index row = item / width, column = item % width;
    if (!block.wanted(row, column)) return false;
    block.output.at(row, column) = match_shape(wavefront, rows[row], columns[column]).distance;
    return true;
  });
}

std::vector<ShapeMatch> match_shapes(Engine& engine, const Curves& curves, const Curve& center) {
  const Chain target(center);
  std::vector<ShapeMatch> matches(curves.size());
  for_each_item(engine, curves.size(), [&](Index item, Wavefront& wavefront) {
    matches[item] = match_shape(wavefront, Chain(curves[item]), target);
    return true;
  });
  return matches;
}

void superpose(Engine& engine, const Curves& row_curves, const Curves& column_curves,
               const std::vector<IndexPair>& pairs, const std::function<void(Index, Superposition)>& take) {
  LazyCurves<Chain> rows(row_curves), columns(column_curves);
  for_each_item(engine, pairs.size(), [&](Index item, Wavefront& wavefront) {
    take(item, superpose_chains(wavefront, rows[pairs[item][0]], columns[pairs[item][1]]));
    return true;
  });
}

}  // namespace protcurve
