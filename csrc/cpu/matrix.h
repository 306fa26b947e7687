// Aligned, padded storage, so that vector loops need no remainders.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "cpu/simd.h"

namespace protcurve {

constexpr Index kCacheLine = 64;

// Large arrays ask for huge pages, as NumPy's do: faulting in small ones can cost more than the arithmetic.
inline void* allocate(Index bytes) {
  constexpr Index kHugePage = 1 << 21;
  const Index alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

// Scratch memory that only grows. Growing discards its contents.
template <class T>
class Buffer {
 public:
  T* reserve(Index count) {
    if (count > capacity_) {
      data_.reset();
      capacity_ = 0;
      data_.reset(static_cast<T*>(allocate(count * sizeof(T))));
      capacity_ = count;
    }
    return data();
  }
  T* zeros(Index count) {
    std::fill_n(reserve(count), count, T{});
    return data();
  }
  T* data() const { return data_.get(); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  struct Free {
    void operator()(T* data) const { std::free(data); }
  };
  std::unique_ptr<T, Free> data_;
  Index capacity_ = 0;
};

// Row-major. Rows are padded to whole cache lines, and their number to a multiple of kRowPadding.
template <class T>
class Matrix {
 public:
  static constexpr Index kRowPadding = 16;

  static Index bytes(Index rows, Index columns) {
    return round_up(rows, kRowPadding) * stride_for(columns) * sizeof(T);
  }

  // Leaves the values, and the padding, undefined.
  void reshape(Index rows, Index columns) {
    rows_ = rows;
    columns_ = columns;
    stride_ = stride_for(columns);
    values_.reserve(padded_rows() * stride_);
  }
  void zeros(Index rows, Index columns) {
    reshape(rows, columns);
    values_.zeros(padded_rows() * stride_);
  }
  // Zeroes the rows past the last.
  void clear_padding_rows() { std::fill((*this)[rows_], (*this)[padded_rows()], T{}); }

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  Index padded_rows() const { return round_up(rows_, kRowPadding); }
  Index stride() const { return stride_; }
  T* operator[](Index row) { return values_.data() + row * stride_; }
  const T* operator[](Index row) const { return values_.data() + row * stride_; }

 private:
  static Index stride_for(Index columns) {
    constexpr Index kPerLine = kCacheLine / sizeof(T);
    // An odd number of lines spreads a column over every cache set.
    const Index lines = ceil_div(columns, kPerLine);
    return (lines > 2 ? lines | 1 : lines) * kPerLine;
  }

  Buffer<T> values_;
  Index rows_ = 0, columns_ = 0, stride_ = 0;
};

// A copy in another precision, with zeros for padding.
template <class From, class To>
void convert(const Matrix<From>& source, Matrix<To>& target) {
  target.zeros(source.rows(), source.columns());
  for (Index i = 0; i < source.rows(); ++i) std::copy_n(source[i], source.columns(), target[i]);
}

// A caller's contiguous matrix, with padded rows.
template <class T>
Matrix<float> padded_copy(const T* values, Index rows, Index columns) {
  Matrix<float> matrix;
  matrix.zeros(rows, columns);
  for (Index i = 0; i < rows; ++i) std::copy_n(values + i * columns, columns, matrix[i]);
  return matrix;
}

// Transposes whole squares of kLanes<To>, so both arrays must be padded to them.
template <class From, class To>
void transpose(const From* source, Index source_stride, Index rows, Index columns, To* target,
               Index target_stride) {
  for (Index j = 0; j < columns; j += kLanes<To>) {
    for (Index i = 0; i < rows; i += kLanes<To>) {
      Vector<To> square[kLanes<To>];
      PROTCURVE_UNROLL
      for (int r = 0; r < kLanes<To>; ++r) square[r] = load_as<To>(source + (i + r) * source_stride + j);
      transpose_square<To>(square);
      PROTCURVE_UNROLL
      for (int r = 0; r < kLanes<To>; ++r) store(target + (j + r) * target_stride + i, square[r]);
    }
  }
}

template <class From, class To>
void transpose(const Matrix<From>& source, Matrix<To>& target) {
  target.reshape(source.columns(), source.rows());
  transpose(source[0], source.stride(), source.rows(), source.columns(), target[0], target.stride());
}

// Fills the upper triangle of a square from its lower one. The squares of kLanes<T> on the diagonal must be
// whole already.
template <class T>
void mirror_lower(T* square, Index stride, Index size) {
  for (Index i = kLanes<T>; i < size; i += kLanes<T>) {
    transpose(square + i * stride, stride, kLanes<T>, i, square + i, stride);
  }
}

}  // namespace protcurve
