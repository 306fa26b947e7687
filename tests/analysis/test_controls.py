import numpy as np
from scipy.stats import kstest

from protcurve.analysis import controls


def test_the_noise_is_gaussian_and_the_same_on_any_threads(monkeypatch):
    monkeypatch.setattr(controls, "VALUES_PER_DRAW", 700)
    lengths = np.array([300, 2, 900])
    curves = controls.noise(lengths, 70, 5)
    rows = np.vstack(curves)
    assert list(map(len, curves)) == list(lengths)
    assert len(np.unique(rows, axis=0)) == len(rows) and kstest(rows.ravel(), "norm").pvalue > 0.01
    assert np.array_equal(rows, np.vstack(controls.noise(lengths, 70, 5, threads=3)))
    assert not np.array_equal(rows, np.vstack(controls.noise(lengths, 70, 6)))
