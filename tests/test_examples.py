"""Runs the pipelines in examples/. SLURM is played by small scripts that run each job on this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import squareform

import protcurve as pc

EXAMPLES = Path(__file__).parents[1] / "examples"

ARRAY_SBATCH = """#!/bin/bash
set -e
last=
while [[ $1 == --* ]]; do [[ $1 != --array=* ]] || last=${1##*-}; shift; done
if [ -z "$last" ]; then bash "$@" >&2; fi
for task in $(seq "${last:-0}"); do SLURM_ARRAY_TASK_ID=$task bash "$@" >&2; done
echo "$$;cluster"
"""
WORKER_SBATCH = """#!/bin/bash
set -m
bash -c "$(cat "$1")" > worker.log 2>&1 &
echo "Submitted batch job $!"
"""
SCANCEL = '#!/bin/bash\nkill -- "-$1" 2> /dev/null\nexit 0\n'


@pytest.fixture
def pipeline(tmp_path):
    """Runs a command beside `my proteins.fa` and model.npz, and checks the matrix that it leaves."""
    rows = np.random.default_rng(0).standard_normal((4, 5, 6), np.float32)
    fasta = "".join(f">{letter}\nMKVL{letter}\n" for letter in "DEFH")
    (tmp_path / "my proteins.fa").write_text(fasta)
    np.savez(tmp_path / "model.npz", **dict(zip("DEFH", rows, strict=True)))
    (tmp_path / "bin").mkdir()
    path = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path / "user-cache")}

    def run(command, **programs):
        for name, text in programs.items():
            (tmp_path / "bin" / name).write_text(text)
            (tmp_path / "bin" / name).chmod(0o755)
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == 0, result.stderr
        matrix = pc.load_distances(tmp_path / "layer1.zarr").matrix
        np.testing.assert_array_equal(matrix, squareform(pc.pdist(rows)).astype(np.float32))

    return run


def test_slurm_array(pipeline):
    pipeline(
        [EXAMPLES / "slurm/submit.sh", "my proteins.fa", "model.npz", "1", "2", "layer1.zarr"],
        sbatch=ARRAY_SBATCH,
    )


def test_dask_jobqueue(pipeline):
    pytest.importorskip("dask_jobqueue", reason="dask-jobqueue comes with `pip install --group workflows`")
    loopback = "lo" if sys.platform == "linux" else "lo0"
    options = ["--interface", loopback, "--model", "model.npz", "--layer", "1", "--jobs", "1", "--cores", "1"]
    command = [sys.executable, EXAMPLES / "jobqueue.py", "my proteins.fa", "layer1.zarr", *options]
    pipeline(command, sbatch=WORKER_SBATCH, scancel=SCANCEL)


def test_snakemake(pipeline):
    snakemake = shutil.which("snakemake", path=Path(sys.executable).parent) or shutil.which("snakemake")
    if snakemake is None:
        pytest.skip("snakemake comes with `pip install --group workflows`")
    config = ["proteins=my proteins.fa", "model=model.npz", "layer=1", "shards=2"]
    pipeline([snakemake, "-s", EXAMPLES / "Snakefile", "--cores", "2", "--config", *config])
