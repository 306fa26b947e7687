"""How often a query has an unrelated hit this good, among so many targets."""

import base64
import logging
import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from ..errors import InputError
from ..runtime.arrays import Floats
from ..runtime.digests import fingerprint
from ..runtime.records import Record, read_record, write_record
from .index import Index, describe_origin, is_same_layer
from .sketches import COMPONENTS, Basis

KIND = "protcurve calibration"
SHIPPED = Path(__file__).with_name("calibrations")

# All but the last are read off the queries. That one continues their best tenth as an exponential tail.
CHANCES = np.array([0.99, 0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.025, 1e-30])
TAIL_SHARE = 0.1
# Queries beyond these shares of the fit's lengths are treated as if at them.
LENGTH_SHARES = 0.02, 0.98
LEAST_SPREAD = 0.2


@dataclass(frozen=True, eq=False)
class Null:
    """The law of a query's best unrelated score, where higher is better.

    Short queries reach far higher scores by chance than long ones, so one law follows the query's length.
    Where that is lenient it rests on few folds, and fails on others. So a hit must pass the law of all too.

    Attributes:
        sizes: Numbers of targets, rising.
        lengths: Those of a short query and a long one.
        thresholds: The scores that have each of CHANCES, (sizes, 3, CHANCES): for those two, and for all.
        of_cosines: The scores end at 1, and are stretched so that the chance ends there too.
    """

    sizes: Floats
    lengths: Floats
    thresholds: Floats
    of_cosines: bool

    @classmethod
    def fit(
        cls, best: Floats, query_lengths: ArrayLike, sizes: ArrayLike, of_cosines: bool = False
    ) -> "Null":
        """From each query's best unrelated score among each number of targets, (queries, sizes)."""
        lengths = np.quantile(np.asarray(query_lengths, float), LENGTH_SHARES)
        weights = _length_weights(query_lengths, lengths)
        thresholds = np.maximum.accumulate(
            [_thresholds(own, weights) for own in _stretched(best, of_cosines).T]
        )
        return cls(np.asarray(sizes, float), lengths, thresholds, of_cosines)

    def chance(self, scores: ArrayLike, query_lengths: ArrayLike, targets: int) -> Floats:
        """The chance of each score. The first axis of `scores` goes with `query_lengths`."""
        shares = [np.interp(np.log(targets), np.log(self.sizes), one) for one in np.eye(len(self.sizes))]
        weights = _length_weights(query_lengths, self.lengths)
        laws = np.tensordot(shares, self.thresholds, 1), self.thresholds[-1]
        own, largest = (np.maximum(weights @ law[:2], law[2]) for law in laws)
        levels, rates = np.log(-np.log1p(-CHANCES)), _stretched(scores, self.of_cosines)
        for row, found in enumerate(rates):
            # The rate of hits grows at most in proportion to the targets, and less where they are related. So
            # this is high beyond the fit; within it, it has the rare hits that few targets seldom show.
            in_proportion = np.interp(found, largest[row], levels) + np.log(targets / self.sizes[-1])
            rates[row] = np.maximum(np.interp(found, own[row], levels, left=np.inf), in_proportion)
        return -np.expm1(-np.exp(rates))


def two_digits(chances: Floats) -> list[float]:
    """For a table: a fit tells no more."""
    return [float(f"{chance:.2g}") for chance in chances]


def _stretched(scores: ArrayLike, are_cosines: bool) -> Floats:
    values = np.array(scores, float)
    return -np.log(np.maximum(1 - values, 1e-15)) if are_cosines else values


def _length_weights(query_lengths: ArrayLike, lengths: Floats) -> Floats:
    """The shares of the short and the long law, (queries, 2). Noise falls as the root of the length."""
    short = np.interp(np.asarray(query_lengths, float) ** -0.5, lengths[::-1] ** -0.5, [0, 1])
    return np.column_stack([short, 1 - short])


def _quantile_line(scores: Floats, weights: Floats, share: float) -> Floats:
    """The ends of the line that has this share of the scores below it."""

    def loss(ends: Floats) -> float:
        errors = scores - weights @ ends
        return float(np.maximum(share * errors, (share - 1) * errors).mean())

    return minimize(loss, np.quantile(scores, [share, share]), method="Nelder-Mead", tol=1e-7).x


