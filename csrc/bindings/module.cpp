// The only binding file that is compiled once per backend: it gives the module its name.
#include "bindings/bindings.h"

PYBIND11_MODULE(PROTCURVE_MODULE, module) { protcurve::bind_module(module); }
