"""The result of `analyze`, and the ways to look things up in it."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ..errors import InputError
from .cohort import ALL
from .controls import NO_CONTROL, NOISE, SHUFFLED, UNTRAINED
from .patterns import Row, extreme
from .settings import Settings

SMALLEST_CLASS_SHOWN = 5
MOST_CLASSES_SHOWN = 8


class Finding(NamedTuple):
    topic: str
    text: str

    def __str__(self) -> str:
        return f"{self.topic}. {self.text}"


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What each layer of each model knows, and its geometry, with their controls.

    Attributes:
        tables: Those that have rows, under the names of the properties below. Their column `control` is
            empty for a model's own rows, which the properties give.
        models: By name, each model's revision, depth, width, layers, and the ids embedded in windows.
        size: The number of proteins.
        class_sizes: The number of proteins of each class.
        settings: The options that the results depend on.
        findings: What the results show, in sentences. The verdict is the first.
        notes: What was left out, and what limits the findings.
        left_out: The model, control, layer and ids of the curves that never move.
        seconds: The time of each stage. Steps done by an earlier run count for nothing.
        steps_left: For a shard, the steps that other shards have yet to do. Until then there are no tables.
    """

    tables: dict[str, pd.DataFrame]
    models: dict[str, dict[str, Any]]
    size: int
    class_sizes: dict[str, int]
    settings: Settings
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    left_out: list[dict[str, Any]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    steps_left: int = 0

    @property
    def probes(self) -> pd.DataFrame:
        """Held-out scores by model, layer and probe. Empty without structures or labels."""
        return self.own("probes")

    @property
    def intrinsic_dimension(self) -> pd.DataFrame:
        """TwoNN of the proteins' mean rows, by model and layer."""
        return self.own("intrinsic_dimension")

    @property
    def cka(self) -> pd.DataFrame:
        """Linear CKA between every two layers, of one model or of two."""
        return self.own("cka")

    @property
    def shape(self) -> pd.DataFrame:
        """Radius and dimension by model, layer and group."""
        return self.own("shape")

    @property
    def filtration(self) -> pd.DataFrame:
        """The moment by model, layer, group, min_separation and k. Empty without structures."""
        return self.own("filtration")

    @property
    def fidelity(self) -> pd.DataFrame:
        """The moment averaged over k, and how often each layer has the lowest. Empty without structures."""
        return self.own("fidelity")

    @property
    def fractions(self) -> pd.DataFrame:
        """The moment at levels that are fractions of the length, if any were asked for."""
        return self.own("fractions")

    @property
    def proteins(self) -> pd.DataFrame:
        """Each protein's distance to the mean, tangent scores and best moment, by model and layer."""
        return self.own("proteins")

    def own(self, table: str) -> pd.DataFrame:
        """A table without its controls."""
        if table not in self.tables:
            return pd.DataFrame()
        rows = self.tables[table]
        return rows[rows["control"] == NO_CONTROL].drop(columns="control").reset_index(drop=True)

    def controls(self, table: str) -> pd.DataFrame:
        """The controls of a table: its columns, and `control`."""
        if table not in self.tables:
            return pd.DataFrame()
        rows = self.tables[table]
        return rows[rows["control"] != NO_CONTROL].reset_index(drop=True)

    def select(self, table: str, model: str, control: str = NO_CONTROL, **equal: object) -> pd.DataFrame:
        """The rows of one model or control whose columns have the given values."""
        rows = self.tables[table]
        wanted = {**equal, "model": model, "control": control}
        return rows[
            np.logical_and.reduce([np.asarray(rows[name]) == value for name, value in wanted.items()])
        ]

    def profile(
        self, table: str, model: str, control: str = NO_CONTROL, group: str = ALL, **equal: object
    ) -> pd.DataFrame:
        """One group's rows for the model's layers, indexed by the layer's number."""
        equal |= {"group": group} if "group" in self.tables[table] else {}
        rows = self.select(table, model, control, **equal).dropna(subset="relative_depth")
        return rows.astype({"layer": int}).set_index("layer")

    @property
    def probe_names(self) -> list[str]:
        """The structural probes, then the labels."""
        return self.tables["probes"]["probe"].unique().tolist() if "probes" in self.tables else []

    @property
    def leading_probe(self) -> str | None:
        """The probe that the verdict rests on: the first on which some layer is not at chance."""
        rows = self.probes
        return next((n for n in self.probe_names if not rows["at_chance"][rows["probe"] == n].all()), None)

    def best_model(self, probe: str | None = None) -> str | None:
        """The model whose best layer scores highest on `probe`. None where no ranking is possible."""
        best = self._best(None, probe)
        return None if best is None else str(best["model"])

    def best_layer(
        self, model: str | None = None, min_separation: int | None = None, *, probe: str | None = None
    ) -> int | None:
        """The layer that scores highest on held-out proteins. None where none is clearly above chance.

        Args:
            model: Its name in the tables. Default: the best model.
            min_separation: Give instead the layer of the lowest filtration moment, as the paper does, at
                this separation. The default model is then the first.
            probe: One of `probe_names`. Default: `leading_probe`, which is "contacts" given structures.
        """
        if model is not None and model not in self.models:
            raise InputError(f"there is no model {model!r}; the study has {', '.join(self.models)}")
        if min_separation is None:
            best = self._best(model, probe)
            return None if best is None else int(best["layer"])
        lowest = self.lowest_moment(model or next(iter(self.models)), min_separation)
        return None if lowest is None else int(cast(int, lowest.name))

    def _best(self, model: str | None, probe: str | None) -> Row | None:
        if probe is not None and probe not in self.probe_names:
            raise InputError(
                f"there is no probe {probe!r}; the study has {', '.join(self.probe_names) or 'none'}"
            )
        if (probe := probe or self.leading_probe) is None:
            return None
        rows = self.probes[self.probes["probe"] == probe]
        rows = rows if model is None else rows[rows["model"] == model]
        return None if rows["at_chance"].all() else extreme(rows, "score", highest=True)

    def lowest_moment(self, model: str, min_separation: int = 1, control: str = NO_CONTROL) -> Row | None:
        """The row of "fidelity" with the lowest mean moment, among the layers of a model or its control."""
        if "fidelity" not in self.tables:
            return None
        rows = self.profile("fidelity", model, control, min_separation=min_separation)
        return extreme(rows, "mean_moment") if rows["mean_moment"].notna().any() else None

    @property
    def focus(self) -> tuple[str, int]:
        """The model and layer that are shown in detail: the best, or else the first model's last."""
        model = self.best_model() or next(iter(self.models))
        best = self.best_layer(model)
        return model, self.models[model]["layers"][-1] if best is None else best

    @property
    def classes_shown(self) -> list[str]:
        """The classes that figures and findings compare: the largest, in order of name."""
        large = [name for name, size in self.class_sizes.items() if size >= SMALLEST_CLASS_SHOWN]
        largest = sorted(large, key=lambda name: -self.class_sizes[name])[:MOST_CLASSES_SHOWN]
        return sorted(largest) if len(largest) > 1 else []

    @property
    def ablations(self) -> list[str]:
        """The names of the controls that repeat the shape statistics with another spline."""
        names = self.tables["shape"]["control"].unique() if "shape" in self.tables else ()
        return [name for name in names if name not in (NO_CONTROL, NOISE, SHUFFLED, UNTRAINED)]

    def short_name(self, model: str) -> str:
        """A model's name without its owner or folder, unless that makes two alike."""
        names = {name: PurePath(name).name or name for name in self.models}
        return names[model] if len(set(names.values())) == len(names) else model

    def __repr__(self) -> str:
        return (
            f"Study({', '.join(self.models)}; protocol {self.settings.protocol!r}; {', '.join(self.tables)})"
        )
