"""Token ids straight from a vocabulary. Tokenizers insert <unk>, or need spaces, for some protein models."""

from collections.abc import Mapping
from dataclasses import dataclass
from string import ascii_uppercase

import torch

from ...errors import InputError
from ..model import MASK, STANDARD_LETTERS

WORD_START = "\u2581"
"""SentencePiece's mark on a token that follows a space. ProtT5 has it on every residue."""

ESM_TOKENS = ["<cls>", "<pad>", "<eos>", "<unk>", *"LAGVSERTIDPKQNFYMHWCXBUZO.-", "<null_1>", "<mask>"]


@dataclass(frozen=True)
class Vocabulary:
    """One token id per letter, and the ids that go before and after a sequence."""

    letters: dict[str, int]
    before: list[int]
    after: list[int]

    @classmethod
    def of(
        cls, name: str, ids: Mapping[str, int], start: str | None, end: str | None, mask: str | None
    ) -> "Vocabulary":
        """Letters that the model does not know become X."""
        spaced = all(WORD_START + letter in ids for letter in STANDARD_LETTERS)
        prefix = WORD_START * spaced
        if lacking := [letter for letter in STANDARD_LETTERS if prefix + letter not in ids]:
            raise InputError(f"{name} has no token for {', '.join(lacking)}: is its tokenizer saved with it?")
        # ProtT5 lists B, O, U and Z, but saw them only as X.
        known = STANDARD_LETTERS if spaced else ascii_uppercase
        letters = {letter: ids[prefix + letter] for letter in known if prefix + letter in ids}
        stand_ins = [ids[token] for token in (prefix + "X", "<unk>", "[UNK]") if token in ids]
        if not stand_ins:
            raise InputError(f"{name} has no token for an unknown residue")
        letters = dict.fromkeys(ascii_uppercase, stand_ins[0]) | letters
        if mask is not None and mask in ids:
            letters[MASK] = ids[mask]
        return cls(letters, [ids[start]] if start else [], [ids[end]] if end else [])

    @classmethod
    def of_esm(cls, name: str, tokens: list[str] = ESM_TOKENS) -> "Vocabulary":
        return cls.of(name, {token: place for place, token in enumerate(tokens)}, "<cls>", "<eos>", "<mask>")

    def encode(self, text: str) -> torch.Tensor:
        return torch.tensor([*self.before, *map(self.letters.__getitem__, text), *self.after])
