"""Adapters for each kind of model. Those that need torch are imported only when a model must run.

Each gives a `Model`: a `ModelInfo`, known without the weights, and a function that loads an `Encoder`, which
turns texts into rows. The info's `revision` keys the cache, so it must change whenever the rows can. It is a
hub's commit, or a digest of the files, or for a model in memory of its weights, hooks and output.

A torch model is first a `Candidate`. `agreement` tries the packed pass of `esm`, then `padded` batches, and
takes the first that agrees with the model's own forward pass.
"""
