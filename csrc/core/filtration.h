// How far the k-nearest-neighbour graphs of two clouds of the same points differ, for many k at once.
#pragma once

#include "core/curves.h"

namespace protcurve {

struct FiltrationJob {
  Curves structures;
  // Each layer has one cloud per structure, with as many points.
  std::vector<Curves> layers;
  // Points closer than this along the chain are not candidates. Ascending, from 1.
  std::vector<Index> separations;
  // (structures, level_count): the values of k, from 1.
  const Index* levels;
  Index level_count;
};

// Adds to `hamming`, (layers, separations, structures, level_count), the entries at which the adjacency
// matrices differ. Adds to `Engine::done` the points of each structure, once for each layer.
void count_differences(Engine& engine, const FiltrationJob& job, Index* hamming);

PROTCURVE_HOST_DEVICE inline Index candidate_count(Index point, Index points, Index separation) {
  const Index before = point - separation + 1, after = points - point - separation;
  return (before > 0 ? before : 0) + (after > 0 ? after : 0);
}

// The mean of those counts against a random cloud.
inline double expected_differences(Index points, Index separation, Index k) {
  const auto row = [&](Index point) {
    const Index candidates = candidate_count(point, points, separation);
    return k < candidates ? 2.0 * k * (candidates - k) / candidates : 0;
  };
  // The two ends mirror each other, and the rows between them are all alike.
  const Index end_rows = separation < points / 2 ? separation : points / 2;
  double sum = (points - 2 * end_rows) * row(end_rows);
  for (Index point = 0; point < end_rows; ++point) sum += 2 * row(point);
  return sum;
}

// The squared distance that decides a near tie. Coordinates written with few decimals tie but for rounding,
// so every device must round alike: one order of summation, and no product fused into a sum. `scale` is a
// power of two that keeps the squares in range.
template <class T>
PROTCURVE_HOST_DEVICE double deciding_distance(const T* a, const T* b, Index width, double scale) {
  // Adding a zero that the compiler cannot see leaves it no bare product to fuse.
  const volatile double hidden_zero = 0;
  const double zero = hidden_zero;
  const auto square = [&](Index i) {
    const double difference = a[i] * scale - b[i] * scale;
    return difference * difference + zero;
  };
  double sums[8] = {};
  Index i = 0;
  for (; i + 8 <= width; i += 8) {
    for (int lane = 0; lane < 8; ++lane) sums[lane] += square(i + lane);
  }
  double sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
  for (; i < width; ++i) sum += square(i);
  return sum;
}

}  // namespace protcurve
