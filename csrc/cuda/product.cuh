// Matrix products by one block of 256 threads. Operands are functions, so that permuting, centring or
// scaling them costs no pass over memory.
//
// An entry is summed in the order of its terms, without tensor cores. Its bits therefore depend neither on
// where it lies in a tile, nor on which operand is the left one.
#pragma once

#include "cuda/block.cuh"

namespace protcurve::cuda {

constexpr int kProductThreads = 256;

// read(index, depth), where the index is the product's row for the left operand, and its column for the
// right. Neighbouring threads read along whichever of the two is contiguous in memory.
template <bool DepthIsContiguous, class Read>
struct Operand {
  static constexpr bool kDepthIsContiguous = DepthIsContiguous;
  Read read;
};

template <class Read>
__device__ __forceinline__ Operand<true, Read> along_depth(Read read) {
  return {read};
}

// The matrix's rows, or its columns, as the vectors whose inner products are wanted.
template <class T>
__device__ __forceinline__ auto rows_of(Rows<T> matrix) {
  return along_depth([matrix](int index, int depth) { return matrix[index][depth]; });
}
template <class T>
__device__ __forceinline__ auto columns_of(Rows<T> matrix) {
  const auto read = [matrix](int index, int depth) { return matrix[depth][index]; };
  return Operand<false, decltype(read)>{read};
}

// A tile's first row and column, and the size of the whole product.
struct Place {
  int top, left, rows, columns;
};

// A square of a product. The threads form a 16 x 16 grid, and each holds 4 x 4 entries of every 64 x 64.
template <class T, int Groups = 1>
struct Tile {
  static constexpr int kGroup = 64, kSide = kGroup * Groups, kOwn = 4 * Groups;

  Place place;
  T sums[kOwn][kOwn] = {};

  __device__ explicit Tile(Place where) : place(where) {}
  __device__ int row(int i) const { return place.top + i / 4 * kGroup + threadIdx.x / 16 * 4 + i % 4; }
  __device__ int column(int j) const { return place.left + j / 4 * kGroup + threadIdx.x % 16 * 4 + j % 4; }

  // Adds the terms from `begin` to `end`. The next terms load while these are multiplied. Ends in a barrier.
  template <class Left, class Right>
  __device__ __forceinline__ void add(Left left, Right right, int begin, int end) {
    Stage& stage = block_shared<Stage>();
    T from_left[kFetched], from_right[kFetched];
    const bool has_rows = place.top + 8 * warp() < place.rows;
    for (int depth = begin - kDepth, turn = 0; depth < end; depth += kDepth, turn ^= 1) {
      const bool more = depth + kDepth < end;
      if (more) {
        fetch(left, place.top, place.rows, depth + kDepth, end, from_left);
        fetch(right, place.left, place.columns, depth + kDepth, end, from_right);
      }
      if (depth >= begin && has_rows) multiply(stage.left[turn], stage.right[turn]);
      if (more) {
        stash<Left>(from_left, stage.left[turn ^ 1]);
        stash<Right>(from_right, stage.right[turn ^ 1]);
      }
      __syncthreads();
    }
  }

 private:
  static constexpr int kDepth = Groups == 1 && sizeof(T) == 4 ? 16 : 8;
  static constexpr int kFetched = kSide * kDepth / kProductThreads;
  // The padding spreads the stores of one index over the banks.
  static constexpr int kStride = kSide + 4;
  using Panel = Four<T>[kDepth][kStride / 4];
  struct Stage {
    Panel left[2], right[2];
  };

  // Where in a panel a thread's n-th value lies. Only a constant depends on n, which keeps addresses cheap.
  template <class Side>
  static __device__ __forceinline__ unsigned index_of(int n) {
    static_assert(Side::kDepthIsContiguous || kProductThreads % kSide == 0);
    return Side::kDepthIsContiguous ? threadIdx.x / kDepth + n * (kProductThreads / kDepth)
                                    : threadIdx.x % kSide;
  }
  template <class Side>
  static __device__ __forceinline__ unsigned depth_of(int n) {
    return Side::kDepthIsContiguous ? threadIdx.x % kDepth
                                    : threadIdx.x / kSide + n * (kProductThreads / kSide);
  }

