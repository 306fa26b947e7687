"""Finding likely relatives among many sequences, in time that grows in step with their number."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Residues that often replace each other count as one letter (Murphy et al. 2000).
GROUPS = ("LVIM", "C", "A", "G", "ST", "P", "FYW", "EDNQ", "KR", "H")
BITS_PER_LETTER = 2.7
PATTERNS = ("111111111111111", "1101100110101101100101101")
"""The places that a word reads: 15, of four bits each. Gaps let a word pass over a changed residue."""

_CODES = np.zeros(256, dtype=np.uint8)
for _code, _group in enumerate(GROUPS, 1):
    _CODES[list(_group.encode())] = _code


def likely_relatives(sequences: Sequence[str]) -> NDArray[np.int64]:
    """Pairs (i, j) with i < j, as (2, pairs), from those that share the most long words.

    The words at all places are sorted, and each is compared only with the next. So a family of any size gives
    few pairs for each member, which still connect it.
    """
    gap = "-" * max(map(len, PATTERNS))
    codes = _CODES[np.frombuffer((gap.join(sequences) + gap).encode(), dtype=np.uint8)]
    owners = np.repeat(np.arange(len(sequences), dtype=np.int32), [len(s) + len(gap) for s in sequences])
    by_chance = math.ceil(math.log2(len(codes)) / BITS_PER_LETTER)
    found = []
    for first_letter in range(1, len(GROUPS) + 1):
        places = np.flatnonzero(codes == first_letter)
        for pattern in PATTERNS:
            offsets = [offset for offset, mark in enumerate(pattern) if mark == "1"]
            words = np.zeros(len(places), dtype=np.int64)
            for offset in offsets:
                words <<= 4
                words |= codes[offset:][places]
            order = np.argsort(words, kind="stable")
            beginnings, owner = words[order] >> 4 * (len(offsets) - by_chance), owners[places[order]]
            shared = (beginnings[1:] == beginnings[:-1]) & (owner[1:] != owner[:-1])
            # A word that has run past the end of its sequence says nothing.
            shared &= beginnings[1:] & 15 > 0
            one, other = owner[1:][shared].astype(np.int64), owner[:-1][shared]
            found.append(np.minimum(one, other) * len(sequences) + np.maximum(one, other))
    pairs, counts = np.unique(np.concatenate(found), return_counts=True)
    return np.array(np.divmod(pairs[np.argsort(-counts, kind="stable")], len(sequences)))
