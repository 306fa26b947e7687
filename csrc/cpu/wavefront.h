// The best order-keeping match between two runs of narrow items, with its pairs.
//
// With so few values to an item, a score is cheaper to compute than to fetch, so no matrix of them is made.
// Each lane owns a band of consecutive rows, and runs one column behind the lane before it. A vector's cells
// then never depend on each other, and the recurrence needs no running maximum across lanes.
#pragma once

#include <vector>

#include "cpu/parallel.h"
#include "cpu/polygon.h"
#include "cpu/rigid.h"

namespace protcurve {

using Floats = Vector<float>;
using Pairs = std::vector<IndexPair>;

// Items of Width floats, laid out both as the rows and as the columns of a wavefront.
template <int Width>
class Track {
 public:
  static constexpr int kWide = kLanes<float>;

  // value(item, k) gives their values. An item that is all `nothing` must add nothing to a match.
  template <class Value>
  void fill(Index size, float nothing, Value value) {
    size_ = size;
    rows_.assign(band() * Width, Floats{});
    columns_.assign(Width * stride(), nothing);
    for (Index item = 0, lane = 0; item < size; ++lane) {
      for (Index row = 0; row < band() && item < size; ++row, ++item) {
        for (int k = 0; k < Width; ++k) {
          rows_[row * Width + k][lane] = columns_[k * stride() + place(item)] = value(item, k);
        }
      }
    }
  }

  Index size() const { return size_; }
  // The rows of each lane.
  Index band() const { return ceil_div(size_, kWide); }
  const Floats* rows() const { return rows_.data(); }
  // Value k of the items `time`, `time` - 1, ...
  Floats columns_at(Index time, int k) const { return load(&columns_[k * stride() + place(time)]); }

 private:
  Index stride() const { return size_ + 2 * kWide; }
  Index place(Index item) const { return size_ + kWide - 1 - item; }

  Index size_ = 0;
  std::vector<Floats> rows_;
  std::vector<float> columns_;
};

// Scores give the value of a path that goes on through a cell.
struct InnerProduct {
  template <int Width>
  PROTCURVE_INLINE Floats add(Floats path, const Floats* row, const Floats (&column)[Width]) const {
    PROTCURVE_UNROLL
    for (int k = 0; k < Width; ++k) path += row[k] * column[k];
    return path;
  }
};

// One thread's scratch memory: two bits for each cell.
class Wavefront {
 public:
  static Index bytes(Index rows, Index columns) {
    return ceil_div(rows, kWide * kBits) * (columns + kWide) * sizeof(Moves);
  }

  // Returns the match's score.
  template <int Width, class Score>
  double match(const Track<Width>& rows, const Track<Width>& columns, Score score, Pairs& pairs) {
    return run(rows.rows(), rows.size(), columns, score, pairs);
  }

  // The same, once the rows are moved.
  template <class Score>
  double match(const Track<3>& rows, const Motion& motion, const Track<3>& columns, Score score,
               Pairs& pairs) {
    Floats* const moved = moved_.reserve(3 * rows.band());
    for (int k = 0; k < 3; ++k) {
      const auto& [to_x, to_y, to_z] = motion.rotation.rows;
      const float x = to_x[k], y = to_y[k], z = to_z[k], shift = motion.shift[k];
      for (Index row = 0; row < 3 * rows.band(); row += 3) {
        const Floats* const given = rows.rows() + row;
        moved[row + k] = shift + x * given[0] + y * given[1] + z * given[2];
      }
    }
    return run(moved, rows.size(), columns, score, pairs);
  }

 private:
  static constexpr int kWide = kLanes<float>, kBits = 32;
  static constexpr Index kTimesBetweenChecks = 1024;
  using Bits = Vector<std::uint32_t>;

  // For kBits rows of each lane, in one column.
  struct Moves {
    // The cell beats the one above it; pairing beats the cell to the left.
    Bits rises, pairs;
  };

  template <int Width, class Score>
  double run(const Floats* rows, Index height, const Track<Width>& columns, Score score, Pairs& pairs) {
    const Index band = ceil_div(height, kWide), last_lane = (height - 1) / band;
    const Index times = columns.size() + last_lane;
    best_.zeros(band + 1);
    moves_.reserve(times * ceil_div(band, kBits));
    for (Index time = 0; time < times; time += kTimesBetweenChecks) {
      if (time > 0) checkpoint();
      advance(rows, band, columns, score, {time, std::min(time + kTimesBetweenChecks, times)});
    }
    trace_back(height, columns.size(), pairs);
    return Floats(best_[(height - 1) % band])[last_lane];
  }

  // H[i, j] = max(H[i - 1, j - 1] + score, H[i, j - 1], H[i - 1, j]). No H is negative, and such floats order
  // as their bits do. `best_` holds each row's latest H, and then the H diagonally before each lane's first.
  template <int Width, class Score>
  __attribute__((noinline)) void advance(const Floats* rows, Index band, const Track<Width>& columns,
                                         Score score, Range times) {
    Scores* const best = best_.data();
    Moves* moves = &moves_[times.begin * ceil_div(band, kBits)];
    Scores above = best[band - 1], corner = best[band];
    for (Index time = times.begin; time < times.end; ++time) {
      Floats column[Width];
      PROTCURVE_UNROLL
      for (int k = 0; k < Width; ++k) column[k] = columns.columns_at(time, k);
      above = shift_in<1>(Scores{}, above);
      Scores diagonal = std::exchange(corner, above);
      for (Index first = 0; first < band; first += kBits) {
        Bits rises{}, paired{}, bit = Bits{} + 1;
        for (Index row = first; row < std::min(first + kBits, band); ++row, bit += bit) {
          const Scores left = best[row];
          const Scores through = Scores(score.add(Floats(diagonal), rows + row * Width, column));
          const Scores own = larger(left, through);
          paired = through > left ? paired | bit : paired;
          rises = own > above ? rises | bit : rises;
          best[row] = above = larger(own, above);
          diagonal = left;
        }
        *moves++ = {rises, paired};
      }
    }
    best[band] = corner;
  }

  // Takes each column in one step: the highest bit that is set skips the rows above which nothing rises.
  void trace_back(Index height, Index width, Pairs& pairs) {
    const Index band = ceil_div(height, kWide), words = ceil_div(band, kBits);
    IndexPair *const end = found_.reserve(width + 1) + width + 1, *found = end;
    for (Index row = height - 1, column = width - 1; row >= 0 && column >= 0;) {
      const Index lane = row / band, word = row % band / kBits, first = lane * band + word * kBits;
      const Moves* const moves = &moves_[lane * words + word];
      for (std::uint32_t open = (2u << (row - first)) - 1; column >= 0; --column) {
        const std::uint32_t rises = moves[column * words].rises[lane] & open;
        if (!rises) break;
        const int top = kBits - 1 - __builtin_clz(rises),
                  paired = moves[column * words].pairs[lane] >> top & 1;
        found[-1] = {first + top, column};
        found -= paired;
        open = ((2u << top) - 1) >> paired;
      }
      row = first - 1;
    }
    pairs.assign(found, end);
  }

  Buffer<Floats> moved_;
  Buffer<Scores> best_;
  Buffer<Moves> moves_;
  Buffer<IndexPair> found_;
};

}  // namespace protcurve
