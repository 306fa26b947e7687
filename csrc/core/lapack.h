// SciPy's LAPACK, so that the wheel holds no second copy.
#pragma once

namespace protcurve {

// The address of the routine `name` in scipy.linalg.cython_lapack. It takes the GIL, so look routines up
// before starting threads, and never in the initialiser of a static.
void* find_lapack_routine(const char* name);

template <class Signature>
Signature* lapack(const char* name) {
  return reinterpret_cast<Signature*>(find_lapack_routine(name));
}

}  // namespace protcurve
