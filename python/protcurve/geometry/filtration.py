"""How far the nearest-neighbour graph of each embedding is from that of its structure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, raise_problems, whole_number
from ..runtime.backend import Work, open_engine, picks_device
from ..runtime.machine import require_memory
from ..runtime.progress import Progress, silent
from .curves import MAX_POINTS, checked_arrays, curve_name

Name = TypeVar("Name")


@dataclass(frozen=True, eq=False, repr=False)
class Filtration:
    """The differences between two k-nearest-neighbour graphs of each protein, level by level.

    Attributes:
        hamming: The entries at which the two adjacency matrices differ, (proteins, levels).
        expected: The exact mean of that count against a random cloud, (proteins, levels).
        k: The number of neighbours at each level, (proteins, levels).
        min_separation: The least distance along the chain between neighbours.
    """

    hamming: NDArray[np.int64]
    expected: NDArray[np.float64]
    k: NDArray[np.int64]
    min_separation: int

    @property
    def moment(self) -> NDArray[np.float64]:
        """Summed `hamming` over summed `expected`, (levels,): 0 is the same graph and 1 is random.

        It is NaN at a level where every point takes all its candidates, so that the graphs cannot differ.
        """
        with np.errstate(invalid="ignore"):
            return self.hamming.sum(axis=0) / self.expected.sum(axis=0)

    def __repr__(self) -> str:
        moment = np.array2string(self.moment, precision=3, threshold=6, separator=", ")
        return f"Filtration({len(self.k)} proteins, min_separation={self.min_separation}, moment={moment})"


def filtration(
    structures: Iterable[Any],
    curves: Iterable[Any],
    k_max: int = 19,
    min_separation: int = 1,
    *,
    fractions: Iterable[float] | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> Filtration:
    """Compare the k-nearest-neighbour graphs of structures and curves, for k from 1 to `k_max`.

    Each point has an edge to its k nearest other points, and ties go to the lower index. The counts equal
    those from float64 differences of the given values.

    Args:
        structures: One (residues, 3) array per protein. Any other width works too.
        curves: One (residues, width) array per protein.
        k_max: The last level.
        min_separation: Only points with |i - j| of at least this are candidates. A point with fewer than k
            candidates takes them all.
        fractions: Levels to use instead, as shares of each protein's length: k is the nearest whole number
            to fraction times length, and at least 1.

    Examples:
        >>> traces = [protein.coords for protein in pc.example()]
        >>> pc.filtration(traces, traces, k_max=3).moment
        array([0., 0., 0.])
        >>> noise = [np.random.default_rng(0).normal(size=(len(trace), 8)) for trace in traces]
        >>> pc.filtration(traces, noise, k_max=3).moment.round(1)
        array([1., 1., 1.])
    """
    results = filtrations(
        structures,
        {None: curves},
        whole_number("k_max", k_max, 1, MAX_POINTS) if fractions is None else 0,
        [min_separation],
        fractions=() if fractions is None else fractions,
        device=device,
        threads=threads,
        progress=progress,
    )
    return results[None][min_separation]


def _work(structures: Any, layers: Any, **_: Any) -> Work:
    return Work("filtration", structures, *(layers.values() if isinstance(layers, Mapping) else ()))


@picks_device(_work)
def filtrations(
    structures: Iterable[Any],
    layers: Mapping[Name, Iterable[Any]],
    k_max: int = 19,
    min_separations: Iterable[int] = (1,),
    *,
    fractions: Iterable[float] = (),
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> dict[Name, dict[int, Filtration]]:
    """`filtration` for many layers and separations, as `result[layer][min_separation]`.

    Each structure is ranked once for all layers, and each cloud's distances serve every separation. The
    levels are k = 1 to `k_max`, which may be 0, followed by the `fractions`.

    Args:
        layers: The curves of each layer, such as the result of `embed`.

    Examples:
        >>> proteins = pc.example()
        >>> layers = pc.embed(proteins, "esm2_t6_8M_UR50D", layers=[0, 5])
        >>> graphs = pc.filtrations([protein.coords for protein in proteins], layers, min_separations=[1, 6])
        >>> [round(float(graphs[layer][1].moment.mean()), 1) for layer in layers]
        [1.0, 0.7]
    """
    if not isinstance(layers, Mapping):
        raise InputError(f"layers must map each layer's name to its curves, not be a {type(layers).__name__}")
    separations = sorted({whole_number("min_separation", value, 1, MAX_POINTS) for value in min_separations})
    shares = _checked_fractions(fractions)
    k_max = whole_number("k_max", k_max, 0, MAX_POINTS)
    if k_max + len(shares) == 0:
        raise InputError("there are no levels: give k_max or at least one fraction")

    total = 0
    engine = open_engine(device, threads, lambda done: progress("filtration", done, total))
    traces = checked_arrays(structures, engine, "structure", must_move=False)
    if not traces:
        raise InputError("a filtration needs at least one protein")
    clouds = []
    for name, curves in layers.items():
        noun = "curve" if name is None else f"layer {name}: curve"
        clouds.append(checked_arrays(curves, engine, noun, must_move=False))
        _check_lengths(traces, clouds[-1], curves, noun)
    size = 8 * len(traces) * (k_max + len(shares)) * (2 + len(separations) * (1 + len(clouds)))
    require_memory(size, "the table of counts", "Ask for fewer levels.")

    lengths = np.array([len(trace) for trace in traces])
    by_share = np.maximum(1, np.floor(np.outer(lengths, shares) + 0.5)).astype(np.int64)
    levels = np.hstack([np.tile(np.arange(1, k_max + 1), (len(traces), 1)), by_share])
    total = int(lengths.sum()) * len(clouds)
    hamming, expected = engine.filtration(traces, clouds, separations, levels)
    progress("filtration", total, total)
    return {
        name: {
            value: Filtration(counts[i], expected[i], levels, value) for i, value in enumerate(separations)
        }
        for name, counts in zip(layers, hamming, strict=True)
    }


def _checked_fractions(fractions: Iterable[float]) -> list[float]:
    problem = InputError(f"fractions must be a list of numbers above 0 and at most 1, not {fractions!r}")
    try:
        shares = [float(share) for share in fractions]
    except (TypeError, ValueError):
        raise problem from None
    if not all(0 < share <= 1 for share in shares):
        raise problem
    return shares


def _check_lengths(traces: list[np.ndarray], clouds: list[np.ndarray], curves: Any, noun: str) -> None:
    if len(traces) != len(clouds):
        raise InputError(f"there are {len(traces)} structures but {len(clouds)} curves; each needs one")
    raise_problems(
        [
            f"{curve_name(curves, index, noun)} has {len(cloud)} rows, but its structure has {len(trace)}"
            for index, (trace, cloud) in enumerate(zip(traces, clouds, strict=True))
            if len(trace) != len(cloud)
        ]
    )
