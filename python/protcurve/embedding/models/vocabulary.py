"""Token ids straight from a vocabulary. Some protein models' tokenizers insert <unk>, or need spaces."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from ...errors import InputError, require_package
from ...io.protein import AMINO_ACIDS
from ..model import MASK

VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "spiece.model")
ESM_TOKENS = ("<cls>", "<pad>", "<eos>", "<unk>", *"LAGVSERTIDPKQNFYMHWCXBUZO.-", "<null_1>", "<mask>")
T5_SENTINELS = [f"<extra_id_{number}>" for number in reversed(range(100))]
"""T5 puts these after its SentencePiece tokens. The last stands for a hidden residue."""
WORD_START = "\u2581"
"""SentencePiece's mark on a token that follows a space. ProtT5 has it on every residue."""
PREFIXES = {"prostt5": "<AA2fold>", "ankh3": "[NLU]"}
"""The token that each of these T5 models needs before a protein. No other T5 has it in its vocabulary."""
PROTBERT = "protbert"
_PROTBERT_TOKENS = "[MASK]LAGVESIKRDTPNQFY"
"""How its vocabulary begins."""
_ESM_SPECIAL = "<cls>", "<eos>", "<mask>"
_ADDED_TOKENS, _TOKENIZER_CONFIG = "added_tokens.json", "tokenizer_config.json"


@dataclass(frozen=True)
class Vocabulary:
    """A token id for every letter, and the ids that go before and after a sequence."""

    letters: dict[str, int]
    before: list[int]
    after: list[int]

    def encode(self, text: str) -> list[int]:
        return [*self.before, *map(self.letters.__getitem__, text), *self.after]


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}


def has_vocabulary(folder: Path) -> bool:
    return any((folder / name).exists() for name in VOCABULARY_FILES)


def recipe_of(config: Mapping[str, Any], source: Any) -> str:
    """Whose way of giving sequences a model needs, if anyone's: a key of PREFIXES, or PROTBERT.

    It is told from the vocabulary, a folder's or a tokenizer's, so that it holds for a fine-tuned copy of
    any name. A folder's files are only searched, as a cached run imports no tokenizer.
    """
    kind = config.get("model_type")
    if kind not in ("t5", "bert") or source is None:
        return PROTBERT if kind is None and "auto_map" not in config else ""
    if isinstance(source, Path):
        files = (source / name for name in (*VOCABULARY_FILES, _ADDED_TOKENS, _TOKENIZER_CONFIG))
        text = "".join(file.read_text("latin-1") for file in files if file.exists())
    else:
        text = " ".join(sorted(ids := source.get_vocab(), key=ids.get))
    if kind == "bert":
        return PROTBERT if _PROTBERT_TOKENS in re.sub(r'[\s\d":,]', "", text) else ""
    return next((recipe for recipe, token in PREFIXES.items() if token in text), "")


def _vocabulary(
    name: str, ids: Mapping[str, int], start: str | None, end: str, mask: str, recipe: str = ""
) -> Vocabulary:
    """Letters that the model does not know become X."""
    spaced = all(WORD_START + letter in ids for letter in AMINO_ACIDS)
    mark, before = WORD_START if spaced else "", [start] if start else []
    unknown = next((token for token in (mark + "X", "<unk>", "[UNK]") if token in ids), "X")
    needed = [*before, end, *(mark + letter for letter in AMINO_ACIDS), unknown]
    if lacking := [token for token in needed if token not in ids]:
        raise InputError(f"{name} has no token for {', '.join(lacking)}, so it cannot embed proteins")
    # ProtT5, ProstT5 and ProtBert list B, O, U and Z, but were trained with X in their place.
    known = AMINO_ACIDS if spaced or recipe == PROTBERT else ascii_uppercase
    tokens = {letter: mark + letter for letter in known} | {MASK: mask}
    letters = dict.fromkeys(ascii_uppercase, ids[unknown])
    letters |= {letter: ids[token] for letter, token in tokens.items() if token in ids}
    return Vocabulary(letters, [ids[token] for token in before], [ids[end]])


def _t5_vocabulary(name: str, ids: Mapping[str, int], recipe: str) -> Vocabulary:
    return _vocabulary(name, ids, PREFIXES.get(recipe), "</s>", T5_SENTINELS[-1])


def read_tokenizer(name: str, config: Mapping[str, Any], tokenizer: Any = None) -> Vocabulary:
    """ESM2, ESM-1 and ESM-C need no tokenizer, as they share one vocabulary."""
    if tokenizer is None:
        if (config.get("model_type"), config.get("vocab_size")) in (("esm", len(ESM_TOKENS)), ("esmc", 64)):
            return _vocabulary(name, _numbered(ESM_TOKENS), *_ESM_SPECIAL)
        raise InputError(f"{name} has no tokenizer: save it in its folder, or give (model, tokenizer)")
    ids, recipe = tokenizer.get_vocab(), recipe_of(config, tokenizer)
    if config.get("model_type") == "t5":
        return _t5_vocabulary(name, ids, recipe)
    start, end = tokenizer.cls_token, tokenizer.sep_token or tokenizer.eos_token
    if start is None or end is None:
        raise InputError(f"{name} has no start or end token; wrap it in an object with an `embed` method")
    return _vocabulary(name, ids, str(start), str(end), tokenizer.mask_token, recipe)


def _sentencepiece_ids(name: str, folder: Path, size: int) -> dict[str, int]:
    require_package("sentencepiece", f"the vocabulary of {name}", "plm")
    from sentencepiece import SentencePieceProcessor

    def read(file: str) -> Any:
        return json.loads((folder / file).read_bytes()) if (folder / file).exists() else {}

    model = SentencePieceProcessor(model_file=str(folder / "spiece.model"))
    pieces = [*map(model.id_to_piece, range(len(model)))]
    added = read(_TOKENIZER_CONFIG).get("added_tokens_decoder", {})
    ids = _numbered([*pieces, *T5_SENTINELS][:size]) | _numbered(pieces) | read(_ADDED_TOKENS)
    return ids | {token["content"]: int(number) for number, token in added.items()}


def read_vocabulary(name: str, config: Mapping[str, Any], folder: Path, trusted: bool) -> Vocabulary:
    present = {file for file in VOCABULARY_FILES if (folder / file).exists()}
    if config.get("model_type") == "esm" and "vocab.txt" in present:
        return _vocabulary(name, _numbered((folder / "vocab.txt").read_text().split()), *_ESM_SPECIAL)
    if present == {"spiece.model"}:  # ProtT5's, which transformers can fail to convert
        ids = _sentencepiece_ids(name, folder, config["vocab_size"])
        return _t5_vocabulary(name, ids, recipe_of(config, folder))
    from transformers import AutoTokenizer, BertTokenizer

    kind = BertTokenizer if recipe_of(config, folder) == PROTBERT else AutoTokenizer
    tokenizer = kind.from_pretrained(folder, trust_remote_code=trusted) if present else None
    return read_tokenizer(name, config, tokenizer)
