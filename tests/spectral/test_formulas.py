import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import protcurve as pc


@pytest.mark.parametrize("gamma", [0.01, 0.25, 0.98, 1, 4])
def test_the_density_has_its_mass_and_its_median(gamma):
    lower, upper = pc.marchenko_pastur_edges(gamma)

    def mass(end):
        return quad(pc.marchenko_pastur_density, lower, end, args=(gamma,))[0] * max(1, gamma)

    assert mass(upper) == pytest.approx(1, abs=1e-6)
    assert mass(pc.marchenko_pastur_median(gamma)) == pytest.approx(0.5, abs=1e-6)
    assert not pc.marchenko_pastur_density([-1, 0, upper + 1], gamma).any()


@pytest.mark.parametrize("shape", [(1200, 300), (300, 600)])
def test_the_law_describes_white_noise(shape):
    values = np.linalg.svdvals(np.random.default_rng(0).normal(size=shape)) ** 2 / shape[0]
    gamma = shape[1] / shape[0]
    assert (values[-1], values[0]) == pytest.approx(pc.marchenko_pastur_edges(gamma), rel=0.1)
    assert np.median(values) == pytest.approx(pc.marchenko_pastur_median(gamma), rel=0.02)


@given(gamma=st.floats(0.01, 10), margin=st.floats(1.01, 100))
def test_beta_inverts_the_eigenvalue(gamma, margin):
    beta = margin * pc.bbp_threshold(gamma)
    assert pc.beta_from_eigenvalue((1 + beta) * (1 + gamma / beta), gamma) == pytest.approx(beta)
    assert 0 < pc.spike_overlap(beta, gamma) < pc.labelled_overlap(beta, gamma) < 1


def test_values_at_and_below_the_threshold():
    assert pc.beta_from_eigenvalue([0, 1, 2.25], 0.25).tolist() == [0, 0, 0]
    assert pc.spike_overlap([0, 0.25, 0.5, 1], 0.25).tolist() == [0, 0, 0, 0.6]
    assert pc.labelled_overlap(0.25, 0.25) == 0.5


@pytest.mark.parametrize("gamma", [0, -1, np.nan, np.inf])
def test_gamma_must_be_positive(gamma):
    with pytest.raises(pc.InputError, match="gamma"):
        pc.spike_overlap(1, gamma)
