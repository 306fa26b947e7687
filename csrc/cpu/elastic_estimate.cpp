// The first pass of a search. Steps are cut down to a few directions and to one byte each, and every lane
// follows a different column curve, so that the recurrence needs no shuffle.
#include <numeric>

#include "core/elastic.h"
#include "cpu/polygon.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace protcurve {
namespace {

// A lane holds two bytes of a step, or a sum of their products. Unsigned, because sums wrap around on the
// way.
using Shorts = Vector<std::uint16_t>;
constexpr int kGroup = kLanes<std::uint16_t>, kTileColumns = 2;

// With these limits two steps' product fits 16 bits, and a match of 100,000 steps fits 32.
constexpr float kLargestValue = 63, kLargestNorm = 138;
// Added to the rows' bytes, which the instruction takes as unsigned.
constexpr int kOffset = 64;

// In each lane, the sum of the products of two unsigned bytes with two signed ones.
PROTCURVE_INLINE Shorts multiply_bytes(Shorts row, Shorts column) {
#if defined(__AVX512BW__)
  return Shorts(_mm512_maddubs_epi16(__m512i(row), __m512i(column)));
#elif defined(__AVX2__)
  return Shorts(_mm256_maddubs_epi16(__m256i(row), __m256i(column)));
#else
  using Signed = Vector<std::int16_t>;
  return (row & 255) * Shorts(Signed(column << 8) >> 8) + (row >> 8) * Shorts(Signed(column) >> 8);
#endif
}

struct Sketch {
  Index steps;
  // (steps, directions). Dividing them by `norm` gives a unit vector.
  std::vector<std::int8_t> bytes;
  double norm;
};

Sketch make_sketch(const Curve& curve, const Matrix<float>& directions) {
  constexpr Index kChunk = 64;
  const Polygon polygon(curve);
  const Index steps = polygon.steps(), count = directions.columns();
  Matrix<float> rows, parts;
  rows.zeros(kChunk, curve.width);
  parts.reshape(steps, count);
  for (Index first = 0; first < steps; first += kChunk) {
    const Index size = std::min(kChunk, steps - first);
    for (Index i = 0; i < size; ++i) polygon.write(first + i, rows[i]);
    multiply(as_is(rows), directions[0], directions.stride(), size, count, curve.width,
             [&](Index row, Index column, auto vector) { store(parts[first + row] + column, vector); });
  }

  Vector<float> largest{};
  float longest = 0, mass = 0;
  for (Index i = 0; i < steps; ++i) {
    const float squares = padded_dot(parts[i], parts[i], count);
    longest = std::max(longest, squares);
    mass += squares;
    for (Index k = 0; k < count; k += kLanes<float>) {
      const Vector<float> square = load(parts[i] + k) * load(parts[i] + k);
      largest = square > largest ? square : largest;
    }
  }
  Sketch sketch{steps, std::vector<std::int8_t>(steps * count), 1};
  if (!std::isnormal(mass)) return sketch;
  float scale = kLargestNorm / std::sqrt(longest);
  for (int lane = 0; lane < kLanes<float>; ++lane)
    scale = std::min(scale, kLargestValue / std::sqrt(largest[lane]));
  for (Index i = 0; i < steps; ++i) {
    for (Index k = 0; k < count; k += kLanes<float>) {
      // Conversion truncates, which rounds down once the value is positive.
      const Scores rounded = __builtin_convertvector(load(parts[i] + k) * scale + (kOffset + 0.5f), Scores);
      store_as(&sketch.bytes[i * count + k], rounded - kOffset);
    }
  }
  // Curves keep different shares of their mass along the directions. Evening that out finds far more hits.
  sketch.norm = scale * std::sqrt(mass);
  return sketch;
}

std::uint16_t two_bytes(int low, int high) { return (low & 255) | (high & 255) << 8; }

// A row curve in tiles of (depth, kTileRows) words. A word holds its two bytes twice, so a load broadcasts
// it.
std::vector<std::uint32_t> pack_row(const Sketch& sketch, Index depth) {
  std::vector<std::uint32_t> words(round_up(sketch.steps, kTileRows) * depth, 0x01010101 * kOffset);
  const std::int8_t* bytes = sketch.bytes.data();
  for (Index i = 0; i < sketch.steps; ++i) {
    for (Index k = 0; k < depth; ++k, bytes += 2) {
      words[(i / kTileRows * depth + k) * kTileRows + i % kTileRows] =
          0x10001u * two_bytes(bytes[0] + kOffset, bytes[1] + kOffset);
    }
  }
  return words;
}

// Up to kGroup column curves, side by side.
class Group {
 public:
  // Each step is `depth` vectors of bytes, after one that takes the rows' offset out of the sums again.
  void pack(const std::vector<const Sketch*>& sketches, Index depth) {
    depth_ = depth;
    steps_ = 0;
    for (const Sketch* sketch : sketches) steps_ = std::max(steps_, round_up(sketch->steps, kTileColumns));
    std::uint16_t* const values = values_.zeros(steps_ * (depth + 1) * kGroup);
    for (Index j = 0; j < steps_; ++j) {
      for (std::size_t lane = 0; lane < sketches.size(); ++lane) {
        if (j >= sketches[lane]->steps) continue;
        const std::int8_t* const bytes = &sketches[lane]->bytes[j * 2 * depth];
        std::uint16_t* const step = values + j * (depth + 1) * kGroup + lane;
        step[0] = -kOffset * std::accumulate(bytes, bytes + 2 * depth, 0);
        for (Index k = 0; k < depth; ++k) step[(k + 1) * kGroup] = two_bytes(bytes[2 * k], bytes[2 * k + 1]);
      }
    }
  }

