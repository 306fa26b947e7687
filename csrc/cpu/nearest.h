// Each point's nearest neighbours, exactly: a float32 product ranks them, and float64 settles near ties.
#pragma once

#include <vector>

#include "cpu/panels.h"

namespace protcurve {

// Float32 squared distances from a band of a cloud's points to all of them, with a bound on their error.
class DistanceBand {
 public:
  // A band starts at a multiple of this.
  static constexpr Index kStep = 48;

  void compute(const Curve& cloud, Range band);

  const Curve& cloud() const { return cloud_; }
  double scale() const { return scale_; }
  // Never negative, and padded to whole vectors with infinity.
  float* row(Index point) { return distances_[point - band_.begin]; }
  // The most by which an entry of that row can be off, if it is near `distance` or below.
  float error(Index point, float distance) const;

 private:
  void find_centre();
  void pack(Range points, Panels<float>& panels);
  void multiply_panel(const float* panel, Index first_column, Index first_row);

  Curve cloud_{};
  Range band_{};
  double scale_ = 1;
  float largest_norm_ = 0;
  Buffer<double> centre_;
  Buffer<float> norms_;
  Panels<float> inside_, outside_;
  Matrix<float> distances_;
};

class NeighbourFinder {
 public:
  void start(const Curve& cloud, Range band);
  // The `count` nearest candidates of a point of the band, valid until the next call. There must be that
  // many. For each k of the ascending `levels`, the first k of them are the k nearest. For one point,
  // separations must not fall from call to call.
  const std::int32_t* nearest(Index point, Index separation, Index count, const std::vector<Index>& levels);
  // Two points' squared distance in float64, in a unit of the cloud's own.
  double square(Index point, Index other) const;

 private:
  Index gather(const float* row, float limit);
  void sort_gathered(Index count);
  void settle(Index point, Index begin, Index end);
  bool same_point(std::int32_t a, std::int32_t b);

  DistanceBand band_;
  Buffer<std::int32_t> gathered_, ranks_, taken_, order_, twins_;
  Buffer<float> gathered_distances_;
  std::vector<std::pair<double, std::int32_t>> keyed_;
};

}  // namespace protcurve
