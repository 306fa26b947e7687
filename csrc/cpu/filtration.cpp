#include "core/filtration.h"

#include <mutex>
#include <numeric>

#include "cpu/nearest.h"

namespace protcurve {
namespace {

// Some rows of one protein's graphs. Long chains are cut into bands, so that memory stays linear in length.
struct Task {
  Index protein;
  Range band;
};

std::vector<Task> plan_tasks(const FiltrationJob& job) {
  constexpr Index kMostFloats = 1 << 22;
  std::vector<Task> tasks;
  for (Index protein = 0; protein < Index(job.structures.size()); ++protein) {
    const Index points = job.structures[protein].points;
    Index row_size = std::max(points, job.structures[protein].width);
    for (const Curves& layer : job.layers) row_size = std::max(row_size, layer[protein].width);
    const Index rows = round_up(ceil_div(kMostFloats, row_size), DistanceBand::kStep);
    for (Index begin = 0; begin < points; begin += rows) {
      tasks.push_back({protein, {begin, std::min(begin + rows, points)}});
    }
  }
  const auto cost = [&](const Task& task) {
    return (task.band.end - task.band.begin) * job.structures[task.protein].points;
  };
  std::stable_sort(tasks.begin(), tasks.end(),
                   [&](const Task& a, const Task& b) { return cost(a) > cost(b); });
  return tasks;
}

class Counter {
 public:
  void run(Engine& engine, const FiltrationJob& job, const Task& task, std::mutex& lock, Index* hamming) {
    const Curve& structure = job.structures[task.protein];
    const Index* const levels = job.levels + task.protein * job.level_count;
    const Index separations = job.separations.size();
    std::vector<Index> ascending(levels, levels + job.level_count);
    std::sort(ascending.begin(), ascending.end());
    const Index depth = std::min(ascending.back(), structure.points);
    std::int32_t* const ranked = ranked_.reserve((task.band.end - task.band.begin) * separations * depth);
    std::int32_t* const rank_of = rank_of_.reserve(structure.points);
    std::fill_n(rank_of, structure.points, depth);

    // Calls use(separation's number, the cloud's neighbours, the structure's, their count) for each row.
    const auto for_each_row = [&](const Curve& cloud, auto use) {
      finder_.start(cloud, task.band);
      std::int32_t* stored = ranked;
      for (Index point = task.band.begin; point < task.band.end; ++point) {
        if (cloud.points > 512) checkpoint();
        for (Index s = 0; s < separations; ++s, stored += depth) {
          const Index count = std::min(depth, candidate_count(point, cloud.points, job.separations[s]));
          use(s, finder_.nearest(point, job.separations[s], count, ascending), stored, count);
        }
      }
    };

    for_each_row(structure, [](Index, const std::int32_t* found, std::int32_t* stored, Index count) {
      std::copy_n(found, count, stored);
    });
    for (Index layer = 0; layer < Index(job.layers.size()); ++layer) {
      checkpoint();
      // An edge appears at its rank in the cloud, and is shared from the larger of its two ranks.
      Index* const changes = changes_.zeros(separations * (depth + 1));
      for_each_row(job.layers[layer][task.protein],
                   [&](Index s, const std::int32_t* found, const std::int32_t* stored, Index count) {
                     Index* const unshared = changes + s * (depth + 1);
                     for (Index rank = 0; rank < count; ++rank) ++unshared[rank];
                     for (Index rank = 0; rank < count; ++rank) rank_of[stored[rank]] = rank;
                     for (Index rank = 0; rank < count; ++rank) {
                       --unshared[std::max<Index>(rank, rank_of[found[rank]])];
                     }
                     for (Index rank = 0; rank < count; ++rank) rank_of[stored[rank]] = depth;
                   });
      const std::lock_guard guard(lock);
      for (Index s = 0; s < separations; ++s) {
        Index* const unshared = changes + s * (depth + 1);
        std::partial_sum(unshared, unshared + depth, unshared);
        Index* const counts =
            hamming + ((layer * separations + s) * job.structures.size() + task.protein) * job.level_count;
        // Both graphs have as many edges, so each has as many that the other lacks.
        for (Index i = 0; i < job.level_count; ++i) counts[i] += 2 * unshared[std::min(levels[i], depth) - 1];
      }
      engine.done += task.band.end - task.band.begin;
    }
  }

 private:
  NeighbourFinder finder_;
  Buffer<std::int32_t> ranked_, rank_of_;
  Buffer<Index> changes_;
};

}  // namespace

void count_differences(Engine& engine, const FiltrationJob& job, Index* hamming) {
  const std::vector<Task> tasks = plan_tasks(job);
  std::vector<Counter> counters(engine.threads);
  std::mutex lock;
  parallel_for(engine, tasks.size(), [&](Index task, int worker) {
    counters[worker].run(engine, job, tasks[task], lock, hamming);
  });
}

}  // namespace protcurve
