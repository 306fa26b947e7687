// The fast route to elastic scores. The steps of some curves, end to end, are the columns of one matrix
// product, and those of others its rows. The recurrence runs over each piece of the product while that is in
// cache.
#pragma once

#include <functional>
#include <vector>

#include "cpu/polygon.h"

namespace protcurve {

class ElasticSweep {
 public:
  struct Row {
    const Polygon* polygon;
    // Its scores are wanted from this column on. Must not fall from row to row.
    Index first_column;
  };
  using Report = std::function<void(Index row, Index column, double score)>;

  void run(const std::vector<Row>& rows, const std::vector<const Polygon*>& columns, const Report& report);

 private:
  // One row of the product.
  struct Step {
    Index row;
    bool is_last;
    // The best scores just left of the piece at hand, before this step and after it.
    std::int32_t before, after;
  };

  void pack(const std::vector<const Polygon*>& columns);
  void multiply_piece(Range vectors, Index width);
  void advance(Step& step, const std::int32_t* scores, Range vectors);

  Panels<float> columns_;
  // Each curve starts a new vector of columns. These give each vector's curve, and each curve's first vector.
  std::vector<Index> owners_, starts_;
  Buffer<std::int32_t> best_;
  std::vector<Step> steps_;
  Matrix<float> rows_;
  Matrix<std::int32_t> scores_;
};

}  // namespace protcurve
