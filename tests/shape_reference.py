"""The definitions of docs/methods.md for spline curves, read literally in float64."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.linalg import svd


def default_samples(*curves):
    return -(-max(map(len, curves)) // 1000) * 1000


def resample(curve, samples, degree=2):
    spline = make_interp_spline(np.linspace(0, 1, len(curve)), curve, k=min(degree, len(curve) - 1))
    return spline(np.linspace(0, 1, samples))


def root_velocity(points):
    velocity = np.diff(points, axis=0)
    speed = np.linalg.norm(velocity, axis=1, keepdims=True)
    return velocity / np.sqrt(np.where(speed > 0, speed, 1))


def srv(curve, samples, degree=2):
    curve = np.asarray(curve, np.float64)
    q = root_velocity(resample(curve - curve[0], samples, degree))
    return q / np.linalg.norm(q)


def rotated_onto(q, target):
    left, _, right = svd(q.T @ target, lapack_driver="gesvd")
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    return q @ left @ right


def distance(a, b, metric="rotation", degree=2, samples=None):
    samples = samples or default_samples(a, b)
    width = max(a.shape[1], b.shape[1])
    p, q = (np.pad(srv(c, samples, degree), [(0, 0), (0, width - c.shape[1])]) for c in (a, b))
    return np.linalg.norm((rotated_onto(p, q) if metric == "rotation" else p) - q)


def pdist(curves, metric="rotation", **options):
    return np.array(
        [distance(a, b, metric, **options) for i, a in enumerate(curves) for b in curves[i + 1 :]]
    )


def participation(vectors):
    flat = np.reshape(vectors, (len(vectors), -1))
    flat = flat - flat.mean(axis=0)
    eigenvalues = np.linalg.eigvalsh(flat @ flat.T)
    return eigenvalues.sum() ** 2 / (eigenvalues**2).sum()


def _iterate_center(qs, center, median):
    for _ in range(2000):
        aligned = np.array([rotated_onto(q, center) for q in qs])
        distances = np.linalg.norm(aligned - center, axis=(1, 2))
        following = np.tensordot(1 / np.maximum(distances, 1e-12) if median else np.ones(len(qs)), aligned, 1)
        following /= np.linalg.norm(following)
        if np.linalg.norm(following - center) < 1e-7:
            break
        center = following
    return distances, center, aligned


def quotient(curves, samples=None, degree=2, median=False):
    """The distances to the centre, and the tangent vectors."""
    qs = [srv(curve, samples or default_samples(*curves), degree) for curve in curves]
    width = qs[0].shape[1]
    left, values, _ = svd(np.hstack(qs), full_matrices=False, lapack_driver="gesvd")
    start = (left * values)[:, :width]
    start = np.pad(start, [(0, 0), (0, width - start.shape[1])]) / np.linalg.norm(start)
    fits = [_iterate_center(qs, start * np.r_[np.ones(width - 1), sign], median) for sign in (1, -1)]
    distances, center, aligned = min(fits, key=lambda fit: (fit[0] ** (1 if median else 2)).sum())
    angles = 2 * np.arcsin(distances / 2)[:, None, None]
    return distances, (aligned - np.cos(angles) * center) / np.sinc(angles / np.pi)


def published(curves, samples=1000, degree=2):
    """The distances to the mean, the effective dimension and the flat dimension."""

    def scaled_srv(points):
        speeds = np.linalg.norm(np.diff(points, axis=0), axis=1)
        return root_velocity(points) / np.sqrt(np.sqrt(np.mean(speeds**2)) * (samples - 1))

    def again(q):
        return scaled_srv(
            resample(np.cumsum(q * np.linalg.norm(q, axis=1, keepdims=True), axis=0), samples, degree)
        )

    flat = [resample(np.asarray(curve, np.float64), samples, degree) for curve in curves]
    qs = np.array([scaled_srv(points) for points in flat])
    mean = qs.mean(axis=0)
    distances = [np.linalg.norm(rotated_onto(again(q), again(mean)) - again(mean)) for q in qs]
    size = np.linalg.norm(mean, axis=1, keepdims=True)
    offsets, direction = qs - mean, mean / size
    along = (offsets * direction).sum(axis=2, keepdims=True) * direction
    return (
        np.array(distances),
        participation(np.cumsum((offsets + along) * size, axis=1)),
        participation(flat),
    )
