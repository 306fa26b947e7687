"""The Fréchet mean or median of traces under the `shape` metric, and their tangent vectors there."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ..._native.baseline import Engine
from ...runtime.arrays import Floats
from ..curves import MAX_POINTS
from ..structure.traces import polygon_of, polygon_srv
from .dimension import centre
from .tangents import RESOLUTION, Middle, Tangents, log_map

MOST_ROUNDS = 100
LEAST_GAIN = 1e-5
"""The search ends once a round lowers the cost by less than this share."""
MOST_STARTS, MOST_JUDGES = 32, 256


def elastic_middle(
    engine: Engine, traces: list[np.ndarray], median: bool, expect: Callable[[int], None]
) -> Middle:
    """Match every trace to the centre, average the steps that meet each of its own, rescale, and repeat.

    The centre keeps the number of steps of the trace that it starts from.
    """
    srvs = [polygon_srv(trace) for trace in traces]
    # A median could never leave a trace that it started on, so it starts from the mean.
    if median:
        best = center = elastic_middle(engine, traces, False, expect).center
    else:
        best = center = srvs[_most_central(engine, traces, expect)]
    least, rounds, power = np.inf, 0, 1 if median else 2
    while rounds < MOST_ROUNDS:
        rounds += 1
        expect(len(traces))
        matches = engine.match_shapes(traces, polygon_of(center))
        distances = np.array([distance for distance, _, _ in matches])
        if (cost := np.mean(distances**power)) >= least * (1 - LEAST_GAIN) - RESOLUTION**power:
            break
        best, least, center = center, cost, np.zeros_like(center)
        for weight, srv, (_, turn, pairs) in zip(
            member_weights(distances, median), srvs, matches, strict=True
        ):
            center[pairs[:, 1]] += weight * srv[pairs[:, 0]] @ turn
        center /= np.linalg.norm(center)
    return Middle(best, partial(_tangents_at, best), converged=rounds < MOST_ROUNDS, rounds=rounds)


def member_weights(distances: Floats, median: bool) -> Floats:
    """The share of each curve in the centre."""
    weights = 1 / np.maximum(distances, RESOLUTION / 10) if median else np.ones(len(distances))
    return weights / weights.sum()


def _most_central(engine: Engine, traces: list[np.ndarray], expect: Callable[[int], None]) -> int:
    """Of the traces of most usual length, the nearest to an even sample. Order and pose play no part."""
    lengths = np.array([len(trace) for trace in traces])
    sizes = np.array([np.std(trace - trace.mean(axis=0), dtype=float) for trace in traces])
    order = np.lexsort([sizes, lengths])
    judges = [traces[index] for index in order[:: 1 + len(order) // MOST_JUDGES]]
    oddness = np.abs(lengths[order] - np.median(lengths)) + np.abs(np.linspace(-0.2, 0.2, len(order)))
    starts = order[np.argsort(oddness, kind="stable")[:MOST_STARTS]]
    expect(len(starts) * len(judges))
    costs = [sum(match[0] ** 2 for match in engine.match_shapes(judges, traces[start])) for start in starts]
    return int(starts[np.argmin(np.round(costs, 6))])


def _tangents_at(center: Floats, engine: Engine, traces: list[np.ndarray]) -> Tangents:
    """A step that meets none of the centre's has axes of its own, named by its gap and its place in that gap.

    So members that share an insertion share a direction. Only the Gram matrix holds those axes.
    """
    matches = engine.match_shapes(traces, polygon_of(center))
    distances, _, scales, shifts = log_map(np.array([distance for distance, _, _ in matches]))
    vectors, inserted, places = -shifts[:, None, None] * center, [], []
    for vector, scale, trace, (_, turn, pairs) in zip(vectors, scales, traces, matches, strict=True):
        srv = scale * polygon_srv(trace) @ turn
        vector[pairs[:, 1]] += srv[pairs[:, 0]]
        steps = np.delete(np.arange(len(srv)), pairs[:, 0])
        last_step, gap = np.vstack([[-1, -1], pairs])[np.searchsorted(pairs[:, 0], steps)].T
        inserted.append(srv[steps])
        places.append((gap + 1) * MAX_POINTS + steps - last_step)
    rows = vectors.reshape(len(traces), -1)

    def gram() -> Floats:
        owners = np.repeat(np.arange(len(traces)), list(map(len, places)))
        names, axes = np.unique(np.concatenate(places), return_inverse=True)
        products = rows @ rows.T
        for values in np.concatenate(inserted).T:
            part = csr_array((values, (owners, axes)), shape=(len(traces), len(names)))
            products += (part @ part.T).toarray()
        return centre(products)

    return Tangents(
        distances,
        gram,
        lambda weights: np.tensordot(weights, vectors, 1),
        lambda directions: rows @ directions.reshape(len(directions), -1).T,
    )
