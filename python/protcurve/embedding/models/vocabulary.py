"""Token ids straight from a vocabulary. Some protein models' tokenizers insert <unk>, or need spaces."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import torch

from ...errors import InputError, require_package
from ..model import MASK, STANDARD_LETTERS
from .pretrained import VOCABULARY_FILES

ESM_TOKENS = ("<cls>", "<pad>", "<eos>", "<unk>", *"LAGVSERTIDPKQNFYMHWCXBUZO.-", "<null_1>", "<mask>")
T5_SENTINELS = [f"<extra_id_{number}>" for number in reversed(range(100))]
"""T5 puts these after its SentencePiece tokens. The last stands for a hidden residue."""
WORD_START = "\u2581"
"""SentencePiece's mark on a token that follows a space. ProtT5 has it on every residue."""


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}


@dataclass(frozen=True)
class Vocabulary:
    """A token id for every letter, and the ids that go before and after a sequence."""

    letters: dict[str, int]
    before: list[int]
    after: list[int]

    @classmethod
    def of(
        cls, name: str, ids: Mapping[str, int], before: list[str], after: list[str], mask: str | None
    ) -> "Vocabulary":
        """Letters that the model does not know become X."""
        spaced = all(WORD_START + letter in ids for letter in STANDARD_LETTERS)
        prefix = WORD_START if spaced else ""
        needed = [*before, *after, *(prefix + letter for letter in STANDARD_LETTERS)]
        unknown = next((token for token in (prefix + "X", "<unk>", "[UNK]") if token in ids), "X")
        if lacking := [token for token in (*needed, unknown) if token not in ids]:
            raise InputError(f"{name} has no token for {', '.join(lacking)}, so it cannot embed proteins")
        # ProtT5 lists B, O, U and Z, but its authors give them as X.
        known = STANDARD_LETTERS if spaced else ascii_uppercase
        letters = dict.fromkeys(ascii_uppercase, ids[unknown])
        letters |= {letter: ids[prefix + letter] for letter in known if prefix + letter in ids}
        if mask is not None and mask in ids:
            letters[MASK] = ids[mask]
        return cls(letters, [ids[token] for token in before], [ids[token] for token in after])

    @classmethod
    def of_esm(cls, name: str, tokens: Iterable[str] = ESM_TOKENS) -> "Vocabulary":
        return cls.of(name, _numbered(tokens), ["<cls>"], ["<eos>"], "<mask>")

    @classmethod
    def of_t5(cls, name: str, ids: Mapping[str, int]) -> "Vocabulary":
        return cls.of(name, ids, [], ["</s>"], T5_SENTINELS[-1])

    @classmethod
    def standard(cls, name: str, config: Mapping[str, Any], advice: str) -> "Vocabulary":
        """For a model that comes without a tokenizer: every ESM shares one vocabulary."""
        if config.get("model_type") == "esm" and config.get("vocab_size") == len(ESM_TOKENS):
            return cls.of_esm(name)
        raise InputError(f"{name} has no tokenizer: {advice}")

    @classmethod
    def of_tokenizer(cls, name: str, tokenizer: Any, config: Mapping[str, Any]) -> "Vocabulary":
        if config.get("model_type") == "t5":
            return cls.of_t5(name, tokenizer.get_vocab())
        start, end = tokenizer.cls_token, tokenizer.sep_token or tokenizer.eos_token
        if start is None or end is None:
            raise InputError(f"{name} has no start or end token; wrap it in an object with an `embed` method")
        return cls.of(name, tokenizer.get_vocab(), [str(start)], [str(end)], tokenizer.mask_token)

    @classmethod
    def of_folder(
        cls, name: str, folder: Path, config: Mapping[str, Any], trust_remote_code: bool
    ) -> "Vocabulary":
        present = {file for file in VOCABULARY_FILES if (folder / file).exists()}
        if config.get("model_type") == "esm" and "vocab.txt" in present:
            return cls.of_esm(name, (folder / "vocab.txt").read_text().split())
        if present == {"spiece.model"}:  # ProtT5's, which transformers can fail to convert
            require_package("sentencepiece", f"the vocabulary of {name}", "plm")
            from sentencepiece import SentencePieceProcessor

            pieces = SentencePieceProcessor(model_file=str(folder / "spiece.model"))
            tokens = [*map(pieces.id_to_piece, range(len(pieces))), *T5_SENTINELS]
            return cls.of_t5(name, _numbered(tokens[: config["vocab_size"]]))
        if not present:
            return cls.standard(name, config, "save it in the same folder")
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code)
        return cls.of_tokenizer(name, tokenizer, config)

    def encode(self, text: str) -> torch.Tensor:
        return torch.tensor([*self.before, *map(self.letters.__getitem__, text), *self.after])
