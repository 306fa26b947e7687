"""What this process may use of the machine, given taskset, cgroup and SLURM limits."""

import math
import os
import shutil
from pathlib import Path

import psutil

from .errors import InputError, whole_number

MAX_THREADS = 1024


def _cgroup_limits(name: str) -> list[list[str]]:
    """The fields of the cgroup v2 file `name`, in each of this process's groups that sets a limit."""
    membership = Path("/proc/self/cgroup")
    if not membership.exists():
        return []
    group = Path(membership.read_text().splitlines()[-1].split(":", 2)[2].lstrip("/"))
    files = [Path("/sys/fs/cgroup", folder, name) for folder in (group, *group.parents)]
    limits = [file.read_text().split() for file in files if os.access(file, os.R_OK)]
    return [fields for fields in limits if fields[0] != "max"]


def thread_count(threads: int | None = None) -> int:
    """Check `threads`; None gives the number of cores that this process may use."""
    if threads is not None:
        return whole_number("threads", threads, 1, MAX_THREADS)
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    limits += [math.ceil(int(quota) / int(period)) for quota, period in _cgroup_limits("cpu.max")]
    if (slurm := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdigit():
        limits.append(int(slurm))
    return max(1, min(limits))


def memory_limit() -> int:
    """The most bytes that this process can hold."""
    limits = [psutil.virtual_memory().total, *(int(size) for (size,) in _cgroup_limits("memory.max"))]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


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
