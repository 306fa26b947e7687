// Curves that are not NumPy arrays.
#pragma once

#include "bindings/bindings.h"

namespace protcurve {

// A backend that can read memory of its own sets this. It fills `view` and returns true for such a curve.
extern bool (*view_foreign_curve)(py::handle owner, Curve& view);

}  // namespace protcurve
