"""The spectral definitions in plain float64, with every row in memory."""

import numpy as np


def clustered_curves(seed, count=24, width=13, lengths=(1, 30)):
    """Correlated, off-centre curves of mixed lengths, and clusters of one to several of them."""
    random = np.random.default_rng(seed)
    mixing = np.eye(width) + random.normal(size=(width, width)) / np.sqrt(width)
    curves = [
        (random.normal(size=(random.integers(*lengths), width)) + 0.4 * random.normal(size=width)) @ mixing
        + 3
        for _ in range(count)
    ]
    return curves, random.integers(0, 2 * count // 3, count)


def weighted_rows(curves, clusters):
    """All the rows, each row's weight, and its cluster."""
    owners = np.repeat(clusters, [len(curve) for curve in curves])
    return np.concatenate(curves, dtype=np.float64), 1 / np.bincount(clusters)[owners], owners


def standardiser(rows, weights):
    mean = np.average(rows, axis=0, weights=weights)
    deviation = np.sqrt(np.average((rows - mean) ** 2, axis=0, weights=weights))
    return lambda new: (new - mean) / deviation


def second_moment(rows, weights):
    return rows.T @ (rows * weights[:, None]) / weights.sum()


def effective_n(rows, weights, owners):
    rows = standardiser(rows, weights)(rows)
    inside = [owners == owner for owner in np.unique(owners)]
    shares = np.array([weights[mask].sum() for mask in inside]) / weights.sum()
    parts = np.array([second_moment(rows[mask], weights[mask]) for mask in inside])
    whole = np.tensordot(shares, parts, 1)
    variance = shares**2 @ ((parts - whole) ** 2).sum(axis=(1, 2)) / (1 - shares @ shares)
    return (np.trace(whole) ** 2 + max((whole**2).sum() - variance, 0)) / variance


def components(rows, weights):
    """The falling eigenvalues and eigenvectors of the standardised rows."""
    values, vectors = np.linalg.eigh(second_moment(standardiser(rows, weights)(rows), weights))
    return values[::-1], vectors[:, ::-1]


def scores(rows, weights, dimension):
    """A function from new rows to their scores on the top components of these."""
    standardise, vectors = standardiser(rows, weights), components(rows, weights)[1]
    return lambda new: standardise(new) @ vectors[:, :dimension]


def readout(rows, weights, labels, dimension):
    project = scores(rows, weights, dimension)

    def design(new):
        return np.column_stack([np.ones(len(new)), project(new)])

    root = np.sqrt(weights)
    slopes = np.linalg.lstsq(design(rows) * root[:, None], labels * root)[0]
    return lambda new: design(new) @ slopes
