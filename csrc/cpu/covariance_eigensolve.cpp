// Divide and conquer, from LAPACK. While a matrix fits the cache, our own reduction to tridiagonal form, and
// the way back from it, are faster than LAPACK's.
#include <stdexcept>
#include <vector>

#include "core/covariance.h"
#include "core/lapack.h"
#include "cpu/householder.h"
#include "cpu/panels.h"
#include "cpu/tridiagonal.h"

namespace protcurve {
namespace {

constexpr Index kLargestOwn = 1024;
// The eigenvectors that go back together: few enough to stay in the first cache.
constexpr int kTogether = 4;

// Applies the reflections, in order, to kTogether rows.
template <class T>
void reflect_rows(const Matrix<T>& reflectors, T* rows, Index stride) {
  T along[kTogether] = {};
  for (Index m = 0; m < reflectors.rows(); ++m) {
    subtract_and_dot(rows, stride, m + 1, reflectors[m], reflectors[(m + 1) % reflectors.rows()], along);
  }
}

template <class T>
class Solver {
 public:
  Solver(const char* whole, const char* tridiagonal, Index size)
      : syevd_(lapack<Syevd>(whole)), stedc_(lapack<Stedc>(tridiagonal)), size_(size) {}

  void operator()(Engine& engine, T* matrix, T* values) const {
    char job = size_ > kLargestOwn ? 'V' : 'I', triangle = 'L';
    int n = int(size_), info = 0;
    // The documented least sizes, and room for the blocked reduction and back-transformation.
    int work_size = 1 + 6 * n + 2 * n * n + 128 * n + 8192, integer_size = 3 + 5 * n;
    Buffer<T> work;
    std::vector<int> integers(integer_size);
    if (size_ > kLargestOwn) {
      syevd_(&job, &triangle, &n, matrix, &n, values, work.reserve(work_size), &work_size, integers.data(),
             &integer_size, &info);
    } else {
      Tridiagonalizer<T> reduced;
      Matrix<T> reflectors, vectors;
      const int exponent = fill(reduced, matrix);
      reduced.reduce(&reflectors);
      std::copy_n(reduced.diagonal(), n, values);
      std::vector<T> off_diagonal(reduced.off_diagonal(), reduced.off_diagonal() + n);
      vectors.zeros(n, n);
      int stride = int(vectors.stride());
      stedc_(&job, &n, values, off_diagonal.data() + 1, vectors[0], &stride, work.reserve(work_size),
             &work_size, integers.data(), &integer_size, &info);
      // A small matrix is done before a thread has started.
      const Index per_task = n < 200 ? round_up(n, kTogether) : 4 * kTogether;
      parallel_for(engine, ceil_div(n, per_task), [&](Index task, int) {
        for (Index i = task * per_task; i < std::min(size_, (task + 1) * per_task); ++i) {
          if (i % kTogether == 0) reflect_rows(reflectors, vectors[i], stride);
          std::copy_n(vectors[i], n, matrix + i * n);
          values[i] = std::ldexp(values[i], exponent);
        }
      });
    }
    if (info != 0) throw std::runtime_error("LAPACK's eigensolver did not converge");
  }

 private:
  using Syevd = void(char*, char*, int*, T*, int*, T*, T*, int*, int*, int*, int*);
  using Stedc = void(char*, int*, T*, T*, T*, int*, T*, int*, int*, int*, int*);

  // Fills in the matrix over the power of two that brings its entries near 1, and returns the exponent.
  int fill(Tridiagonalizer<T>& reduced, const T* matrix) const {
    const T scale = safe_scale(matrix, size_ * size_, 0);
    reduced.reshape(size_);
    std::vector<T> row(round_up(size_, kLanes<T>));
    for (Index i = 0; i < round_up(size_, Matrix<T>::kRowPadding); ++i) {
      for (Index j = 0; j < size_; ++j) row[j] = i < size_ ? matrix[i * size_ + j] * scale : 0;
      for (Index j = 0; j < size_; j += kLanes<T>) reduced.filler()(i, j, load(&row[j]));
    }
    return -std::ilogb(scale);
  }

  Syevd* syevd_;
  Stedc* stedc_;
  Index size_;
};

// Several matrices take a thread each. One alone shares out its last step, with the same result.
template <class T>
void solve_each(Engine& engine, const Solver<T>& solve, T* matrices, Index count, Index size, T* values) {
  if (count == 1) return solve(engine, matrices, values);
  parallel_for(engine, count, [&](Index index, int) {
    Engine one_thread;
    solve(one_thread, matrices + index * size * size, values + index * size);
  });
}

}  // namespace

void eigensolve(Engine& engine, float* matrices, Index count, Index size, float* values) {
  solve_each(engine, Solver<float>("ssyevd", "sstedc", size), matrices, count, size, values);
}

void eigensolve(Engine& engine, double* matrices, Index count, Index size, double* values) {
  solve_each(engine, Solver<double>("dsyevd", "dstedc", size), matrices, count, size, values);
}

}  // namespace protcurve
