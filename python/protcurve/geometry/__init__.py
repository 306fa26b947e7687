"""Distances, shape statistics, filtrations and search over curves."""
