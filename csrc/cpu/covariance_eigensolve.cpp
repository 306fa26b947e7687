// LAPACK's divide-and-conquer eigensolver, on one matrix per thread.
#include <stdexcept>
#include <vector>

#include "core/covariance.h"
#include "core/lapack.h"
#include "cpu/parallel.h"

namespace protcurve {
namespace {

template <class T>
void solve_each(Engine& engine, const char* routine, T* matrices, Index count, Index size, T* values) {
  auto* const syevd = lapack<void(char*, char*, int*, T*, int*, T*, T*, int*, int*, int*, int*)>(routine);
  parallel_for(engine, count, [&](Index index, int) {
    char job = 'V', triangle = 'L';
    int n = int(size), info = 0;
    // The documented least sizes, and room for the blocked reduction and back-transformation.
    int work_size = 1 + 6 * n + 2 * n * n + 128 * n + 8192, integer_size = 3 + 5 * n;
    std::vector<T> work(work_size);
    std::vector<int> integers(integer_size);
    syevd(&job, &triangle, &n, matrices + index * size * size, &n, values + index * size, work.data(),
          &work_size, integers.data(), &integer_size, &info);
    if (info != 0) throw std::runtime_error("LAPACK's eigensolver did not converge");
  });
}

}  // namespace

void eigensolve(Engine& engine, float* matrices, Index count, Index size, float* values) {
  solve_each(engine, "ssyevd", matrices, count, size, values);
}

void eigensolve(Engine& engine, double* matrices, Index count, Index size, double* values) {
  solve_each(engine, "dsyevd", matrices, count, size, values);
}

}  // namespace protcurve
