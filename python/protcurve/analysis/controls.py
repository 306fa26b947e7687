"""Curves that hold nothing learned, to set beside a model's."""

import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..io.protein import Protein
from ..runtime.machine import require_disk

NO_CONTROL = ""
NOISE = "noise"
BARE_CHAIN = "bare chain"
SHUFFLED = "shuffled"
UNTRAINED = "untrained"
VALUES_PER_DRAW = 2**19


def noise(lengths: NDArray[np.int64], width: int, seed: int, threads: int = 1) -> list[NDArray[np.float32]]:
    """Gaussian curves, (length, width). They are as large as a layer, so they too are mapped from disk."""
    ends = np.cumsum(lengths)
    size = 4 * int(ends[-1]) * width
    require_disk(size, Path(tempfile.gettempdir()), "the noise control", "TMPDIR can name another folder.")

    def draw(number: int) -> NDArray[np.float32]:
        return np.random.default_rng([seed, number]).standard_normal(VALUES_PER_DRAW, np.float32)

    with tempfile.TemporaryFile() as file, ThreadPoolExecutor(threads) as pool:
        # A few at a time, so that they do not wait in memory for the disk.
        for first in range(0, -(-size // (4 * VALUES_PER_DRAW)), threads):
            file.writelines(values.data for values in pool.map(draw, range(first, first + threads)))
        file.flush()
        rows = np.memmap(file, np.float32, "r", shape=(ends[-1], width))
    return np.split(np.asarray(rows), ends[:-1])


def bare_chains(lengths: Iterable[int]) -> list[NDArray[np.float64]]:
    """Residues on a line, (residues, 1), so that neighbours are decided by |i - j| alone."""
    return [np.arange(float(length))[:, None] for length in lengths]


def shuffled(proteins: Iterable[Protein], seed: int) -> list[Protein]:
    """Each sequence in a random order. It depends on the sequence alone, so it can be cached."""

    def reordered(sequence: str) -> str:
        generator = np.random.default_rng([seed, *sequence.encode()])
        return "".join(generator.permutation(list(sequence)))

    return [Protein(protein.id, reordered(protein.sequence)) for protein in proteins]
