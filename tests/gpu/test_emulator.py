import ctypes
import re

import pytest

import gpus

FAULTS = [
    "",
    "a read of a value that was never written|a race",
    "a race with an earlier write",
    "out of bounds",
    "never written",
    "the host's memory",
    "only some warps reached a barrier",
    "the host touched",
]


@pytest.mark.parametrize(("plant", "message"), list(enumerate(FAULTS)))
def test_each_planted_fault_is_found(emulator, plant, message):
    run = ctypes.CDLL(str(gpus.EMULATOR)).emulator_plant
    run.restype = ctypes.c_char_p
    found = run(plant).decode()
    assert re.search(message, found) if message else found == ""
