"""Telling what kind of thing the user gave as a model."""

from pathlib import Path

from .model import Model
from .models.pretrained import hub_model


def find_model(model: object, cache: Path) -> Model:
    return hub_model(str(model), cache)
