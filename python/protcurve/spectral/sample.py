"""The rows that a spectral statistic is computed from, grouped into clusters and read only when needed."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, raise_problems
from ..geometry.curves import as_array, as_sequence, common_width, curve_name, each_checked, real_matrix

WIDEST_COVARIANCE = 16_384
_ROWS_FOR_ROUGH_UNITS = 256
_CLUSTERS_FOR_ROUGH_UNITS = 32


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of some curves. A row weighs 1 / (the curves in its cluster).

    Attributes:
        curves: As the caller gave them; they may be lazy.
        width: The length of a row.
        groups: The curves of each cluster, including those with no chosen row.
        masks: The chosen rows of each curve. None chooses all.
        lengths: The number of rows of each curve, chosen or not.
    """

    curves: Sequence[Any]
    width: int
    groups: list[list[int]]
    masks: list[NDArray[np.bool_]] | None
    lengths: NDArray[np.int64]

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The number of chosen rows of each curve."""
        return self.lengths if self.masks is None else np.array([*map(np.count_nonzero, self.masks)])

    @cached_property
    def members(self) -> list[list[int]]:
        """The curves of each cluster that has chosen rows. From here on, only these clusters count."""
        filled = self.counts.astype(bool).tolist()
        return [group for group in self.groups if any(filled[index] for index in group)]

    @cached_property
    def cluster_rows(self) -> NDArray[np.int64]:
        counts = self.counts.tolist()
        return np.array([sum(counts[index] for index in group) for group in self.members], dtype=np.int64)

    @cached_property
    def cluster_sizes(self) -> NDArray[np.float64]:
        return np.array([len(group) for group in self.members], dtype=np.float64)

    @property
    def cluster_weights(self) -> NDArray[np.float64]:
        return self.cluster_rows / self.cluster_sizes

    @property
    def clusters(self) -> int:
        return len(self.members)

    @property
    def residues(self) -> int:
        return int(self.cluster_rows.sum())

    def chosen(self, index: int, per_row: np.ndarray) -> np.ndarray:
        """The entries of `per_row` that belong to the chosen rows of curve `index`."""
        whole = self.masks is None or self.counts[index] == len(per_row)
        return per_row if whole or self.masks is None else per_row[self.masks[index]]

    def curves_of(self, cluster: int) -> Iterator[tuple[int, np.ndarray]]:
        """The index and the chosen rows of each curve of a cluster that has any."""
        for index in self.members[cluster]:
            if self.counts[index]:
                yield index, self.chosen(index, as_array(self.curves[index]))

    def where(self, masks: Iterable[ArrayLike] | None) -> "Sample":
        """The sample of those chosen rows at which `masks`, one per curve, are true."""
        if masks is None:
            return self
        arrays = self.per_row("where", masks)
        if any(array.dtype != bool for array in arrays):
            raise InputError("where must hold one array of booleans per curve")
        if self.masks is not None:
            arrays = [new & old for new, old in zip(arrays, self.masks, strict=True)]
        return replace(self, masks=arrays)

    def only(self, cluster: int) -> "Sample":
        return replace(self, groups=[self.members[cluster]])

    def per_row(self, name: str, values: Iterable[ArrayLike]) -> list[np.ndarray]:
        """Check that `values` holds an array for each curve, with an entry for each row."""
        arrays = [np.asarray(value) for value in values]
        if len(arrays) != len(self.lengths):
            raise InputError(f"{name} has {len(arrays)} entries, but there are {len(self.lengths)} curves")
        raise_problems(
            [
                f"{name} has shape {array.shape} for {curve_name(self.curves, index)}, which has {rows} rows"
                for index, (array, rows) in enumerate(zip(arrays, self.lengths.tolist(), strict=True))
                if array.shape != (rows,)
            ]
        )
        return arrays

    @cached_property
    def rough_units(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """A shift and a scale, from a few rows, after which float32 products lose nothing to an offset."""
        step = -(-self.clusters // _CLUSTERS_FOR_ROUGH_UNITS)
        each = _ROWS_FOR_ROUGH_UNITS * step // self.clusters
        indices = (next(i for i in group if self.counts[i]) for group in self.members[::step])
        firsts = (self.chosen(index, real_matrix(self.curves[index])) for index in indices)
        rows = np.concatenate([array[:: -(-len(array) // each)].astype(np.float64) for array in firsts])
        if not np.isfinite(rows).all():
            raise self.fault()
        # A median, unlike a mean, leaves a constant coordinate exactly zero.
        shift = np.sort(rows, axis=0)[len(rows) // 2]
        spread = np.abs(rows - shift).max(axis=0)
        return shift, 1 / np.where(spread > 0, spread, spread.max() or np.abs(shift).max() or 1)

    def fault(self) -> InputError:
        """The reason why sums over the rows are not finite."""
        bad = [
            curve_name(self.curves, index)
            for cluster in range(self.clusters)
            for index, rows in self.curves_of(cluster)
            if not np.isfinite(rows).all()
        ]
        if not bad:
            return InputError("the values of one coordinate span too many orders of magnitude")
        return InputError(
            f"{bad[0]} holds NaN or infinity" + f", as do {len(bad) - 1:,} more" * (len(bad) > 1)
        )


def _cluster_ids(clusters: Iterable[Hashable] | None, count: int) -> list[Hashable]:
    if clusters is None:
        return list(range(count))
    if isinstance(clusters, str | Mapping) or not isinstance(clusters, Iterable):
        raise InputError(f"clusters must be a list with one id per curve, not {type(clusters).__name__}")
    ids = clusters.tolist() if hasattr(clusters, "tolist") else list(clusters)
    if len(ids) != count:
        raise InputError(f"clusters has {len(ids)} ids, but there are {count} curves")
    for index, name in enumerate(ids):
        if name is None or not isinstance(name, Hashable) or (name == name) is False:
            raise InputError(f"curve {index} has no usable cluster id: {name!r}")
    return ids


def make_sample(curves: Iterable[Any], clusters: Iterable[Hashable] | None = None) -> Sample:
    """Check the shapes of `curves`, and group them. `clusters` has one id per curve; None makes each its own.

    Curves and clusters are put in an order given by their contents, so that seeded results depend neither on
    the order of the input nor on the names of the clusters.
    """
    curves = as_sequence(curves)
    if not curves:
        raise InputError("there are no curves")
    ids = _cluster_ids(clusters, len(curves))
    keys = [(*array.shape, array.item(0), array.item(-1)) for array in each_checked(curves, None)]
    width = common_width(curves, [key[1] for key in keys], "a covariance")
    if width > WIDEST_COVARIANCE:
        raise InputError(
            f"the curves have width {width:,}; the limit for a covariance is {WIDEST_COVARIANCE:,}"
        )
    groups: dict[Hashable, list[int]] = {}
    for index in sorted(range(len(keys)), key=keys.__getitem__):
        groups.setdefault(ids[index], []).append(index)
    return Sample(curves, width, list(groups.values()), None, np.array([key[0] for key in keys]))
