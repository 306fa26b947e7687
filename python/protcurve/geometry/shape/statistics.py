"""How far, and in how many directions, a set of curves spreads around its centre."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh

from ..._native.baseline import Engine
from ...errors import InputError, whole_number
from ...runtime.arrays import Floats, Indices
from ...runtime.backend import open_engine, picks_device
from ...runtime.blas import blas_threads
from ...runtime.progress import Progress, silent
from ...runtime.work import Work
from ..curves import as_array, checked_arrays, common_width
from ..metrics import metric_named
from ..sampling import Sampling
from ..structure.traces import checked_traces
from .batches import MOST_EXACT, CurveSet, Sizes
from .coordinates import Coordinates, by_fraction, by_match
from .dimension import GramBlock
from .elastic import elastic_middle, member_weights
from .published import published_middle
from .quotient import Quotient
from .spread import SPARE_COMPONENTS, estimated_spread, exact_spread
from .tangents import Middle, Tangents

Protocol = Literal["quotient", "published"]
MeanMetric = Literal["rotation", "shape"]
Center = Literal["mean", "median"]
STAGE = "shape statistics"


@dataclass(frozen=True, eq=False, repr=False)
class ShapeStatistics:
    """The spread of n curves in shape space.

    Attributes:
        radius: The mean of `distances`.
        effective_dimension: (sum of eigenvalues)^2 / (sum of their squares). At most n - 1; 0 with no spread.
        corrected_dimension: The same without the bias of a small n, for comparing groups of different
            sizes. NaN below four curves.
        dimension_error: 0 up to 2,000 curves. Past that the dimensions are estimates, and this is their
            relative standard error; the components and scores are then approximate too.
        flat_dimension: The published protocol's baseline: that ratio for the resampled curves. Else None.
        mean: The square-root velocity of the mean or median, (samples - 1, width).
        distances: From each curve to it, (n,).
        scores: Each curve's coordinates on the tangent components, (n, components).
        components: The leading principal directions, of unit norm, (components, samples - 1, width).
        converged: Whether the search for the centre met its tolerance. It finds a local minimum.
        rounds: How many times it aligned the curves.
        blocks: The parts of the Gram matrix that the dimensions come from. Each curve is in one.
    """

    protocol: Protocol
    center: Center
    metric: MeanMetric
    samples: int
    radius: float
    effective_dimension: float
    corrected_dimension: float
    dimension_error: float
    flat_dimension: float | None
    mean: Floats
    distances: Floats
    scores: Floats
    components: Floats
    converged: bool
    rounds: int
    blocks: list[GramBlock]
    _find_gram: Callable[[Floats], Floats] | None
    _traces: Sequence[Any] = ()
    _threads: int | None = None

    @cached_property
    def gram(self) -> Floats:
        """The centred Gram matrix of the curves' tangent vectors, (n, n).

        Past 2,000 curves it is found on first use, from the arrays that were passed.
        """
        return np.asarray(self._find_gram(self.distances) if self._find_gram else self.blocks[0].gram)

    @cached_property
    def eigenvalues(self) -> Floats:
        """Those of `gram`, largest first, (n,). They cost n^3, so they are found on first use."""
        return np.maximum(eigvalsh(self.gram)[::-1], 0)

    @cached_property
    def coordinates(self) -> Coordinates:
        """For traces: their mean, and each one's offsets from it. Found on first use, as `gram` may be."""
        if not self._traces:
            raise InputError(f"only curves of width 3 have coordinates, and these have {self.mean.shape[1]}")
        weights = member_weights(self.distances, self.center == "median")
        members = list(map(as_array, self._traces)), weights, int(self.distances.argmin())
        if self.metric == "rotation":
            return by_fraction(*members)
        return by_match(open_engine("cpu", self._threads), *members, self.mean)

    def mean_curve(self) -> Floats:
        """The centre of some traces in their own unit, (residues, 3), lying as the nearest of them does."""
        return self.coordinates.mean.copy()

    def mode(self, index: int, amplitudes: ArrayLike = (-2, -1, 0, 1, 2)) -> Floats:
        """`mean_curve` moved by some standard deviations of a component, (amplitudes, residues, 3).

        Args:
            index: From 0, and below the number of `components` that were asked for.
        """
        if whole_number("index", index, 0) >= (count := self.scores.shape[1]):
            raise InputError(f"there is no mode {index}: there are {count} components, counted from 0")
        return self.coordinates.mode(self.scores[:, index], np.asarray(amplitudes, float))

    def __repr__(self) -> str:
        estimated = " (estimated)" if self._find_gram else ""
        return (
            f"ShapeStatistics({len(self.distances)} curves, protocol={self.protocol!r}, "
            f"radius={self.radius:.4f}, effective_dimension={self.effective_dimension:.4g}{estimated}, "
            f"converged={self.converged})"
        )


