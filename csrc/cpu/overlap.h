// K = Wa' Wb, the banded matrix of how much each step of one curve overlaps each step of another in time.
#pragma once

#include "cpu/factor.h"
#include "cpu/product.h"

namespace protcurve {

template <class T>
class Overlap {
 public:
  // Few rows to a panel, since each row adds zeros to all the others.
  static constexpr int kRows = 4;
  static constexpr int kVectors = kRegisters / 8 + 1;

  void build(const Factored<T>& a, const Factored<T>& b) {
    const Band &first = a.spline->sampler, &second = b.spline->sampler;
    const auto partners = [&](Index begin, Index end) {
      return Range{second.rows[first.columns[begin].begin].begin,
                   second.rows[first.columns[end - 1].end - 1].end};
    };
    panels_.clear();
    Index size = 0;
    for (Index i = 0; i < a.steps(); i += kRows) {
      const Range columns = partners(i, std::min(i + kRows, a.steps()));
      panels_.push_back({columns, size});
      size += kRows * (columns.end - columns.begin);
    }
    T* values = values_.zeros(size);
    rows_.assign(a.places.begin(), a.places.end());
    while (rows_.size() % kRows) rows_.push_back(rows_.size());

    for (Index i = 0; i < a.steps(); ++i) {
      const Panel& panel = panels_[i / kRows];
      const Range own = first.columns[i], columns = partners(i, i + 1);
      const T* own_weights = &a.weights[a.weight_offsets[i]];
      T* target = values + panel.offset + (columns.begin - panel.columns.begin) * kRows + i % kRows;
      for (Index j = columns.begin; j < columns.end; ++j, target += kRows) {
        const Range other = second.columns[j];
        const Index begin = std::max(own.begin, other.begin), end = std::min(own.end, other.end);
        const T *x = own_weights + (begin - own.begin),
                *y = &b.weights[b.weight_offsets[j] + begin - other.begin];
        Vector<T> sum = load(x) * load(y);
        for (Index t = kLanes<T>; t < end - begin; t += kLanes<T>) sum += load(x + t) * load(y + t);
        *target = sum_lanes<T>(sum);
      }
    }
  }

  // target = K * right, over `columns` columns, with the rows in the order of the first curve's factor.
  void multiply(const T* right, Index right_stride, Index columns, Matrix<T>& target) const {
    for_each_strip<T, kVectors>(0, columns, [&](Index column, auto vectors) {
      const Index* row = rows_.data();
      for (const Panel& panel : panels_) {
        Tile<T, kRows, vectors> tile;
        tile.add({values_.data() + panel.offset, 1, kRows},
                 right + panel.columns.begin * right_stride + column, right_stride,
                 panel.columns.end - panel.columns.begin);
        tile.emit(0, column, [&](Index r, Index c, auto vector) { store(target[row[r]] + c, vector); });
        row += kRows;
      }
    });
  }

 private:
  struct Panel {
    Range columns;
    Index offset;
  };
  std::vector<Panel> panels_;
  std::vector<Index> rows_;
  Buffer<T> values_;
};

}  // namespace protcurve
