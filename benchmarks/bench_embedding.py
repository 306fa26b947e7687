"""Embedding every layer of a mixed-length sample, against the loops that people write with transformers."""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from transformers import AutoTokenizer, EsmModel, logging

import protcurve as pc

from .harness import Row, Settings, best_time, largest_difference, sample

PROTEINS = 40
BATCH = 8


def transformers_loop(model_name: str, sequences: list[str], batch: int, by_length: bool) -> list[np.ndarray]:
    """Each sequence's (layers, residues, width) array, held in memory."""
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = EsmModel.from_pretrained(model_name, add_pooling_layer=False).eval()
    order = sorted(sequences, key=len) if by_length else sequences
    results = {}
    with torch.inference_mode():
        for start in range(0, len(order), batch):
            texts = order[start : start + batch]
            inputs = tokenizer(texts, padding=True, return_tensors="pt")
            states = model(**inputs, output_hidden_states=True).hidden_states
            for row, text in enumerate(texts):
                results[text] = np.stack([state[row, 1 : 1 + len(text)].numpy() for state in states])
    return [results[text] for text in sequences]


def rows(settings: Settings) -> Iterator[Row]:
    sequences = [protein.sequence for protein in sample(settings.proteins, PROTEINS)]
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(settings.threads)
    # Both sides load the model inside the clock; imports and downloads stay outside it.
    transformers_loop(settings.model, sequences[:1], 1, False)
    with tempfile.TemporaryDirectory() as scratch:

        def embed_afresh() -> pc.Embeddings:
            cache = tempfile.mkdtemp(dir=scratch)
            return pc.embed(sequences, settings.model, cache=cache, threads=settings.threads)

        seconds, embeddings = best_time(embed_afresh, repeats=2)
        ours = np.stack([np.vstack(layer) for layer in embeddings.values()])

    work = f"embedding, {PROTEINS} proteins, {ours.shape[1]:,} residues"
    for name, batch, by_length, target in [
        (f"transformers, padded batches of {BATCH}", BATCH, False, 1.5),
        ("the same, sorted by length", BATCH, True, 1.5),
        ("transformers, one sequence at a time", 1, False, 1.0),
    ]:
        loop = partial(transformers_loop, settings.model, sequences, batch, by_length)
        baseline_seconds, theirs = best_time(loop, repeats=1)
        # Relative, because the middle layers hold values in the hundreds.
        difference = largest_difference(ours, np.hstack(theirs)) / float(np.abs(ours).max())
        yield Row(work, name, seconds, baseline_seconds, target, difference, tolerance=1e-5)
