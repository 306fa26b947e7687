"""Calls geomstats in its own environment, since version 2.8.0 needs an older NumPy."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .harness import Settings


def run_geomstats(
    settings: Settings, task: str, curves: list[np.ndarray], threads: int
) -> tuple[float, np.ndarray] | None:
    """The seconds and the answers of a task of geomstats_worker.py, or None without that environment."""
    if settings.geomstats_python is None:
        print(f"geomstats {task}: skipped, as --geomstats-python was not given", file=sys.stderr)
        return None
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "curves.npz"), Path(folder, "result.npz")
        np.savez(source, *curves)
        command = [
            settings.geomstats_python,
            Path(__file__).with_name("geomstats_worker.py"),
            task,
            source,
            target,
        ]
        subprocess.run(command, check=True, env={**os.environ, "OPENBLAS_NUM_THREADS": str(threads)})
        with np.load(target) as result:
            return float(result["seconds"]), result["values"]
