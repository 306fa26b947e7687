"""Spectra and recovery thresholds of residue embeddings."""
