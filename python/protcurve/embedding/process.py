"""Keeping torch and transformers safe in a process that has several threads, or that was forked."""

import os
import sys
import threading
from contextlib import AbstractContextManager

_loading = threading.RLock()
_forked_with_torch = False


def one_load_at_a_time() -> AbstractContextManager[bool]:
    """While transformers loads a model, it changes torch's default dtype for the whole process."""
    return _loading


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
