// The only binding file that is compiled once per backend. It names the module, and lists all that is in it.
#include "bindings/bindings.h"

namespace protcurve {

EngineClass bind_engine(py::module_& module);

// Each is in the file of its name, and adds to the module and its Engine.
using Bind = void(py::module_& module, EngineClass& engine);
Bind bind_curves;
Bind bind_covariance;
Bind bind_distances;
Bind bind_elastic;
Bind bind_filtration;
Bind bind_shapes;
Bind bind_sketches;
// In bindings/cpu.
Bind bind_elastic_match;
Bind bind_footprints;
Bind bind_local;
Bind bind_neighbours;
Bind bind_small_covariance;
Bind bind_structure;

namespace cuda {
Bind bind_gpu;
}

}  // namespace protcurve

PYBIND11_MODULE(PROTCURVE_MODULE, module) {
  using namespace protcurve;
  EngineClass engine = bind_engine(module);
  bind_curves(module, engine);
  bind_covariance(module, engine);
  bind_distances(module, engine);
  bind_elastic(module, engine);
  bind_filtration(module, engine);
  bind_shapes(module, engine);
  bind_sketches(module, engine);
#ifdef PROTCURVE_CPU
  bind_elastic_match(module, engine);
  bind_footprints(module, engine);
  bind_local(module, engine);
  bind_neighbours(module, engine);
  bind_small_covariance(module, engine);
  bind_structure(module, engine);
#else
  cuda::bind_gpu(module, engine);
#endif
}
