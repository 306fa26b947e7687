// Large products x y' of matrices that are stored as tiles: HalfTile for plain float16, or SplitTile for 22
// bits. An entry's bits depend on its two rows alone, and not on which of them is the left one.
#pragma once

#include "cuda/tiles.cuh"

namespace protcurve::cuda {

// Launch with __launch_bounds__(kTileProductThreads, 2): a warp needs nearly all the registers it can have.
constexpr int kTileProductThreads = 128;

template <class Kind>
struct TileMatrix {
  Stored<Kind>* data;
  // In tiles.
  int rows, columns;

  PROTCURVE_HOST_DEVICE Stored<Kind>* operator[](Index row) const { return data + row * columns; }
};

// Room for a matrix of so many values.
template <class Kind>
PROTCURVE_HOST_DEVICE TileMatrix<Kind> take_tiles(Carver& carver, Index rows, Index columns) {
  return {carver.take<Stored<Kind>>(Index(tiles_for(rows)) * tiles_for(columns)), tiles_for(rows),
          tiles_for(columns)};
}

// The tile at (i, j) of a matrix of values read(row, column), which is zero past its `rows` and `columns`.
template <class Read>
__device__ __forceinline__ SumTile read_tile(int i, int j, int rows, int columns, Read read) {
  return make_tile([&](int r, int c) -> float {
    const int row = kTileSide * i + r, column = kTileSide * j + c;
    return row < rows && column < columns ? read(row, column) : 0;
  });
}

// Calls take(row, column, value) for this lane's entries of that tile, as far as they lie in the matrix.
template <class Take>
__device__ __forceinline__ void write_tile(int i, int j, int rows, int columns, const SumTile& tile,
                                           Take take) {
  for_each_own(tile, [&](int r, int c, float value) {
    const int row = kTileSide * i + r, column = kTileSide * j + c;
    if (row < rows && column < columns) take(row, column, value);
  });
}

// Fills `target` with the scaled values read(row, column). The warps of all the item's blocks share the work.
template <class Kind, class Read>
__device__ __forceinline__ void fill_tiles(TileMatrix<Kind> target, int rows, int columns, Read read) {
  const int count = target.rows * target.columns;
  for (int n = item_thread() / kWarp; n < count; n += item_threads() / kWarp) {
    target.data[n].store(
        rounded<Kind>(read_tile(n / target.columns, n % target.columns, rows, columns, read)));
  }
}

// One warp's `Side` x `Side` tiles of x y' from (top, left), over the tile columns from `begin` to `end`.
// Calls take(i, j, sums) for those that exist.
template <int Side, bool EitherWay = true, class Kind, class Take>
__device__ __forceinline__ void multiply_square(TileMatrix<Kind> x, TileMatrix<Kind> y, int top, int left,
                                                int begin, int end, Take take) {
  // Past the edge the last row is read again, which keeps branches out of the loop.
  const Stored<Kind>*down[Side], *across[Side];
#pragma unroll
  for (int n = 0; n < Side; ++n) {
    down[n] = x[min(top + n, x.rows - 1)], across[n] = y[min(left + n, y.rows - 1)];
  }
  SumTile sums[Side][Side] = {};
#pragma unroll(sizeof(Kind) == sizeof(HalfTile) || Side < 4 ? 2 : 1)
  for (int k = begin; k < end; ++k) {
    Kind a[Side], b[Side];
#pragma unroll
    for (int n = 0; n < Side; ++n) a[n] = down[n][k].load(), b[n] = across[n][k].load();
#pragma unroll
    for (int n = 0; n < Side * Side; ++n) {
      if constexpr (std::is_same_v<Kind, HalfTile>) {
        start_product(sums[n / Side][n % Side], a[n / Side], b[n % Side]);
      } else if constexpr (EitherWay) {
        add_product_either_way(sums[n / Side][n % Side], a[n / Side], b[n % Side]);
      } else {
        add_product(sums[n / Side][n % Side], a[n / Side], b[n % Side]);
      }
    }
    if constexpr (std::is_same_v<Kind, HalfTile>) await_warp();
  }
#pragma unroll
  for (int n = 0; n < Side * Side; ++n) {
    const int i = top + n / Side, j = left + n % Side;
    if (i < x.rows && j < y.rows) take(i, j, sums[n / Side][n % Side]);
  }
}

// How many blocks can share a product of so many tiles.
template <int Side = 4>
PROTCURVE_HOST_DEVICE constexpr Index tile_product_shares(Index rows, Index columns) {
  return ceil_div(rows, 2 * Side) * ceil_div(columns, 2 * Side);
}

enum class Part { kWhole, kLower };

// Calls take(i, j, sums) for this block's share of the tiles of x y', or of those with j <= i. `Side` changes
// no bit: 4 is the fastest for large products, and 1 wastes less on thin ones.
template <int Side = 4, class Kind, class Take>
__device__ __forceinline__ void multiply_tiles(TileMatrix<Kind> x, TileMatrix<Kind> y, Part part, Take take,
                                               int begin = 0, int end = -1) {
  // Blocks go down a few rows before they go across, so that those that run together share both operands.
  constexpr int kBlocksDown = 8;
  const int down = ceil_div(x.rows, 2 * Side), across = ceil_div(y.rows, 2 * Side);
  for (int n = blockIdx.y; n < down * across; n += gridDim.y) {
    const int first = n / (kBlocksDown * across) * kBlocksDown, height = min(kBlocksDown, down - first);
    const int within = n - first * across;
    const int top = ((first + within % height) * 2 + warp() / 2) * Side;
    const int left = (within / height * 2 + warp() % 2) * Side;
    if (top >= x.rows || left >= y.rows || (part == Part::kLower && left > top)) continue;
    multiply_square<Side>(x, y, top, left, begin, end < 0 ? x.columns : end,
                          [&](int i, int j, const SumTile& sums) {
                            if (part == Part::kWhole || j <= i) take(i, j, sums);
                          });
  }
}

}  // namespace protcurve::cuda
