"""A user's own model, behind a small protocol."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from numpy.typing import ArrayLike

from ...errors import InputError, whole_number
from ...io.embedding_files import as_rows
from ...io.protein import AMINO_ACIDS
from ...runtime.digests import digest
from ..model import MASK, Encoder, Model, ModelInfo, Rows, Runtime

PROBE = "MKTAYIAKQRQISFVKSHFSRQ" + AMINO_ACIDS + AMINO_ACIDS[::-1]
MOST_LAYERS = 500


class ProteinModel(Protocol):
    """What `embed` needs of your own model.

    It may also have `window`, the most residues it takes at once; `mask_letter`, a character that it reads
    as a hidden residue; and `start_token = True`, if each array begins with one extra row.

    Attributes:
        name: What results call the model.
        revision: Any text. Change it whenever the model changes.
        depth: The number of the last layer; the first is 0.
        width: The length of one residue's row.
    """

    name: str
    revision: str
    depth: int
    width: int

    def embed(self, sequences: list[str], layers: list[int]) -> Mapping[int, Sequence[ArrayLike]]:
        """For each of `layers`, one (residues, width) array or tensor per sequence."""


class CustomEncoder:
    """Checks what a user's model returns."""

    batch_tokens = 4096

    def __init__(self, model: Any, info: ModelInfo) -> None:
        self._model, self._info = model, info

    def __call__(self, texts: Sequence[str], layers: Sequence[int]) -> Iterator[tuple[int, Sequence[Rows]]]:
        info = self._info
        mask = self._model.mask_letter if info.can_mask else MASK
        result = self._model.embed([text.replace(MASK, mask) for text in texts], list(layers))
        for layer in layers:
            if not isinstance(result, Mapping) or layer not in result or len(result[layer]) != len(texts):
                raise InputError(
                    f"{info.name}: `embed` must return a mapping in which layer {layer} has one array for "
                    f"each of the {len(texts)} sequences"
                )
            arrays = [as_rows(array, info.name) for array in result[layer]]
            for text, rows in zip(texts, arrays, strict=True):
                if rows.shape != (shape := (info.start_token + len(text), info.width)):
                    raise InputError(
                        f"{info.name}: layer {layer} has the shape {rows.shape} for the {len(text)} "
                        f"residues of {text[:20]}..., and {shape} is needed"
                    )
            yield layer, arrays

    def load(self, runtime: Runtime) -> Encoder:
        if runtime.untrained is not None or runtime.dtype != "float32":
            raise InputError(
                f"{self._info.name} runs itself, so protcurve cannot change its weights or dtype"
            )
        return self


def custom_model(model: Any) -> Model:
    """Its rows for a fixed sequence are part of its revision, in case it changes and `revision` does not."""
    needed = "name", "revision", "depth", "width", "embed"
    if lacking := [name for name in needed if not hasattr(model, name)]:
        raise InputError(
            "a model is a name, a path, a transformers or fair-esm model, or an object that follows "
            f"pc.ProteinModel; this {type(model).__name__} lacks {', '.join(lacking)}"
        )
    window, mask = getattr(model, "window", None), getattr(model, "mask_letter", None)
    if window is not None:
        window = whole_number("the model's window", window, 1)
    info = ModelInfo(
        str(model.name),
        str(model.revision),
        tuple(range(whole_number("the model's depth", model.depth, 0, MOST_LAYERS) + 1)),
        whole_number("the model's width", model.width, 1),
        window,
        start_token=bool(getattr(model, "start_token", False)),
        can_mask=mask is not None,
        max_window=window,
    )
    encoder = CustomEncoder(model, info)
    behaviour = hashlib.sha256(digest(repr(info), type(model).__qualname__, mask))
    for _, (rows,) in encoder([PROBE[:window]], info.layers):
        behaviour.update(rows.tobytes())
    return Model(replace(info, revision=f"{info.revision}+{behaviour.hexdigest()[:16]}"), encoder.load)
