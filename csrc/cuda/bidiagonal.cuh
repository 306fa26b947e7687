// Householder reduction of a matrix to bidiagonal form, which keeps its singular values, by one block.
#pragma once

#include "core/reflection.h"
#include "cuda/block.cuh"

namespace protcurve::cuda {

PROTCURVE_HOST_DEVICE inline int chain_size(int rows, int columns) {
  return rows <= columns ? 2 * rows - 1 : 2 * columns;
}

// Writes to `u` the reflector for the vector read(0) ... read(count - 1), and returns the entry that is kept.
// Ends in a barrier.
template <class T, class Read>
__device__ __forceinline__ T make_reflector(int count, Read read, T* u) {
  T squares = 0;
  for (int j = threadIdx.x; j < count; j += blockDim.x) squares += read(j) * read(j);
  const Reflection<T> reflection = reflection_for(block_reduce(squares), read(count - 1));
  for (int j = threadIdx.x; j < count; j += blockDim.x) {
    u[j] = (read(j) - (j == count - 1 ? reflection.kept : 0)) * reflection.scale;
  }
  __syncthreads();
  return reflection.kept;
}

// Destroys `matrix`. Writes the entries to `chain`, alternating between the two diagonals, and uses
// `scratch`, of twice the longer side. For a square matrix, returns whether its determinant is negative.
template <class T>
__device__ bool bidiagonalize(Rows<T> matrix, int rows, int columns, T* chain, T* scratch) {
  T *const u = scratch, *const dots = scratch + max(rows, columns);
  bool mirrors = false;
  while (columns > 0) {
    --rows;
    const T diagonal = make_reflector(columns, [&](int j) { return matrix[rows][j]; }, u);
    if (threadIdx.x == 0) *chain++ = diagonal;
    // The reflection and a negative entry cancel.
    mirrors ^= diagonal > 0;
    if (rows == 0) break;
    for_each_row_sum(
        rows, columns, [&](int i, int j) { return matrix[i][j] * u[j]; },
        [&](int i, T dot) { dots[i] = dot; });
    __syncthreads();
    for_each_entry(rows, columns, [&](int i, int j) { matrix[i][j] -= dots[i] * u[j]; });
    __syncthreads();

    --columns;
    const T beside = make_reflector(rows, [&](int i) { return matrix[i][columns]; }, u);
    if (threadIdx.x == 0) *chain++ = beside;
    mirrors ^= beside != 0;
    for (int j = threadIdx.x; j < columns; j += blockDim.x) {
      T dot = 0;
#pragma unroll 8
      for (int i = 0; i < rows; ++i) dot += matrix[i][j] * u[i];
      dots[j] = dot;
    }
    __syncthreads();
    for_each_entry(rows, columns, [&](int i, int j) { matrix[i][j] -= u[i] * dots[j]; });
    __syncthreads();
  }
  return mirrors;
}

}  // namespace protcurve::cuda
