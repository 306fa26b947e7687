#include "cpu/bidiagonal.h"

#include "cpu/householder.h"
#include "cpu/parallel.h"

namespace protcurve {
namespace {

constexpr int kGroup = 4;

// For one group of rows, while they are in cache: finish the last left reflection (X -= u y'), apply the
// right reflector v, replace u by the last column, and add that column's combination of the rows to `sums`.
template <class T>
PROTCURVE_INLINE void sweep_group(T* entries, Index stride, Index rows, Index columns, const T* y, const T* v,
                                  T* u, T* sums) {
  T dots[kGroup], last[kGroup];
  PROTCURVE_UNROLL
  for (int r = 0; r < kGroup; ++r) dots[r] = u[r];
  subtract_and_dot(entries, stride, columns, y, v, dots);
  PROTCURVE_UNROLL
  for (int r = 0; r < kGroup; ++r) {
    u[r] = last[r] = r < rows ? entries[r * stride + columns - 1] - dots[r] * v[columns - 1] : 0;
  }
  for (Index j = 0; j < columns; j += kLanes<T>) {
    const Vector<T> v_j = load(v + j);
    Vector<T> sum = load(sums + j);
    PROTCURVE_UNROLL
    for (int r = 0; r < kGroup; ++r) {
      const Vector<T> entry = load(entries + r * stride + j) - dots[r] * v_j;
      store(entries + r * stride + j, entry);
      sum += last[r] * entry;
    }
    store(sums + j, sum);
  }
}

}  // namespace

template <class T>
void bidiagonalize(Matrix<T>& matrix, Buffer<T>& scratch, Bidiagonal<T>& result) {
  Index rows = matrix.rows(), columns = matrix.columns();
  T* y = scratch.zeros(3 * matrix.stride() + matrix.padded_rows());
  T *v = y + matrix.stride(), *sums = v + matrix.stride(), *u = sums + matrix.stride();
  result.chain.clear();
  result.mirrors = false;

  while (columns > 0) {
    --rows;
    for (Index j = 0; j < columns; j += kLanes<T>)
      store(v + j, load(matrix[rows] + j) - u[rows] * load(y + j));
    const Reflection<T> right = make_reflector(v, columns);
    result.chain.push_back(right.kept);
    // The reflection and a negative entry cancel.
    result.mirrors ^= right.kept > 0;
    if (rows == 0) break;
    if (rows * columns > 1 << 20) checkpoint();

    const Index groups = ceil_div(rows, kGroup);
    for (Index g = 0; g < groups; ++g) {
      const Index i = (rows % 2 ? g : groups - 1 - g) * kGroup;
      sweep_group(matrix[i], matrix.stride(), rows - i, columns, y, v, u + i, sums);
    }
    --columns;
    const Reflection<T> left = make_reflector(u, rows);
    result.chain.push_back(left.kept);
    result.mirrors ^= left.kept != 0;
    for (Index j = 0; j < columns; j += kLanes<T>) {
      store(y + j, left.scale * (load(sums + j) - left.kept * load(matrix[rows - 1] + j)));
      store(sums + j, Vector<T>{});
    }
  }
}

template void bidiagonalize(Matrix<float>&, Buffer<float>&, Bidiagonal<float>&);
template void bidiagonalize(Matrix<double>&, Buffer<double>&, Bidiagonal<double>&);

}  // namespace protcurve
