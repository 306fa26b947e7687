// The elastic match in float64, with its pairs. It serves alignments, and distances too small for float32.
#pragma once

#include "core/elastic.h"
#include "core/footprint.h"
#include "cpu/polygon.h"

namespace protcurve {

class Matcher {
 public:
  Match match(const Polygon& a, const Polygon& b);
  // Its distance alone, without a large table of moves. The best match must score at least `lowest`. The
  // nearer that is to 1, the fewer cells are visited.
  double distance(const Polygon& a, const Polygon& b, double lowest);
  static Index scratch_bytes(CurveSize size);

 private:
  double best_score(const Polygon& a, const Polygon& b);
  Match match_in_order(const Polygon& a, const Polygon& b, double lowest);
  void find_band(const Polygon& a, const Polygon& b, double lowest);
  void multiply_rows(const Polygon& a, Range rows);
  void advance(Index row, const double* scores);
  std::vector<IndexPair> trace_back() const;
  Match measure(const Polygon& a, const Polygon& b, std::vector<IndexPair> pairs);

  // For each row, the columns that it may be matched to, and where its moves start.
  std::vector<Range> band_;
  std::vector<Index> first_move_;
  Buffer<std::uint8_t> moves_;
  // best_[j] is the best score of the rows so far against the first j columns.
  std::vector<double> best_;
  Panels<double> columns_;
  Matrix<double> rows_, scores_;
};

}  // namespace protcurve
