"""The spiked covariance model: white noise of variance 1, plus variance beta along a few directions.

`gamma` is the aspect ratio, coordinates over independent samples. An overlap is a squared cosine.
The functions of `eigenvalue` and `beta` take a number or an array, and return the same shape.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError

TRACY_WIDOM_5_PERCENT = -3.18
_MEDIAN_NODES = 8192


def _checked(gamma: float) -> float:
    if not 0 < gamma < math.inf:
        raise InputError(f"gamma must be a positive number, not {gamma!r}")
    return float(gamma)


def marchenko_pastur_edges(gamma: float) -> tuple[float, float]:
    """The least and the greatest nonzero sample eigenvalue of pure noise, (1 -+ sqrt(gamma))^2.

    Examples:
        >>> pc.marchenko_pastur_edges(0.25)
        (0.25, 2.25)
    """
    root = math.sqrt(_checked(gamma))
    return (1 - root) ** 2, (1 + root) ** 2


def marchenko_pastur_density(eigenvalue: ArrayLike, gamma: float) -> NDArray[np.float64]:
    """The density of the sample eigenvalues of pure noise.

    It integrates to min(1, 1/gamma): with more coordinates than samples, the rest lies at zero.

    Examples:
        >>> pc.marchenko_pastur_density([0.1, 1, 3], 0.25).round(3)
        array([0.   , 0.616, 0.   ])
    """
    lower, upper = marchenko_pastur_edges(gamma)
    x = np.asarray(eigenvalue, dtype=np.float64)
    height = np.sqrt(np.maximum((upper - x) * (x - lower), 0))
    return height / (2 * np.pi * gamma * np.where(x == 0, 1, x))


def marchenko_pastur_median(gamma: float) -> float:
    """The median of the nonzero sample eigenvalues of pure noise.

    Examples:
        >>> round(pc.marchenko_pastur_median(1), 3)
        0.653
    """
    # With x = 1 + gamma - 2 sqrt(gamma) cos(angle), the density in the angle is smooth at both edges.
    angles = np.linspace(0, np.pi, 2 * _MEDIAN_NODES + 1)
    x = 1 + gamma - 2 * math.sqrt(_checked(gamma)) * np.cos(angles)
    mass = np.cumsum(np.sin(angles[1::2]) ** 2 / x[1::2])
    return float(np.interp(mass[-1] / 2, mass, x[2::2]))


def tracy_widom_lower_limit(n: float, width: int) -> float:
    """What the top eigenvalue of `n` independent rows of pure noise exceeds 95% of the time."""
    u, v = math.sqrt(n - 0.5), math.sqrt(width - 0.5)
    return ((u + v) ** 2 + TRACY_WIDOM_5_PERCENT * (u + v) * (1 / u + 1 / v) ** (1 / 3)) / n


def bbp_threshold(gamma: float) -> float:
    """The beta, sqrt(gamma), below which PCA cannot find a direction without labels.

    Examples:
        >>> pc.bbp_threshold(0.25)
        0.5
    """
    return math.sqrt(_checked(gamma))


def beta_from_eigenvalue(eigenvalue: ArrayLike, gamma: float) -> NDArray[np.float64]:
    """Invert eigenvalue = (1 + beta)(1 + gamma/beta); 0 inside the bulk.

    `eigenvalue` is in units of the noise variance.

    Examples:
        >>> pc.beta_from_eigenvalue([2, 2.5], 0.25)
        array([0., 1.])
    """
    x = np.asarray(eigenvalue, dtype=np.float64)
    inside = x <= marchenko_pastur_edges(gamma)[1]
    excess = x - 1 - gamma
    return np.where(inside, 0, (excess + np.sqrt(np.maximum(excess**2 - 4 * gamma, 0))) / 2)[()]


def spike_overlap(beta: ArrayLike, gamma: float) -> NDArray[np.float64]:
    """The overlap of a spike with its sample eigenvector: (1 - gamma/beta^2) / (1 + gamma/beta).

    It is 0 at and below the threshold.

    Examples:
        >>> pc.spike_overlap([0.25, 1], 0.25)
        array([0. , 0.6])
    """
    threshold = bbp_threshold(gamma)
    strength = np.maximum(np.asarray(beta, dtype=np.float64), threshold)
    return (1 - (threshold / strength) ** 2) / (1 + gamma / strength)


def labelled_overlap(beta: ArrayLike, gamma: float) -> NDArray[np.float64]:
    """The overlap of a spike with the direction that its labels give: beta / (beta + gamma).

    Labels have no threshold.

    Examples:
        >>> pc.labelled_overlap([0.25, 1], 0.25)
        array([0.5, 0.8])
    """
    strength = np.asarray(beta, dtype=np.float64)
    return strength / (strength + _checked(gamma))