def _thresholds(scores: Floats, weights: Floats) -> Floats:
    """One shape of law for all lengths, with a middle and a spread that follow the length."""
    middle, high = (_quantile_line(scores, weights, share) for share in (0.5, 1 - TAIL_SHARE))
    spread = np.maximum(high - middle, LEAST_SPREAD * scores.std() or 1)
    standard = _levels((scores - weights @ middle) / (weights @ spread))
    return np.vstack([middle[:, None] + spread[:, None] * standard, _levels(scores)])


def _levels(scores: Floats) -> Floats:
    """The score that has each of CHANCES."""
    levels, tail = np.quantile(scores, 1 - CHANCES[:-1]), np.quantile(scores, 1 - TAIL_SHARE)
    decay = (scores[scores >= tail] - tail).mean()
    return np.append(levels, levels[-1] + decay * np.log(CHANCES[-2] / CHANCES[-1]))


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What `calibrate` learns of one layer of a model.

    Attributes:
        origin: The model, its revision and the layer.
        basis: The whitening of its indexes.
        nulls: The law of each kind of score: "elastic" is exact, and the others are of sketches.
        queries: How many were searched for the fit.
    """

    origin: Record
    basis: Basis
    nulls: dict[str, Null]
    queries: int

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Calibration":
        record = read_record(Path(path).expanduser(), KIND)
        basis = np.frombuffer(base64.b64decode(record["basis"]), "<f2").reshape(-1, COMPONENTS)
        nulls = {
            kind: Null(**null | {name: np.array(null[name]) for name in ("sizes", "lengths", "thresholds")})
            for kind, null in record["nulls"].items()
        }
        return cls(record["origin"], basis.astype(np.float32), nulls, record["queries"])

    @property
    def key(self) -> str:
        """Changes with the content."""
        return fingerprint([self.basis, *(null.thresholds for null in self.nulls.values())])

    def store(self, path: Path) -> None:
        nulls = {
            kind: vars(null) | {"thresholds": null.thresholds.round(5)} for kind, null in self.nulls.items()
        }
        basis = base64.b64encode(self.basis.astype("<f2").tobytes()).decode()
        write_record(path, KIND, vars(self) | {"nulls": nulls, "basis": basis})

    def __repr__(self) -> str:
        return f"Calibration({describe_origin(self.origin)}, {self.queries:,} queries)"


GivenCalibration = str | os.PathLike[str] | Calibration | None


@cache
def _shipped() -> list[Calibration]:
    return [Calibration.load(path) for path in sorted(SHIPPED.glob("*.json"))]


def find_calibration(
    origin: Record, given: GivenCalibration = None, index: Index | None = None
) -> Calibration | None:
    """The one that is `given`, which must suit this layer and index; or else a shipped one that does."""

    def has_basis(calibration: Calibration) -> bool:
        return index is None or np.array_equal(calibration.basis, index.basis)

    if given is None:
        return next((one for one in _shipped() if is_same_layer(one.origin, origin) and has_basis(one)), None)
    calibration = given if isinstance(given, Calibration) else Calibration.load(given)
    if not is_same_layer(calibration.origin, origin):
        raise InputError(
            f"the calibration is for {describe_origin(calibration.origin)}, not {describe_origin(origin)}"
        )
    if not has_basis(calibration):
        raise InputError(
            f"the calibration is not the one that the index was built with. {_way(origin, index)}"
        )
    return calibration


def calibration_of(sets: Iterable[Any], given: GivenCalibration = None) -> Calibration | None:
    """The calibration for some sets of curves. Plain arrays have none of their own, and suit any."""
    origins = [curves.origin for curves in sets if hasattr(curves, "origin")]
    if not origins:
        return given if given is None or isinstance(given, Calibration) else Calibration.load(given)
    found = [find_calibration(origin, given) for origin in origins]
    return found[0] if all(is_same_layer(origin, origins[0]) for origin in origins) else None


def _way(origin: Record, index: Index | None) -> str:
    chosen = (
        ["--model", origin["model"], "--layer", origin["layer"]] if index is None else ["--index", index.path]
    )
    command = f"protcurve calibrate LABELLED --labels FOLDS.tsv {shlex.join(map(str, chosen))} -o fit.json"
    return f"Fit one with `{command}`, and search with `--calibration fit.json`"


def say_how_to_calibrate(origin: Record, index: Index | None = None) -> None:
    logging.getLogger(__name__).info(
        f"`chance` is left empty: there is no fit for {describe_origin(origin)}. {_way(origin, index)}"
    )
