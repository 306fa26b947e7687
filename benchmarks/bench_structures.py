"""The `rotation` distance in 3D, against the one matrix product that it cannot do without."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import ssyrk
from scipy.spatial.distance import squareform
from threadpoolctl import threadpool_limits

import protcurve as pc

from .harness import Row, Settings, best_time, largest_difference
from .plain_numpy import srv

CURVES = 5000


def rows(settings: Settings) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    domains = [protein.coords for protein in settings.proteins if len(protein.sequence) <= 1000]
    curves = [domain + rng.normal(scale=0.5, size=domain.shape) for domain in (domains * 5)[:CURVES]]
    seconds, ours = best_time(lambda: pc.pdist(curves, device="cpu", threads=settings.threads))

    stacked = np.asfortranarray(np.hstack([srv(curve) for curve in curves]), dtype=np.float32)
    product = np.zeros((3 * len(curves),) * 2, np.float32, order="F")
    with threadpool_limits(settings.threads):
        baseline_seconds, _ = best_time(lambda: ssyrk(1, stacked, c=product, trans=1, overwrite_c=True))
    blocks = product[:3, 3:].reshape(3, -1, 3).transpose(1, 0, 2).astype(np.float64)
    values = np.linalg.svd(blocks, compute_uv=False)
    values[:, 2] *= np.sign(np.linalg.det(blocks))
    difference = largest_difference(squareform(ours)[0, 1:], np.sqrt(2 - 2 * values.sum(axis=1)))
    work = f"`rotation` in 3D, {len(curves):,} curves"
    yield Row(
        work, "The float32 product q q' alone (BLAS `ssyrk`)", seconds, baseline_seconds, 0.6, difference
    )
