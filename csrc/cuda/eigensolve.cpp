// cuSOLVER's divide-and-conquer eigensolver. The library is large and only this file needs it, so it is
// neither linked nor included: Python loads it, and the few routines are declared here.
#include <dlfcn.h>

#include <map>
#include <mutex>

#include "core/covariance.h"
#include "cuda/gpu.h"

namespace protcurve {
namespace cuda {
namespace {

using Handle = void*;
// CUSOLVER_EIG_MODE_VECTOR and CUBLAS_FILL_MODE_LOWER.
constexpr int kWithVectors = 1, kLower = 0;

void* library() {
  for (const char* name : {"libcusolver.so.12", "libcusolver.so.11"}) {
    if (void* found = dlopen(name, RTLD_NOW | RTLD_NOLOAD)) return found;
  }
  throw Failure("cuSOLVER is not loaded");
}

template <class... Arguments>
void call(const std::string& name, Arguments... arguments) {
  auto* const routine = reinterpret_cast<int (*)(Arguments...)>(dlsym(library(), name.c_str()));
  if (!routine) throw Failure("cuSOLVER has no " + name);
  if (const int status = routine(arguments...)) {
    throw Failure("cuSOLVER's " + name + " failed with status " + std::to_string(status));
  }
}

template <class T>
void solve_each(Engine& engine, const std::string& routine, T* matrices, Index count, int size, T* values) {
  // A handle is slow to make, and serves one thread at a time. It uses the default stream.
  static std::mutex mutex;
  static std::map<int, Handle> handles;
  Gpu gpu(engine);
  const std::lock_guard lock(mutex);
  Handle& handle = handles[engine.device];
  if (!handle) call("cusolverDnCreate", &handle);

  const Array<T> matrix = gpu.array<T>(Index(size) * size), found = gpu.array<T>(size);
  int work_size = 0;
  call(routine + "_bufferSize", handle, kWithVectors, kLower, size, matrix.data(), size, found.data(),
       &work_size);
  const Array<T> work = gpu.array<T>(work_size);
  const Array<int> info = gpu.zeros<int>(1);
  for (Index i = 0; i < count; ++i, matrices += matrix.size, values += size) {
    gpu.copy(matrix.data(), matrices, matrix.size * sizeof(T));
    call(routine, handle, kWithVectors, kLower, size, matrix.data(), size, found.data(), work.data(),
         work_size, info.data());
    if (gpu.download(info)[0] != 0) throw Failure("cuSOLVER's eigensolver did not converge");
    gpu.copy(matrices, matrix.data(), matrix.size * sizeof(T));
    gpu.copy(values, found.data(), size * sizeof(T));
  }
}

}  // namespace
}  // namespace cuda

void eigensolve(Engine& engine, float* matrices, Index count, Index size, float* values) {
  cuda::solve_each(engine, "cusolverDnSsyevd", matrices, count, size, values);
}

void eigensolve(Engine& engine, double* matrices, Index count, Index size, double* values) {
  cuda::solve_each(engine, "cusolverDnDsyevd", matrices, count, size, values);
}

}  // namespace protcurve