@picks_device(lambda curves, metric, **_: Work("shapes" if metric == "rotation" else metric, curves))
def shape_statistics(
    curves: Iterable[Any],
    protocol: Protocol = "quotient",
    *,
    metric: MeanMetric = "rotation",
    center: Center = "mean",
    degree: int = 2,
    samples: int | None = None,
    components: int = 2,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> ShapeStatistics:
    """The Fréchet radius and the effective dimension of a set of curves.

    Args:
        curves: Arrays or tensors of shape (points, width), of any lengths and one width.
        protocol: "quotient" aligns every curve to the centre, so that the result ignores how each lies.
            "published" repeats the paper's released code, which averages the curves unaligned.
        metric: "rotation" suits embeddings and the frames of one chain. "shape" suits a family of structures;
            it runs on the CPU, uses no spline, and gives the centre the steps of its most central member.
        center: "mean" minimises the sum of squared distances, and "median" their plain sum.
        degree: The degree of the interpolating spline, from 1 to 5.
        samples: The times at which it is sampled. Default: 1000 per started 1000 points of the longest curve.
        components: How many tangent components to give, at most.
        device: "auto", "cpu", "cuda" or "cuda:N".
        threads: Default: every core that this process may use. The result does not depend on it.
        progress: Called as `progress(stage, done, total)`; the total grows while the search goes on.

    Raises:
        InputError: A curve is not finite or never moves, the widths differ, or memory would not suffice.

    Examples:
        >>> traces = [protein.coords for protein in pc.example() if protein.label == "trypsin-like"]
        >>> family = pc.shape_statistics(traces, metric="shape")
        >>> round(family.radius, 1), family.scores.shape
        (0.4, (11, 2))
        >>> family.mode(0, [-2, 0, 2]).shape == (3, *family.mean_curve().shape)
        True
    """
    options = Options(protocol, center, degree, samples, components, metric)
    result = next(group_statistics(curves, [], options, device, threads, progress))
    if result.mean.shape[1] != 3:
        return result
    # Few are copied, so that a caller may go on to change or reuse its arrays.
    copied = len(result.distances) <= MOST_EXACT
    traces = [as_array(curve).copy() if copied else curve for curve in curves]
    return replace(result, _traces=traces, _threads=threads)


@dataclass(frozen=True)
class Options:
    """Those of `shape_statistics`, checked."""

    protocol: Protocol
    center: Center
    degree: int
    samples: int | None
    components: int
    metric: MeanMetric = "rotation"

    def __post_init__(self) -> None:
        for name, allowed in (("protocol", Protocol), ("center", Center), ("metric", MeanMetric)):
            if (value := getattr(self, name)) not in get_args(allowed):
                raise InputError(f"{name} must be {' or '.join(map(repr, get_args(allowed)))}, not {value!r}")
        if self.protocol == "published" and self.center == "median":
            raise InputError("the published protocol has only a mean; the median needs protocol='quotient'")
        if self.protocol == "published" and self.metric != "rotation":
            raise InputError("the published protocol has only the metric 'rotation'")
        Sampling(self.degree, self.samples)
        whole_number("components", self.components, 0)


def group_statistics(
    curves: Iterable[Any],
    groups: Sequence[Indices],
    options: Options,
    device: str,
    threads: int | None,
    progress: Progress,
) -> Iterator[ShapeStatistics]:
    """The statistics of all the curves, then those of each group, which is sampled as they are.

    A group, which needs "rotation", gets at most one component.
    Its other results are its own set's, within their tolerance.
    """
    total, is_elastic = 1, metric_named(options.metric, [], False, device).for_structures
    engine = open_engine(device, threads, lambda done: progress(STAGE, min(done, total - 1), total))
    arrays = (checked_traces if is_elastic else checked_arrays)(curves, engine)
    if not arrays:
        raise InputError("shape statistics need at least one curve")
    width = common_width(curves, [array.shape[1] for array in arrays], "shape_statistics")
    samples = Sampling(options.degree, options.samples).samples_for(max(map(len, arrays)))
    whole = CurveSet(engine, arrays, options.degree, samples)
    require_statistics_memory(list(map(len, arrays)), width, samples, options.components, groups, engine)
    total += 3 * (len(arrays) + sum(map(len, groups)))

    def expect(alignments: int) -> None:
        nonlocal total
        total += alignments

    def statistics(own: CurveSet, middle: Middle, components: int) -> ShapeStatistics:
        find_gram = None
        if own.sizes.is_exact:
            tangents = middle.tangents or middle.tangents_of(engine, own.arrays)
            spread = exact_spread(tangents, middle.center, components)
        else:
            spread = estimated_spread(own, middle, components, expect)
            find_gram = partial(_whole_gram, middle.tangents_of, own.arrays, own.sizes, device, threads)
        found: dict[str, Any] = vars(spread) | {"components": _widened(spread.components, width)}
        return ShapeStatistics(
            **found,
            protocol=options.protocol,
            center=options.center,
            metric=options.metric,
            samples=len(middle.center) + 1,
            radius=float(spread.distances.mean()),
            mean=_widened(middle.center, width),
            converged=middle.converged,
            rounds=middle.rounds,
            _find_gram=find_gram,
        )

    # The kernels have their own threads, and BLAS would round differently on more of its own.
    with blas_threads(1):
        median, quotient = options.center == "median", None
        if is_elastic:
            middle = elastic_middle(engine, arrays, median, expect)
        elif options.protocol == "quotient":
            middle = (quotient := Quotient(whole, median, expect)).whole
        else:
            middle = published_middle(whole)
        result = statistics(whole, middle, options.components)
        del middle
    for members in groups:
        yield result
        with blas_threads(1):
            own, components = whole.take(members), min(options.components, 1)
            result = statistics(
                own, quotient.group(members) if quotient else published_middle(own), components
            )
    progress(STAGE, total, total)
    yield result


def _widened(curves: Floats, width: int) -> Floats:
    """A search leaves out the axes that no curve could fill."""
    missing = width - curves.shape[-1]
    return np.pad(curves, [(0, 0)] * (curves.ndim - 1) + [(0, missing)]) if missing else curves


def _whole_gram(
    tangents_of: Callable[[Engine, list[np.ndarray]], Tangents],
    arrays: list[np.ndarray],
    sizes: Sizes,
    device: str,
    threads: int | None,
    distances: Floats,
) -> Floats:
    sizes.require(sizes.at_once, f"the Gram matrix of {len(arrays):,} curves")
    with blas_threads(1):
        tangents = tangents_of(open_engine(device, threads), arrays)
        if not np.allclose(tangents.distances, distances, rtol=0, atol=1e-4):
            raise InputError("the curves have changed since shape_statistics, so their Gram matrix is lost")
        return tangents.gram()


def require_statistics_memory(
    lengths: list[int],
    width: int,
    samples: int,
    components: int,
    groups: Iterable[Indices] = (),
    engine: Engine | None = None,
) -> None:
    """Refuse what cannot fit, by the sizes that `engine` reports. The default is the CPU's."""
    whole = Sizes.of(engine or open_engine("cpu", None), lengths, width, samples)
    most_in_group = max((Sizes(whole.table[:, members]).held for members in groups), default=0)
    # A large set holds nothing while its groups are measured.
    held = whole.held + most_in_group if whole.is_exact else max(whole.held, most_in_group)
    components = min(components, whole.block - 1)
    directions = 3 + components if whole.is_exact else 5 * (components + SPARE_COMPONENTS)
    purpose = f"the shape statistics of {len(lengths):,} curves of width {width:,}"
    whole.require(held + 8 * samples * width * directions, purpose)