  template <class Side>
  static __device__ __forceinline__ void fetch(Side side, int first, int count, int depth, int end,
                                               T (&values)[kFetched]) {
#pragma unroll
    for (int n = 0; n < kFetched; ++n) {
      const int index = first + index_of<Side>(n), k = depth + depth_of<Side>(n);
      values[n] = index < count && k < end ? side.read(index, k) : 0;
    }
  }

  template <class Side>
  static __device__ __forceinline__ void stash(const T (&values)[kFetched], Panel& panel) {
    T* const entries = reinterpret_cast<T*>(panel);
#pragma unroll
    for (int n = 0; n < kFetched; ++n) entries[depth_of<Side>(n) * kStride + index_of<Side>(n)] = values[n];
  }

  __device__ __forceinline__ void multiply(const Panel& left, const Panel& right) {
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
      Four<T> a[Groups], b[Groups];
#pragma unroll
      for (int g = 0; g < Groups; ++g) {
        a[g] = left[k][16 * g + threadIdx.x / 16];
        b[g] = right[k][16 * g + threadIdx.x % 16];
      }
#pragma unroll
      for (int i = 0; i < kOwn; ++i) {
#pragma unroll
        for (int j = 0; j < kOwn; ++j) sums[i][j] += a[i / 4].at[i % 4] * b[j / 4].at[j % 4];
      }
    }
  }
};

// A tile whose float32 sums are short, and are added up in float64.
struct LongTile : Tile<double> {
  static constexpr int kRun = 128;
  using Tile<double>::Tile;

  template <class Left, class Right>
  __device__ __forceinline__ void add(Left left, Right right, int begin, int end) {
    for (; begin < end; begin += kRun) {
      Tile<float> run(place);
      run.add(left, right, begin, min(begin + kRun, end));
#pragma unroll
      for (int n = 0; n < 16; ++n) sums[n / 4][n % 4] += run.sums[n / 4][n % 4];
    }
  }
};

// Calls take(row, column, sum) for this thread's entries of a tile.
template <class Sums, class Take>
__device__ __forceinline__ void emit(const Sums& tile, Take take) {
#pragma unroll
  for (int i = 0; i < Sums::kOwn; ++i) {
#pragma unroll
    for (int j = 0; j < Sums::kOwn; ++j) {
      const int row = tile.row(i), column = tile.column(j);
      if (row < tile.place.rows && column < tile.place.columns) take(row, column, tile.sums[i][j]);
    }
  }
}

template <class Sums>
PROTCURVE_HOST_DEVICE constexpr Index tile_count(Index rows, Index columns) {
  return ceil_div(rows, Sums::kSide) * ceil_div(columns, Sums::kSide);
}

// Calls use(tile), with a tile of zeros, for this block's share of a product.
template <class Sums, class Use>
__device__ __forceinline__ void for_each_tile(int rows, int columns, Use use) {
  const int across = ceil_div(columns, Sums::kSide), count = tile_count<Sums>(rows, columns);
  for (int n = blockIdx.y; n < count; n += gridDim.y) {
    Sums tile(Place{n / across * Sums::kSide, n % across * Sums::kSide, rows, columns});
    use(tile);
  }
}

// Calls take(row, column, sum) for this block's share of a product.
template <class Sums, class Left, class Right, class Take>
__device__ __forceinline__ void multiply(Left left, Right right, int rows, int columns, int depth,
                                         Take take) {
  for_each_tile<Sums>(rows, columns, [&](Sums& tile) {
    tile.add(left, right, 0, depth);
    emit(tile, take);
  });
}

// The same for a product that is symmetric, or stands for one: only its lower triangle is formed.
template <class Sums, class Left, class Right, class Take>
__device__ __forceinline__ void multiply_symmetric(Left left, Right right, int size, int depth, Take take) {
  for_each_tile<Sums>(size, size, [&](Sums& tile) {
    if (tile.place.left > tile.place.top) return;
    tile.add(left, right, 0, depth);
    emit(tile, [&](int row, int column, auto sum) {
      if (column <= row) take(row, column, sum);
      if (column < row) take(column, row, sum);
    });
  });
}

}  // namespace protcurve::cuda
