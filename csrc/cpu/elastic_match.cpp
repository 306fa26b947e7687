#include "cpu/elastic_match.h"

namespace protcurve {
namespace {

constexpr Index kPanel = Panels<double>::kPoints, kChunkRows = 32;

// What gave a cell its score. Each takes two bits.
enum Move { kSkipRow = 0, kPair = 1, kSkipColumn = 2 };
constexpr Index kMovesPerByte = 4, kMostMoveBytes = 1 << 24;

// For each step, the angle whose squared sine is the mass before it.
std::vector<double> angles_of(const Polygon& polygon) {
  std::vector<double> angles(polygon.steps());
  double before = 0;
  for (Index step = 0; step < polygon.steps(); before += polygon.mass(step++)) {
    angles[step] = std::asin(std::sqrt(std::min(before, 1.0)));
  }
  return angles;
}

}  // namespace

// Cauchy-Schwarz, before a pair and from it on, bounds any match that holds the pair by the cosine of the
// difference of its steps' angles.
void Matcher::find_band(const Polygon& a, const Polygon& b, double lowest) {
  const std::vector<double> row_angles = angles_of(a), column_angles = angles_of(b);
  const double reach = std::acos(std::clamp(lowest, 0.0, 1.0)) + 1e-4;
  band_.clear();
  first_move_.assign(1, 0);
  Range columns{0, 0};
  for (const double angle : row_angles) {
    while (columns.end < b.steps() && column_angles[columns.end] <= angle + reach) ++columns.end;
    while (columns.begin < columns.end && column_angles[columns.begin] < angle - reach) ++columns.begin;
    band_.push_back(columns);
    first_move_.push_back(first_move_.back() + ceil_div(columns.end - columns.begin, kMovesPerByte));
  }
}

void Matcher::multiply_rows(const Polygon& a, Range rows) {
  for (Index row = rows.begin; row < rows.end; ++row) a.write(row, rows_[row - rows.begin]);
  for (Index column = band_[rows.begin].begin / kPanel * kPanel; column < band_[rows.end - 1].end;
       column += kPanel) {
    for (Index row = rows.begin; row < rows.end; row += kTileRows) {
      const Index last = std::min(row + kTileRows, rows.end) - 1;
      if (band_[row].begin >= column + kPanel || band_[last].end <= column) continue;
      Tile<double, kTileRows, kTileVectors> tile;
      tile.add(as_is(rows_).at(row - rows.begin, 0), columns_.at(column), kPanel, a.width());
      tile.emit(row - rows.begin, column, into(scores_));
    }
  }
}

void Matcher::advance(Index row, const double* scores) {
  const auto [begin, end] = band_[row];
  best_.resize(end + 1, best_.back());
  double* const best = best_.data();
  std::uint8_t* moves = &moves_[first_move_[row]];
  double diagonal = best[begin], left = diagonal;
  for (Index first = begin; first < end; first += kMovesPerByte) {
    unsigned byte = 0;
    for (Index j = first; j < std::min(first + kMovesPerByte, end); ++j) {
      const double above = best[j + 1], paired = diagonal + scores[j], own = std::max(above, paired);
      byte |= ((paired > above) * kPair | (left >= own && left > above) * kSkipColumn) << 2 * (j - first);
      diagonal = above;
      best[j + 1] = left = std::max(left, own);
    }
    *moves++ = byte;
  }
}

std::vector<IndexPair> Matcher::trace_back() const {
  std::vector<IndexPair> pairs;
  Index column = band_.back().end - 1;
  for (Index row = band_.size() - 1; row >= 0; --row) {
    const auto [begin, end] = band_[row];
    for (column = std::min(column, end - 1); column >= begin; --column) {
      const Index place = column - begin;
      const int move = moves_[first_move_[row] + place / kMovesPerByte] >> 2 * (place % kMovesPerByte);
      if (move & kSkipColumn) continue;
      if (move & kPair) pairs.push_back({row, column--});
      break;
    }
  }
  std::reverse(pairs.begin(), pairs.end());
  return pairs;
}

// Sums squared differences and the masses left unmatched. Unlike 2 - 2 score, that never cancels.
Match Matcher::measure(const Polygon& a, const Polygon& b, std::vector<IndexPair> pairs) {
  Match match{0, std::move(pairs), {}};
  double *const first = rows_[0], *const second = rows_[1], squares = 0;
  Index row = 0, column = 0;
  const auto skip_to = [&](Index i, Index j) {
    for (; row < i; ++row) squares += a.mass(row);
    for (; column < j; ++column) squares += b.mass(column);
  };
  for (const auto& [i, j] : match.pairs) {
    skip_to(i, j);
    a.write(row++, first);
    b.write(column++, second);
    const double product = padded_dot(first, second, a.width());
    match.cosines.push_back(std::min(1.0, product / (std::sqrt(a.mass(i)) * std::sqrt(b.mass(j)))));
    for (Index k = 0; k < a.width(); ++k) first[k] -= second[k];
    squares += padded_dot(first, first, a.width());
  }
  skip_to(a.steps(), b.steps());
  match.distance = std::sqrt(squares);
  return match;
}

double Matcher::best_score(const Polygon& a, const Polygon& b) {
  moves_.reserve(first_move_.back());
  columns_.pack(b.steps(), b.width(), [&](Index step, double* values) { b.write(step, values); });
  rows_.zeros(kChunkRows, a.width());
  scores_.reshape(kChunkRows, round_up(b.steps(), kPanel));
  best_.assign(1, 0);
  for (Index first = 0; first < a.steps(); first += kChunkRows) {
    checkpoint();
    const Range rows{first, std::min(first + kChunkRows, a.steps())};
    multiply_rows(a, rows);
    for (Index row = rows.begin; row < rows.end; ++row) advance(row, scores_[row - first]);
  }
  return best_.back();
}

Match Matcher::match_in_order(const Polygon& a, const Polygon& b, double lowest) {
  find_band(a, b, lowest);
  best_score(a, b);
  return measure(a, b, trace_back());
}

double Matcher::distance(const Polygon& a, const Polygon& b, double lowest) {
  if (compare(a.curve(), b.curve()) > 0) return distance(b, a, lowest);
  find_band(a, b, lowest);
  if (first_move_.back() > kMostMoveBytes) {
    // Each row overwrites the last one's moves. Where the score is too near 1 to give the distance, it
    // narrows the band.
    std::fill(first_move_.begin(), first_move_.end(), 0);
    first_move_.back() = ceil_div(b.steps(), kMovesPerByte);
    const double score = best_score(a, b);
    if (chord(score) > 1e-4) return chord(score);
    lowest = score - 1e-10;
  }
  return match_in_order(a, b, lowest).distance;
}

Index Matcher::scratch_bytes(CurveSize size) {
  return Matrix<double>::bytes(size.points + 3 * kChunkRows, size.width + 2 * kChunkRows) +
         std::min(kMostMoveBytes, size.points * size.partner_points / kMovesPerByte);
}

Match Matcher::match(const Polygon& a, const Polygon& b) {
  if (compare(a.curve(), b.curve()) <= 0) return match_in_order(a, b, 0);
  Match mirrored = match_in_order(b, a, 0);
  for (auto& [i, j] : mirrored.pairs) std::swap(i, j);
  return mirrored;
}

Match elastic_match(Engine& engine, const Curve& a, const Curve& b) {
  Match match;
  parallel_for(engine, 1, [&](Index, int) { match = Matcher().match(Polygon(a), Polygon(b)); });
  if (compare(a, b) == 0) match.distance = 0;
  return match;
}

}  // namespace protcurve
