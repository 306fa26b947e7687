"""Small proteins and a model whose best layer is known, for studies that run in a moment."""

from dataclasses import dataclass

import numpy as np

from protcurve import Protein

LETTERS = "ACDEFGHIKLMNPQRSTVWY"
FAITHFUL_LAYER = 2
QUICK = {"samples": 60, "k_max": 8, "resamples": 200}


def fold(sequence):
    """A walk of bonded steps that depends on the sequence alone."""
    steps = np.random.default_rng(list(sequence.encode())).normal(size=(len(sequence), 3))
    return np.cumsum(3.8 * steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0)


def protein(name, sequence, label=None):
    return Protein(name, sequence, fold(sequence), label)


def toy_proteins(count=18, labels=("alpha", "beta")):
    generator = np.random.default_rng(0)
    sequences = ("".join(generator.choice(list(LETTERS), generator.integers(20, 45))) for _ in range(count))
    return [protein(f"p{i}", sequence, labels[i % len(labels)]) for i, sequence in enumerate(sequences)]


@dataclass
class FoldingModel:
    """Layer 0 is a code for each letter. Later layers are the fold, blurred least in FAITHFUL_LAYER."""

    name: str = "toy"
    revision: str = "1"
    depth: int = 3
    width: int = 6
    start_token: bool = False
    window: int | None = None

    def embed(self, sequences, layers):
        return {layer: [self.rows(sequence, layer) for sequence in sequences] for layer in layers}

    def rows(self, sequence, layer):
        if layer == 0:
            rows = np.random.default_rng(0).normal(size=(128, self.width))[list(sequence.encode())]
        else:
            blur = np.random.default_rng([layer, *sequence.encode()]).normal(size=(len(sequence), self.width))
            rows = blur * (0.3 + 3 * abs(layer - FAITHFUL_LAYER))
            rows[:, :3] += fold(sequence)
        return np.vstack([np.full((int(self.start_token), self.width), 100), rows]).astype(np.float32)
