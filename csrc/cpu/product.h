// The register tile behind every matrix product. Unlike a BLAS call it can skip a triangle or a band, hands
// its result over in registers, and sums each entry in one order wherever the entry lies.
#pragma once

#include "cpu/matrix.h"
#include "cpu/parallel.h"

namespace protcurve {

constexpr int kTileRows = kRegisters / 4;
constexpr int kTileVectors = 3;

// The left operand, read one value at a time, so that it may be transposed at no cost.
template <class T>
struct Left {
  const T* data;
  Index row_stride, depth_stride;

  Left at(Index row, Index depth) const {
    return {data + row * row_stride + depth * depth_stride, row_stride, depth_stride};
  }
};

template <class T>
Left<T> as_is(const Matrix<T>& matrix) {
  return {matrix[0], matrix.stride(), 1};
}

template <class T>
Left<T> transposed(const Matrix<T>& matrix) {
  return {matrix[0], 1, matrix.stride()};
}

template <class V>
PROTCURVE_INLINE void accumulate(V& sums, V a, V b) {
  sums += a * b;
}

template <class T, int Rows, int Vectors>
struct Tile {
  Vector<T> sums[Rows][Vectors] = {};

  // Adds left (Rows, depth) times right (depth, Vectors * lanes), for the vectors from First on.
  template <int First = 0>
  PROTCURVE_INLINE void add(Left<T> left, const T* right, Index right_stride, Index depth) {
    const T* column = left.data;
    for (Index k = 0; k < depth; ++k, column += left.depth_stride, right += right_stride) {
      Vector<T> row[Vectors];
      PROTCURVE_UNROLL
      for (int v = First; v < Vectors; ++v) row[v] = load(right + v * kLanes<T>);
      PROTCURVE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Vector<T> factor = broadcast(column[r * left.row_stride]);
        PROTCURVE_UNROLL
        for (int v = First; v < Vectors; ++v) accumulate(sums[r][v], factor, row[v]);
      }
    }
  }

  // Calls take(row, column, vector) for each vector, given the tile's corner.
  template <class Take>
  PROTCURVE_INLINE void emit(Index row, Index column, Take&& take) const {
    PROTCURVE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      PROTCURVE_UNROLL
      for (int v = 0; v < Vectors; ++v) take(row + r, column + v * kLanes<T>, sums[r][v]);
    }
  }
};

// One tile's product, stored row after row. Inlined into a loop that holds vectors of its own, a full tile
// would be spilled from the registers. Unaligned, its speed in SSE2 moves by a tenth with the code before it.
template <int Rows, int Vectors, class T>
__attribute__((noinline, aligned(64))) void tile_product(Left<T> left, const T* right, Index right_stride,
                                                         Index depth, T* result) {
  Tile<T, Rows, Vectors> tile;
  tile.add(left, right, right_stride, depth);
  tile.emit(0, 0,
            [&](Index r, Index c, auto vector) { store(result + r * Vectors * kLanes<T> + c, vector); });
}

// Covers the columns from `begin` to `end` with calls of strip(column, vectors), where `vectors` is a
// compile-time constant of at most Most.
template <class T, int Most = kTileVectors, class Strip>
PROTCURVE_INLINE void for_each_strip(Index begin, Index end, Strip&& strip) {
  for (; end - begin > (Most - 1) * kLanes<T>; begin += Most * kLanes<T>) {
    strip(begin, std::integral_constant<int, Most>());
  }
  if constexpr (Most > 1) for_each_strip<T, Most - 1>(begin, end, strip);
}

// Calls take(row, column, vector) over left (rows, depth) times right (depth, columns), in whole tiles, so
// the operands and the result must be padded as a Matrix is. depths(row, column) gives the part
// of the depth that is not zero for the tile at that corner; a tile with begin > end is skipped.
template <class T, class Depths, class Take>
void multiply_where(Left<T> left, const T* right, Index right_stride, Index rows, Index columns,
                    Depths depths, Take take) {
  for_each_strip<T>(0, columns, [&](Index column, auto vectors) {
    if (rows > 512) checkpoint();
    for (Index row = 0; row < rows; row += kTileRows) {
      const Range depth = depths(row, column);
      if (depth.begin > depth.end) continue;
      Tile<T, kTileRows, vectors> tile;
      tile.add(left.at(row, depth.begin), right + depth.begin * right_stride + column, right_stride,
               depth.end - depth.begin);
      tile.emit(row, column, take);
    }
  });
}

constexpr Range kSkipTile{1, 0};

template <class T, class Take>
void multiply(Left<T> left, const T* right, Index right_stride, Index rows, Index columns, Index depth,
              Take take) {
  multiply_where(left, right, right_stride, rows, columns, [=](auto...) { return Range{0, depth}; }, take);
}

// The `take` that stores a product in `target`.
template <class T>
auto into(Matrix<T>& target) {
  return [data = target[0], stride = target.stride()](Index row, Index column, auto vector) {
    store_as(data + row * stride + column, vector);
  };
}

// The lower triangle of M' M, and the tiles that cross its diagonal.
template <class T, class Take>
void lower_gram(const Matrix<T>& matrix, Take take) {
  multiply_where(
      transposed(matrix), matrix[0], matrix.stride(), matrix.columns(), matrix.columns(),
      [&](Index row, Index column) {
        return row + kTileRows <= column ? kSkipTile : Range{0, matrix.rows()};
      },
      take);
}

}  // namespace protcurve
