// Householder reduction of a symmetric matrix to tridiagonal form.
#pragma once

#include "cpu/matrix.h"

namespace protcurve {

// It eliminates from the last row up, so that rows stay aligned as they shorten. Put the largest entries
// last: small eigenvalues of a graded matrix then keep their relative accuracy.
template <class T>
class Tridiagonalizer {
 public:
  void reshape(Index size) {
    size_ = size;
    matrix_.reserve(offset(round_up(size, Matrix<T>::kRowPadding), 0));
  }

  // The `take` that fills the matrix from a product. It needs the lower triangle, with whole vectors.
  auto filler() {
    return [data = matrix_.data()](Index row, Index column, Vector<T> vector) {
      if (column <= row) store(data + offset(row, column), vector);
    };
  }

  // If asked, row m of `reflectors` gets the u of the reflection I - u u' that acts on the first m axes.
  void reduce(Matrix<T>* reflectors = nullptr);

  const T* diagonal() const { return diagonal_.data(); }
  // Entry k joins rows k - 1 and k.
  const T* off_diagonal() const { return off_diagonal_.data(); }

 private:
  static constexpr int kSide = kLanes<T>;
  static constexpr int kGroup = std::min(kSide, kRegisters / 8);

  // Squares on the diagonal are whole. Rows are interleaved in groups, in the order that a sweep reads them.
  static Index offset(std::size_t row, std::size_t column) {
    const std::size_t block = row / kSide, within = row % kSide;
    return (block + 1) * kSide * (block * (kSide / 2) + within / kGroup * kGroup) + column * kGroup +
           row % kGroup * kSide;
  }

  void sweep_block(Index first, Index end, const T* v, const T* w, const T* u, T* product);

  Index size_ = 0;
  Buffer<T> matrix_, vectors_, diagonal_, off_diagonal_;
};

}  // namespace protcurve
