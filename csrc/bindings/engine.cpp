#include <pybind11/stl.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <chrono>
#include <memory>
#include <string>

#include "bindings/bindings.h"
#include "core/lapack.h"

namespace protcurve {
namespace {

void set_threads(Engine& engine, int threads) {
  require(threads >= 1 && threads <= 1024, "threads must be from 1 to 1024");
  engine.threads = threads;
}

std::unique_ptr<Engine> make_engine(int threads, int device, const py::object& report) {
  using Clock = std::chrono::steady_clock;
  // Taking the GIL can mean waiting for another Python thread, so it is done seldom.
  static constexpr std::chrono::milliseconds kInterval(100);
  auto engine = std::make_unique<Engine>();
  set_threads(*engine, threads);
  engine->device = device;
  engine->poll = [report, &done = engine->done, due = Clock::now() + kInterval]() mutable {
    if (Clock::now() < due) return;
    py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!report.is_none()) report(done.load());
    due = Clock::now() + kInterval;
  };
  return engine;
}

// The fastest comes last. A name that ends in _vnni is the module without that ending, with `Engine::vnni`.
std::vector<std::string> find_instruction_sets() {
  std::vector<std::string> names{"baseline"};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
  names.push_back("avx2");
#ifdef PROTCURVE_AVX_VNNI
  // Compilers before GCC 11 have no name for this feature.
  if (unsigned a, b, c, d; __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & 1 << 4)
    names.push_back("avx2_vnni");
#endif
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    names.push_back("avx512");
    if (__builtin_cpu_supports("avx512vnni")) names.push_back("avx512_vnni");
  }
#endif
  return names;
}

}  // namespace

void* find_lapack_routine(const char* name) {
  py::gil_scoped_acquire gil;
  const py::module_ library = py::module_::import("scipy.linalg.cython_lapack");
  return library.attr("__pyx_capi__")[name].cast<py::capsule>().get_pointer();
}

EngineClass bind_engine(py::module_& module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::invalid_argument& error) {
      py::set_error(py::module_::import("protcurve.errors").attr("InputError"), error.what());
    }
  });
  module.attr("compiler") = __VERSION__;
  module.def("instruction_sets", [names = find_instruction_sets()] { return names; });
  // Local, because several backends with the same C++ types can be loaded at once.
  EngineClass engine(module, "Engine", py::module_local());
  engine.def(py::init(&make_engine), py::arg("threads"), py::arg("device") = 0,
             py::arg("report") = py::none());
  engine.def_property("threads", [](const Engine& own) { return own.threads; }, &set_threads);
  engine.def_readwrite("vnni", &Engine::vnni);
  return engine;
}

}  // namespace protcurve
