"""The compiled kernels, as one extension module for each backend. `baseline.pyi` gives their interface.

`baseline`, `avx2` and `avx512` are the same C++ for different instruction sets, and `cuda` is there if it was
built. Each offers an `Engine`, which `runtime.backend.open_engine` makes for one computation. An engine takes
contiguous float32 or float64 curves that Python has checked, and prepared curves stay inside it as handles.
"""
