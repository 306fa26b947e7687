#include "cpu/tridiagonal.h"

#include "cpu/householder.h"
#include "cpu/parallel.h"

namespace protcurve {

// For one block of rows: finish the last reflection, A -= v w' + w v', and add A u to `product` in the same
// pass, so that the matrix is read once per step.
template <class T>
PROTCURVE_INLINE void Tridiagonalizer<T>::sweep_block(Index first, Index end, const T* v, const T* w,
                                                      const T* u, T* product) {
  Vector<T> row_sums[kSide];
  Vector<T> own{};
  T* entries = matrix_.data() + offset(first, 0);
  PROTCURVE_UNROLL
  for (int group = 0; group < kSide; group += kGroup) {
    Vector<T> sums[kGroup] = {};
    if (first + group < end) {
      Vector<T> v_i[kGroup], w_i[kGroup], u_i[kGroup];
      PROTCURVE_UNROLL
      for (int r = 0; r < kGroup; ++r) {
        const Index i = first + group + r;
        v_i[r] = broadcast(v[i]), w_i[r] = broadcast(w[i]), u_i[r] = broadcast(u[i]);
      }
      const auto update = [&](int r, Vector<T> v_j, Vector<T> w_j) {
        const Vector<T> entry = load(entries + r * kSide) - v_i[r] * w_j - w_i[r] * v_j;
        store(entries + r * kSide, entry);
        return entry;
      };
      for (Index j = 0; j < first; j += kSide, entries += kGroup * kSide) {
        const Vector<T> v_j = load(v + j), w_j = load(w + j), u_j = load(u + j);
        Vector<T> column_sum = load(product + j);
        PROTCURVE_UNROLL
        for (int r = 0; r < kGroup; ++r) {
          const Vector<T> entry = update(r, v_j, w_j);
          column_sum += entry * u_i[r];
          sums[r] += entry * u_j;
        }
        store(product + j, column_sum);
      }
      Vector<T> column_sum{};
      PROTCURVE_UNROLL
      for (int r = 0; r < kGroup; ++r) column_sum += update(r, load(v + first), load(w + first)) * u_i[r];
      own += column_sum;
      entries += kGroup * kSide;
    }
    PROTCURVE_UNROLL
    for (int r = 0; r < kGroup; ++r) row_sums[group + r] = sums[r];
  }
  if (first > 0) own += sum_each<T>(row_sums);
  store(product + first, load(product + first) + own);
}

template <class T>
void Tridiagonalizer<T>::reduce(Matrix<T>* reflectors) {
  const Index padded = round_up(size_, kSide);
  T* v = vectors_.zeros(4 * padded);
  T *w = v + padded, *u = w + padded, *product = u + padded;
  diagonal_.reserve(size_);
  off_diagonal_.reserve(size_)[0] = 0;
  if (reflectors) reflectors->zeros(size_, size_);

  for (Index m = size_ - 1; m >= 0; --m) {
    const T* row = matrix_.data() + offset(m, 0);
    const T v_m = v[m], w_m = w[m];
    for (Index j = 0; j <= m; j += kSide)
      store(u + j, load(row + j * kGroup) - v_m * load(w + j) - w_m * load(v + j));
    diagonal_[m] = u[m];
    if (m == 0) break;
    off_diagonal_[m] = make_reflector(u, m).kept;
    if (reflectors) std::copy_n(u, m, (*reflectors)[m]);
    if (m > 1024) checkpoint();

    // Sweeping back and forth starts each pass in the part that is still in cache.
    const Index blocks = ceil_div(m, kSide);
    for (Index b = 0; b < blocks; ++b) sweep_block((m % 2 ? b : blocks - 1 - b) * kSide, m, v, w, u, product);

    const T half = padded_dot(product, u, m) / 2;
    for (Index j = 0; j < m; j += kSide) {
      store(w + j, lane_numbers<T>(j - m) < 0 ? load(product + j) - half * load(u + j) : Vector<T>{});
      store(product + j, Vector<T>{});
    }
    std::swap(u, v);
  }
}

template class Tridiagonalizer<float>;
template class Tridiagonalizer<double>;

}  // namespace protcurve
