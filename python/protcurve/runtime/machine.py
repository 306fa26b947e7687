"""What this process may use of the machine, given taskset, cgroup and SLURM limits."""

import math
import os
import shutil
from contextvars import ContextVar
from functools import cache
from itertools import product
from pathlib import Path

import psutil

from ..errors import InputError, whole_number

MAX_THREADS = 1024
# A thread's stack, and the heap that glibc reserves for it.
THREAD_ADDRESS_SPACE = 2**23 + 2**26
MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
WORKER_LIMIT = ContextVar("worker_limit", default=0)
"""The bytes past which Dask would kill the worker that runs this task, or 0."""


@cache
def _cgroup_limits(*settings: tuple[str, ...]) -> list[list[int]]:
    """The numbers of each setting, given by its files, in every cgroup above this process that sets it."""
    limits = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        # Version 1 has a tree for each set of controllers, and version 2 one tree, which names none.
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder, names in product((group, *group.parents), settings):
            files = [CGROUPS / controllers / folder / name for name in names]
            if all(os.access(file, os.R_OK) for file in files):
                fields = " ".join(file.read_text() for file in files).split()
                if fields[0] not in ("max", "-1"):
                    limits.append([int(field) for field in fields])
    return limits


def thread_count(threads: int | None = None) -> int:
    """Check `threads`; None gives the number of cores that this process may use."""
    if threads is not None:
        return whole_number("threads", threads, 1, MAX_THREADS)
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quotas = _cgroup_limits(("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    limits += [math.ceil(quota / period) for quota, period in quotas]
    if (slurm := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdigit():
        limits.append(int(slurm))
    return max(1, min(limits))


def memory_limit() -> int:
    """The most bytes that this process can hold."""
    limits = [psutil.virtual_memory().total, WORKER_LIMIT.get()]
    limits += [size for (size,) in _cgroup_limits(("memory.max",), ("memory.limit_in_bytes",))]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def memory_taken(limit: int) -> tuple[int, int]:
    """What counts against `limit`, from `memory_limit`, and what each further thread adds by starting."""
    process = psutil.Process()
    use = process.memory_info()
    if hasattr(psutil, "RLIMIT_AS"):
        for kind, taken in ((psutil.RLIMIT_AS, use.vms), (psutil.RLIMIT_DATA, use.data)):
            if process.rlimit(kind)[0] == limit:
                return taken, THREAD_ADDRESS_SPACE
    # Mapped files can be dropped from memory.
    return use.rss - getattr(use, "shared", 0), 0


def format_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def require_memory(size: float, purpose: str, way_out: str) -> None:
    """Refuse up front what cannot fit. Small jobs skip the look-up, which would outlast them."""
    if size > 2**26 and size > (limit := memory_limit()):
        raise InputError(
            f"{purpose} needs {format_bytes(size)} of memory, and this process may use "
            f"{format_bytes(limit)}. {way_out}"
        )


def require_disk(size: float, path: Path, purpose: str, way_out: str) -> None:
    """Refuse up front what cannot be written at `path`, which need not exist yet."""
    folder = next(folder for folder in (path, *path.absolute().parents) if folder.is_dir())
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{purpose} needs {format_bytes(size)} of disk, and {folder} has {format_bytes(free)} free. "
            f"{way_out}"
        )
