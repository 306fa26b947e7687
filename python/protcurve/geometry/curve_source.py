"""The curves of a job that resumes. They are known, and can be refused, before any is computed."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..embedding.embed import embed, model_info
from ..embedding.layer import Layer, layer_inputs, layer_origin
from ..embedding.sequences import as_proteins
from ..errors import InputError, raise_problems
from ..io.protein import Protein
from ..runtime.arrays import Indices
from ..runtime.backend import open_engine
from ..runtime.digests import fingerprint
from ..runtime.keywords import call_with
from ..runtime.records import Record
from .collection import Collection
from .curves import NamedCurves, as_array, as_sequence


@dataclass(frozen=True, eq=False)
class CurveSource:
    """The same curves have the same `record`, whether they are given, or are read off proteins.

    Attributes:
        load: Gives the checked curves. It takes a `scheduler`, for proteins that are still to be embedded.
    """

    ids: list[str]
    lengths: Indices
    widths: list[int]
    record: Record
    load: Callable[[Any], Collection]

    @classmethod
    def of(
        cls,
        given: Iterable[Any],
        layer: int | None,
        options: Mapping[str, Any],
        ids: Iterable[str] | None = None,
    ) -> "CurveSource":
        """Curves; or proteins, for their structures or for the `layer` that `embed` gives under `options`."""
        items = as_proteins(given) if layer is not None else as_sequence(given)
        if layer is None and not isinstance(items, Layer) and items and isinstance(items[0], Protein):
            items = _traces(as_proteins(items))
        own = (
            [protein.id for protein in items]
            if layer is not None
            else getattr(items, "ids", range(len(items)))
        )
        names = [str(name) for name in (own if ids is None else ids)]
        if len(names) != len(items):
            raise InputError(f"there are {len(names):,} ids for {len(items):,} curves")
        if layer is not None:
            return cls._embedded(list(items), names, layer, options)
        curves = _checked(items)
        widths = np.unique(curves.widths).tolist()
        if isinstance(items, Layer):
            record = items.origin | {"inputs": items.inputs(names)}
        else:
            contents = (
                part for name, curve in zip(names, items, strict=True) for part in (name, as_array(curve))
            )
            record = ({"layer": "structure"} if widths == [3] else {}) | {"inputs": fingerprint(contents)}
        return cls(names, curves.lengths, widths, record, lambda _: curves)

    @classmethod
    def _embedded(
        cls, proteins: list[Protein], ids: list[str], layer: int, options: Mapping[str, Any]
    ) -> "CurveSource":
        info = call_with(model_info, options)

        def load(scheduler: Any) -> Collection:
            where = {"scheduler": scheduler, "shard": None}
            embeddings = call_with(embed, options, proteins=proteins, layers=[layer], **where)
            if embeddings.windowed:
                logging.getLogger(__name__).info(embeddings.windowed_note)
            return _checked(embeddings[layer])

        record = layer_origin(info, info.check_layer(layer), options["dtype"])
        record["inputs"] = layer_inputs(ids, ((p.full_sequence or p.sequence, p.observed) for p in proteins))
        return cls(ids, np.array([len(protein.sequence) for protein in proteins]), [info.width], record, load)

    @property
    def origin(self) -> Record:
        """The model and the layer, without the proteins."""
        return {name: value for name, value in self.record.items() if name != "inputs"}

    @property
    def identity(self) -> Record:
        """The record less the model's name, which may be a path. Its revision stands for its content."""
        return {name: value for name, value in self.record.items() if name != "model"}


def _checked(curves: Iterable[Any]) -> Collection:
    return Collection.checked(curves, open_engine("cpu", None), "curve")


def _traces(proteins: list[Protein]) -> NamedCurves:
    bare = [protein for protein in proteins if protein.coords is None]
    if len(bare) == len(proteins):
        raise InputError(
            "structures need PDB or mmCIF files, and these are sequences; give a layer (--layer N)"
        )
    raise_problems([f"{protein.source}: {protein.id!r} has no structure" for protein in bare])
    return NamedCurves((protein.coords for protein in proteins), (protein.id for protein in proteins))
