// Slides a stretch of one chain along another, without gaps, to where it fits best.
#pragma once

#include "cpu/chain.h"

namespace protcurve {

class Threader {
 public:
  explicit Threader(const Points& along) : size_(along.size()) {
    for (int k = 0; k < 3; ++k) {
      axes_[k].resize(size_ + kLanes<double>);
      for (Index i = 0; i < size_; ++i) axes_[k][i] = along[i][k];
    }
  }

  // Where the stretch's first point goes: to the least RMSD, relative to the size of what is compared.
  Index best_place(const Points& points, Range stretch) const {
    const double count = ceil_div(stretch.end - stretch.begin, Chain::kThinning);
    Point middle{};
    for (Index j = stretch.begin; j < stretch.end; j += Chain::kThinning) middle += points[j] / count;
    const Index places = size_ - (stretch.end - stretch.begin) + 1;
    Index best = 0;
    double best_cosine = 0;
    for (Index first = 0; first < places; first += kLanes<double>) {
      if (first % 1024 == 1016) checkpoint();
      Vector<double> products[9] = {}, sums[3] = {}, squares[3] = {};
      Point own_squares{};
      for (Index j = stretch.begin; j < stretch.end; j += Chain::kThinning) {
        const Point own = points[j] - middle;
        own_squares += own * own;
        PROTCURVE_UNROLL
        for (int k = 0; k < 3; ++k) {
          const Vector<double> values = load(&axes_[k][first + j - stretch.begin]);
          sums[k] += values;
          squares[k] += values * values;
          for (int l = 0; l < 3; ++l) products[3 * k + l] += values * own[l];
        }
      }
      Vector<double> size = broadcast(1e-9);
      for (int k = 0; k < 3; ++k) size += own_squares[k] + squares[k] - sums[k] * sums[k] / count;
      for (Vector<double>& product : products) product *= 2 / size;
      const Vector<double> cosines = newton_cosine_3d(products, AnyLane());
      for (Index lane = 0; lane < std::min<Index>(kLanes<double>, places - first); ++lane) {
        if (cosines[lane] > best_cosine) best_cosine = cosines[lane], best = first + lane;
      }
    }
    return best;
  }

 private:
  Index size_;
  std::vector<double> axes_[3];
};

}  // namespace protcurve
