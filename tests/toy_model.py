"""A model for tests that needs no torch, and sequences to give it."""

import numpy as np


def random_sequences(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), length)) for length in lengths]


class ToyModel:
    """Each layer mixes a residue with its two neighbours. Records the calls that it gets."""

    name = "toy"
    revision = "1"
    mask_letter = "?"

    def __init__(self, depth=3, width=8, window=None, start_token=False, seed=0):
        self.depth, self.width, self.window, self.start_token = depth, width, window, start_token
        rng = np.random.default_rng(seed)
        self.table = rng.normal(size=(128, width)).astype(np.float32)
        self.gains = rng.uniform(0.2, 0.6, (depth, 2, width)).astype(np.float32)
        self.calls = []

    def states(self, sequence):
        """Every layer's rows, (depth + 1, rows, width)."""
        rows = [self.table[list(("^" * self.start_token + sequence).encode())]]
        for before, after in self.gains:
            padded = np.pad(rows[-1], [(1, 1), (0, 0)])
            rows.append(rows[-1] + before * padded[:-2] - after * padded[2:])
        return np.stack(rows)

    def embed(self, sequences, layers):
        self.calls.append((sequences, layers))
        states = [self.states(sequence) for sequence in sequences]
        return {layer: [state[layer] for state in states] for layer in layers}
