"""Sharing any list of tasks among the jobs of an array or the workers of a Dask cluster."""
