"""Fitting `chance`: labelled proteins are searched among themselves, and each query's relatives left out."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..embedding.sequences import Proteins, as_proteins
from ..errors import InputError, whole_number
from ..geometry.collection import Collection
from ..geometry.curve_source import CurveSource
from ..io.labels import some
from ..io.protein import Protein
from ..runtime.arrays import Floats, Indices
from ..runtime.digests import fingerprint
from ..runtime.outputs import Outputs
from ..runtime.progress import Progress, silent
from .candidates import as_cosines, principal_directions
from .chance import KIND, Calibration, Null
from .choice import choose_layer
from .index import Index, require_same_layer
from .local import local_scores
from .scan import Scanner
from .sketches import Sketches, match_cosines, sketch, whitening_basis

SCORES: dict[str, Callable[[Sketches, Sketches, int | None, str], Floats]] = {
    "index": match_cosines,
    "local": local_scores,
}
"""Each kind of score of sketches: (queries, targets, threads, device) gives a matrix. Higher is better."""
COSINES = "index", "elastic"

FEWEST_QUERIES = 100
SIZE_RATIO = 6
QUERIES_PER_WAVE = 256
# Of each number of targets, so many with the best estimates get their exact elastic score.
RESCORED = 24

Rescore = Callable[[Indices], Floats]


def calibrate(
    proteins: Proteins,
    output: str | os.PathLike[str] | None = None,
    *,
    queries: int = 1000,
    index: str | os.PathLike[str] | Index | None = None,
    layer: int | None = None,
    model: object = None,
    seed: int = 0,
    cache: str | os.PathLike[str] | None = None,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress = silent,
) -> Calibration:
    """Fit `chance` for one layer of a model, for `search` and `write_index` to take as their `calibration`.

    Args:
        proteins: At least 100, whose labels differ only where they are unrelated, as folds do.
        output: A file for the fit.
        queries: How many of the proteins, at most, are searched among them all.
        index: Fit for this index: take its model, layer and whitening.
        layer, model, cache, dtype, trust_remote_code: As in `write_hits`.

    Examples:
        >>> from dataclasses import replace
        >>> unrelated = [replace(domain, label=domain.id) for domain in pc.example("domains")]
        >>> fit = pc.calibrate(unrelated + pc.example(), "fit.json", model="esm2_t6_8M_UR50D", layer=4)
        >>> fit.queries, fit.origin["layer"]
        (120, 4)
    """
    given, known = dict(locals()), as_proteins(proteins)
    path = None if output is None else Path(output).expanduser()
    outputs = path and Outputs.of_file(path, KIND, _is_calibration)
    groups, count = _groups(known), whole_number("queries", queries, FEWEST_QUERIES)
    index = index if index is None or isinstance(index, Index) else Index(index)
    given["model"], layer = choose_layer(model, layer, index, cache)
    source = CurveSource.of(known, layer, given)
    if index is not None:
        require_same_layer(source.origin, index)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    rows, sizes = rng.permutation(len(known))[:count], fitted_sizes(len(known))

    curves = source.load(None)
    basis = whitening_basis(curves.curves, seed) if index is None else index.basis
    sketches = sketch(curves.curves, basis, threads)
    best: dict[str, list[Floats]] = {}
    for wave in np.array_split(rows, -(-len(rows) // QUERIES_PER_WAVE)):
        progress("Calibrating", sum(map(len, best.get("elastic", []))), len(rows))
        unrelated = groups[wave, None] != groups
        for kind, scores, rescore in _scored(curves, sketches, wave, seed, device, threads):
            best.setdefault(kind, []).append(best_unrelated(scores, unrelated, sizes, rng, rescore))
    progress("Calibrating", len(rows), len(rows))

    nulls = {
        kind: Null.fit(np.vstack(found), source.lengths[rows], sizes, kind in COSINES)
        for kind, found in best.items()
    }
    calibration = Calibration(source.origin, basis, nulls, len(rows))
    if outputs:
        with outputs.writing({"inputs": fingerprint([source.identity, groups, rows, basis])}) as stage:
            calibration.store(stage(outputs.names[0]))
    return calibration


def _is_calibration(path: Path) -> bool:
    with path.open("rb") as file:
        return f'"format": "{KIND}"'.encode() in file.read(100)


def _groups(proteins: Sequence[Protein]) -> Indices:
    if bare := [protein.id for protein in proteins if not protein.label]:
        raise InputError(f"a fit needs a label for every protein, and {len(bare):,} lack one: {some(bare)}")
    if len(proteins) < FEWEST_QUERIES:
        raise InputError(f"a fit needs {FEWEST_QUERIES} proteins or more, and there are {len(proteins)}")
    labels = [str(protein.label) for protein in proteins]
    names, groups, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if 2 * counts.max() > len(proteins):
        raise InputError(
            f"a fit needs unrelated proteins, and over half have the label {str(names[counts.argmax()])!r}"
        )
    return groups


def fitted_sizes(targets: int) -> list[int]:
    """The numbers of targets at which a law is fitted, from one up to all."""
    return sorted({1, *(targets // SIZE_RATIO**power for power in range(targets.bit_length()))} - {0})


def _scored(
    curves: Collection, sketches: Sketches, rows: Indices, seed: int, device: str, threads: int | None
) -> Iterator[tuple[str, Floats, Rescore | None]]:
    for kind, score in SCORES.items():
        yield kind, score(sketches[rows], sketches, threads, device), None
    yield "elastic", *elastic_scores(curves, rows, seed, device, threads)


def elastic_scores(
    curves: Collection, rows: Indices, seed: int, device: str, threads: int | None
) -> tuple[Floats, Rescore | None]:
    """The cosines of the queries `rows` with all curves; or estimates of them, and what makes some exact."""
    scanner = Scanner(
        curves, curves, {"metric": "elastic", "device": device, "threads": threads}, None, silent
    )
    directions = principal_directions(curves, 1, seed)
    found = scanner.nearest(rows, len(curves), directions)
    scores = as_cosines(np.take_along_axis(found.real, found.imag.argsort(axis=1), axis=1))
    if directions is None:
        return scores, None
    return scores, lambda wanted: as_cosines(scanner.rescore(rows, 1j * wanted).real)


def best_unrelated(
    scores: Floats,
    unrelated: NDArray[np.bool_],
    sizes: Sequence[int],
    rng: np.random.Generator,
    rescore: Rescore | None = None,
) -> Floats:
    """Each query's best score among so many of its unrelated targets, drawn at random: (queries, sizes)."""
    chosen = np.empty((len(scores), len(sizes), RESCORED if rescore else 1), np.int64)
    for row, own in enumerate(scores):
        drawn = rng.permutation(np.flatnonzero(unrelated[row]))
        ranks = np.argsort(-own[drawn])
        chosen[row] = [np.resize(drawn[ranks[ranks < size]], chosen.shape[2]) for size in sizes]
    wanted = chosen.reshape(len(scores), -1)
    found = rescore(wanted) if rescore else np.take_along_axis(scores, wanted, axis=1)
    return found.reshape(chosen.shape).max(axis=2)
