"""The GPUs that tests can use: a real one, or the emulation in tests/gpu/emulator."""

import ctypes
import importlib.util
import re
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy as np
import pytest

from protcurve.runtime import backend

EMULATOR = Path(__file__).parent / "gpu" / "emulator" / f"emulated{EXTENSION_SUFFIXES[0]}"
SELF_CHECK, LOAD_CUSOLVER = backend._mismatches, backend._load_cusolver

# The shared tests that the emulator runs by default: these files, less their largest inputs.
SAMPLED = re.compile(
    r"geometry/test_(curves|distances|elastic|filtration|statistics)\.py"
    r"|spectral/|test_recoverability\.py|test_any_array\.py"
)
TOO_SLOW = re.compile(
    r"in_any_company|repeats_from_a_first_layer|cut_into_bands|memory_does_not_grow"
    r"|quotient_ignores_pose|threads_do_not_change_a_bit|the_start_leads"
    r"|wide_curves_keep|one_dimension\[emulated-(40|130)"
)


def in_sample(test):
    return SAMPLED.search(test.nodeid) and not TOO_SLOW.search(test.name)


class Settings(ctypes.Structure):
    """See emulator.h."""

    _fields_ = [
        (name, ctypes.c_int64)
        for name in (
            "memory_bytes",
            "shared_bytes",
            "checks",
            "reversed",
            "calls_until_failure",
            "capability",
            "faulty_shuffles",
            "allocated_bytes",
            "managed_allocations",
            "kept_bytes",
            "mapped_bytes",
            "streams",
        )
    ]


def present_or_skip():
    if not backend._is_usable(0):
        pytest.skip(f"no GPU: CUDA is {backend.describe_cuda()}")
    return "cuda"


@cache
def _load_emulator():
    spec = importlib.util.spec_from_file_location("emulated", EMULATOR)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module, ctypes.CDLL(str(EMULATOR))


def use_emulator(monkeypatch):
    """Makes device="cuda" the emulator, and returns its settings. Change them through `monkeypatch`."""
    if not EMULATOR.exists():
        pytest.skip("the GPU emulator is not built; see docs/contributing.md")
    module, library = _load_emulator()
    monkeypatch.setattr(backend, "_cuda_is_built", lambda: True)
    monkeypatch.setattr(backend, "_cuda_module", lambda: module)
    monkeypatch.setattr(backend, "_load_cusolver", lambda: None)
    return Settings.in_dll(library, "emulator_settings")


class DlTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("dimensions", ctypes.c_int32),
        ("type", ctypes.c_uint8 * 2),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class EmulatedArray:
    """Stands for a CuPy array. NumPy makes its DLPack capsule, which is then pointed at the emulated GPU."""

    def __init__(self, values, gpu=0):
        self.values, self.shape, self.gpu, self.copies = values, values.shape, gpu, 0
        self.library = _load_emulator()[1]
        self.library.emulator_upload.restype = ctypes.c_void_p
        self.address = self.library.emulator_upload(ctypes.c_void_p(values.ctypes.data), values.nbytes, gpu)

    def __del__(self):
        self.library.emulator_free(ctypes.c_void_p(self.address))

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, stream):
        assert stream == 1
        capsule = self.values.__dlpack__()
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = DlTensor.from_address(
            pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        )
        tensor.data, tensor.device[:] = self.address, (2, self.gpu)
        return capsule

    def get(self):
        self.copies += 1
        return np.array(self.values)
