"""Keeping torch and transformers safe in a process that has several threads, or that was forked."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_loading = threading.RLock()
_forked_with_torch = False


@contextmanager
def one_load_at_a_time() -> Iterator[None]:
    """While transformers loads a model, it changes torch's default dtype for the whole process.

    The garbage collector rests meanwhile: it would go through every object of those imports many times.
    """
    with _loading:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def usable_threads(threads: int) -> int:
    """Hold torch to one thread after a fork: OpenMP would wait for ever for the parent's threads."""
    if not _forked_with_torch:
        return threads
    sys.modules["torch"].set_num_threads(1)
    return 1


def _after_fork() -> None:
    global _loading, _forked_with_torch
    _loading = threading.RLock()
    _forked_with_torch = "torch" in sys.modules


os.register_at_fork(after_in_child=_after_fork)
