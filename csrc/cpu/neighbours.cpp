#include "core/neighbours.h"

#include "cpu/nearest.h"
#include "cpu/parallel.h"

namespace protcurve {

void neighbour_ratios(Engine& engine, const Curve& cloud, Index queries, double* ratios) {
  // Every band packs the whole cloud again, so bands are as tall as memory and the threads' shares allow.
  constexpr Index kMostFloats = 1 << 23;
  const Index most = ceil_div(kMostFloats, std::max(cloud.points, cloud.width));
  const Index rows = round_up(std::min(most, ceil_div(queries, engine.threads)), DistanceBand::kStep);
  const std::vector<Index> levels{1, 2};
  std::vector<NeighbourFinder> finders(engine.threads);
  parallel_for(engine, ceil_div(queries, rows), [&](Index task, int worker) {
    NeighbourFinder& finder = finders[worker];
    finder.start(cloud, {task * rows, std::min((task + 1) * rows, cloud.points)});
    for (Index point = task * rows; point < std::min((task + 1) * rows, queries); ++point) {
      const std::int32_t* const nearest = finder.nearest(point, 1, 2, levels);
      ratios[point] = finder.square(point, nearest[1]) / finder.square(point, nearest[0]);
    }
  });
}

}  // namespace protcurve
