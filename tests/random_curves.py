"""Seeded curves of the kinds that stress the kernels."""

import numpy as np

KINDS = ["walk", "cloud", "tokens", "smooth", "graded"]


def random_curve(rng, points, width, kind="walk"):
    noise = rng.normal(size=(points, width))
    if kind == "tokens":
        # Like a model's layer 0: a few distinct rows, often repeated.
        letters = rng.integers(0, min(points, 6), points)
        letters[:2] = 0, 1
        return noise[letters]
    if kind == "smooth":
        return noise.cumsum(axis=0).cumsum(axis=0)
    if kind == "graded":
        return noise * np.arange(1.0, width + 1) ** -3
    return noise.cumsum(axis=0) if kind == "walk" else noise


def random_rotation(rng, width):
    rotation = np.linalg.qr(rng.normal(size=(width, width)))[0]
    rotation[:, 0] *= np.sign(np.linalg.det(rotation))
    return rotation
