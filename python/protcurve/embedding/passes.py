"""Cutting sequences into the passes that a model runs, and grouping those into batches."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from .model import MASK

MASK_STRIDE = 8
"""Masked embedding takes this many passes, each hiding every eighth residue."""


@dataclass(frozen=True)
class Pass:
    """One run of the model over `text`, which starts at residue `offset` of sequence number `owner`."""

    owner: int
    text: str
    offset: int
    kept: range
    """The residues of the whole sequence that take their row from this pass."""


def windows(length: int, window: int | None) -> list[tuple[range, range]]:
    """The residues that each window sees and those that it keeps.

    Windows are spread evenly and overlap by at least half. A residue is kept from the one whose centre
    is nearest, so it has a quarter of a window of context on both sides, where the chain has that.
    """
    if window is None or length <= window:
        return [(range(length), range(length))]
    steps = math.ceil((length - window) / max(1, window // 2))
    starts = [(length - window) * step // steps for step in range(steps + 1)]
    seams = [0, *((first + second + window) // 2 for first, second in pairwise(starts)), length]
    return [
        (range(start, start + window), range(*ends))
        for start, ends in zip(starts, pairwise(seams), strict=True)
    ]


def plan_passes(owner: int, sequence: str, window: int | None, masked: bool) -> Iterator[Pass]:
    """The passes whose kept rows cover each residue of `sequence` exactly once."""
    for seen, kept in windows(len(sequence), window):
        text = sequence[seen.start : seen.stop]
        if not masked:
            yield Pass(owner, text, seen.start, kept)
            continue
        for first in kept[:MASK_STRIDE]:
            letters = list(text)
            hidden = slice((first - seen.start) % MASK_STRIDE, None, MASK_STRIDE)
            letters[hidden] = MASK * len(letters[hidden])
            yield Pass(owner, "".join(letters), seen.start, range(first, kept.stop, MASK_STRIDE))


def batches(passes: Iterable[Pass], tokens: int) -> Iterator[list[Pass]]:
    """Group passes of like length, longest first, so that a padded batch holds about `tokens` tokens."""
    batch: list[Pass] = []
    for item in sorted(passes, key=lambda item: -len(item.text)):
        if batch and (len(batch) + 1) * len(batch[0].text) > tokens:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch
