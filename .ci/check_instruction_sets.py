"""Check an installed package: every instruction set that this processor runs gives the same distances."""

import os

import numpy as np

import protcurve as pc
from protcurve._native.baseline import instruction_sets

structures = [protein.coords for protein in pc.example()]
random = np.random.default_rng(0)
wide = [random.standard_normal((len(structure), 48), np.float32) for structure in structures[:8]]

results = {}
for name in instruction_sets():
    os.environ["PROTCURVE_SIMD"] = name
    parts = [pc.pdist(structures), *(pc.pdist(wide, metric) for metric in ("rotation", "fixed", "elastic"))]
    results[name] = np.concatenate(parts)
    np.testing.assert_allclose(results[name], results["baseline"], atol=2e-4, equal_nan=False)
print("These instruction sets agree:", ", ".join(results))
