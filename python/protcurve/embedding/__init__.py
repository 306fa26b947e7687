"""Protein language models, their batching and the embedding cache."""