  // Gives the best score of the row curve against each column curve.
  void score(const std::vector<std::uint32_t>& row, std::int32_t* scores) {
    const Index rows = row.size() / depth_;
    Scores* const edge = edge_.zeros(2 * rows);
    for (Index j = 0; j < steps_; j += kTileColumns) {
      if (rows > 2048) checkpoint();
      const std::uint16_t* const columns = &values_[j * (depth_ + 1) * kGroup];
      // The best scores of the row above, for the even and the odd lanes, from the column left of the tile.
      Scores above[2][kTileColumns + 1] = {};
      for (Index i = 0; i < rows; i += kTileRows) advance(&row[i * depth_], columns, above, edge + 2 * i);
    }
    for (int lane = 0; lane < kGroup; ++lane) scores[lane] = edge[2 * (rows - 1) + lane % 2][lane / 2];
  }

 private:
  PROTCURVE_INLINE void advance(const std::uint32_t* rows, const std::uint16_t* columns,
                                Scores (&above)[2][kTileColumns + 1], Scores* edge) const {
    const Index stride = (depth_ + 1) * kGroup;
    Shorts sums[kTileRows][kTileColumns];
    PROTCURVE_UNROLL
    for (auto& row : sums) {
      for (int c = 0; c < kTileColumns; ++c) row[c] = load(columns + c * stride);
    }
    for (Index k = 1; k <= depth_; ++k, rows += kTileRows) {
      PROTCURVE_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        for (int c = 0; c < kTileColumns; ++c) {
          sums[r][c] += multiply_bytes(Shorts(broadcast(rows[r])), load(columns + c * stride + k * kGroup));
        }
      }
    }
    PROTCURVE_UNROLL
    for (int r = 0; r < kTileRows; ++r) {
      PROTCURVE_UNROLL
      for (int odd = 0; odd < 2; ++odd) {
        Scores left = edge[2 * r + odd];
        for (int c = 0; c < kTileColumns; ++c) {
          const auto both = Vector<std::uint32_t>(sums[r][c]);
          const Scores paired = above[odd][c] + (Scores(odd ? both : both << 16) >> 16);
          above[odd][c] = left;
          left = larger(larger(paired, left), above[odd][c + 1]);
        }
        above[odd][kTileColumns] = edge[2 * r + odd] = left;
      }
    }
  }

  Index steps_ = 0, depth_ = 0;
  Buffer<std::uint16_t> values_;
  Buffer<Scores> edge_;
};

}  // namespace

void elastic_estimates(Engine& engine, const PairBlock& block, Directions given) {
  const Index row_count = block.rows.size(), column_count = block.columns.size(), depth = given.count / 2;
  if (row_count == 0 || column_count == 0) return;
  Matrix<float> directions;
  directions.zeros(block.rows[0].width, given.count);
  for (Index k = 0; k < directions.rows(); ++k)
    std::copy_n(given.values + k * given.count, given.count, directions[k]);

  std::vector<Sketch> rows(row_count), columns(column_count);
  std::vector<std::vector<std::uint32_t>> packed_rows(row_count);
  parallel_for(engine, row_count + column_count, [&](Index i, int) {
    if (i < row_count) {
      rows[i] = make_sketch(block.rows[i], directions);
      packed_rows[i] = pack_row(rows[i], depth);
    } else {
      columns[i - row_count] = make_sketch(block.columns[i - row_count], directions);
    }
  });

  // A group costs as much as its longest curve, so curves of like length go together.
  std::vector<Index> order(column_count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](Index a, Index b) { return columns[a].steps > columns[b].steps; });
  constexpr Index kRowsPerTask = 64;
  const Index row_tasks = ceil_div(row_count, kRowsPerTask);
  std::vector<Group> groups(engine.threads);
  parallel_for(engine, ceil_div(column_count, kGroup) * row_tasks, [&](Index task, int worker) {
    const Index first_column = task / row_tasks * kGroup, first_row = task % row_tasks * kRowsPerTask;
    std::vector<const Sketch*> members;
    for (Index j = first_column; j < std::min(first_column + kGroup, column_count); ++j) {
      members.push_back(&columns[order[j]]);
    }
    groups[worker].pack(members, depth);
    for (Index i = first_row; i < std::min(first_row + kRowsPerTask, row_count); ++i) {
      checkpoint();
      std::int32_t scores[kGroup];
      groups[worker].score(packed_rows[i], scores);
      for (Index lane = 0; lane < Index(members.size()); ++lane) {
        const Index j = order[first_column + lane];
        if (block.wanted(i, j))
          block.output.at(i, j) = chord(scores[lane] / (rows[i].norm * columns[j].norm));
      }
      engine.done += members.size();
    }
  });
}

}  // namespace protcurve
