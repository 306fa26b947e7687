import subprocess
import sys

import protcurve as pc
from protcurve._native import baseline


def test_info_shows_the_build_and_the_limits(command, monkeypatch):
    monkeypatch.setenv("PROTCURVE_SIMD", "baseline")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    facts = dict(line.split(":", 1) for line in command("info").out.splitlines())
    assert facts["protcurve"].strip() == pc.__version__
    assert facts["instruction set"].split()[0] == "baseline"
    assert baseline.instruction_sets()[-1] in facts["instruction set"]
    assert facts["threads"].strip() == "1"


def test_an_instruction_set_that_is_missing_is_refused(command, monkeypatch):
    monkeypatch.setenv("PROTCURVE_SIMD", "avx1024")
    result = command("info")
    assert result.status == 2
    assert "this processor runs baseline" in result.err


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_the_command_starts_without_numpy():
    assert "numpy" not in loaded_by("import protcurve.cli.app")


def test_the_kernels_need_no_heavy_package():
    loaded = loaded_by(
        "import numpy as np, protcurve as pc\n"
        "curves = list(np.random.default_rng(0).normal(size=(12, 9, 4)))\n"
        "pc.pdist(curves), pc.shape_statistics(curves, samples=20), pc.filtration(curves, curves)\n"
        "pc.search(curves, curves), pc.spectrum(curves)"
    )
    assert not loaded & {
        "torch",
        "transformers",
        "pandas",
        "matplotlib",
        "gemmi",
        "Bio",
        "zarr",
        "distributed",
    }
