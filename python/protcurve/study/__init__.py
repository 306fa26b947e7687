"""Sweeps over layers, with their controls and intervals."""
