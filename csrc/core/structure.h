// Curves of width 3 under their best rotation and their best order-keeping match, both at once. The searches
// are local. A pair's result depends on that pair alone, and not on its order. Only the CPU has these.
#pragma once

#include <array>
#include <functional>

#include "core/footprint.h"
#include "core/pairs.h"

namespace protcurve {

// Row by row. It turns the row vector x into x R.
using Rotation = std::array<double, 9>;

// The elastic distance under the best rotation found, which is an upper bound on the least one.
void shape_distances(Engine& engine, const PairBlock& block);
Footprint shape_footprint(CurveSize size, Sampling sampling);

struct ShapeMatch {
  double distance;
  // Turns the first curve towards the second.
  Rotation rotation;
  // Steps.
  std::vector<IndexPair> pairs;
};

std::vector<ShapeMatch> match_shapes(Engine& engine, const Curves& curves, const Curve& center);

// For C-alpha traces in angstroms. The first is moved onto the second as x R + translation.
struct Superposition {
  // The shape distance.
  double distance;
  Rotation rotation;
  std::array<double, 3> translation;
  // Points that end up close. There is at least one pair.
  std::vector<IndexPair> pairs;
  // Of those pairs, so moved. The scores are by the length of each curve.
  double rmsd;
  std::array<double, 2> tm_scores;
};

// Calls take(place, superposition) for each listed pair, from any thread.
void superpose(Engine& engine, const Curves& rows, const Curves& columns, const std::vector<IndexPair>& pairs,
               const std::function<void(Index, Superposition)>& take);

}  // namespace protcurve
