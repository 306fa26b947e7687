// The first pass of a search: the match of sketches that keep a few directions of each step.
#include "core/elastic.h"
#include "core/sketches.h"
#include "cpu/polygon.h"

namespace protcurve {
namespace {

// (steps, directions)
std::vector<std::int8_t> sketch_bytes(const Curve& curve, const Matrix<float>& directions) {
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
  float longest = 0;
  for (Index i = 0; i < steps; ++i) {
    longest = std::max(longest, padded_dot(parts[i], parts[i], count));
    for (Index k = 0; k < count; k += kLanes<float>) {
      const Vector<float> square = load(parts[i] + k) * load(parts[i] + k);
      largest = square > largest ? square : largest;
    }
  }
  std::vector<std::int8_t> bytes(steps * count);
  if (!std::isnormal(longest)) return bytes;
  float scale = Sketch::kLargestNorm / std::sqrt(longest);
  for (int lane = 0; lane < kLanes<float>; ++lane)
    scale = std::min(scale, Sketch::kLargestValue / std::sqrt(largest[lane]));
  // Conversion truncates, which rounds down once the value is positive.
  constexpr int kOffset = Sketch::kLargestValue + 1;
  for (Index i = 0; i < steps; ++i) {
    for (Index k = 0; k < count; k += kLanes<float>) {
      const Scores rounded = __builtin_convertvector(load(parts[i] + k) * scale + (kOffset + 0.5f), Scores);
      store_as(&bytes[i * count + k], rounded - kOffset);
    }
  }
  return bytes;
}

}  // namespace

void elastic_estimates(Engine& engine, const PairBlock& block, Directions given) {
  const Index row_count = block.rows.size(), column_count = block.columns.size();
  if (row_count == 0 || column_count == 0) return;
  const Matrix<float> directions = padded_copy(given.values, block.rows[0].width, given.count);

  std::vector<std::vector<std::int8_t>> bytes(row_count + column_count);
  Sketches rows(row_count), columns(column_count);
  parallel_for(engine, bytes.size(), [&](Index i, int) {
    const Curve& curve = i < row_count ? block.rows[i] : block.columns[i - row_count];
    bytes[i] = sketch_bytes(curve, directions);
    (i < row_count ? rows[i] : columns[i - row_count]) = {bytes[i].data(), curve.points - 1, given.count};
  });
  // Curves keep different shares of their mass along the directions. A cosine evens that out, which finds far
  // more hits.
  std::vector<double> cosines(row_count * column_count);
  sketch_cosines(engine, rows, columns, given.count, cosines.data());
  for (Index i = 0; i < row_count; ++i) {
    for (Index j = 0; j < column_count; ++j) {
      if (block.wanted(i, j)) block.output.at(i, j) = chord(cosines[i * column_count + j]);
    }
  }
}

}  // namespace protcurve
