"""Long jobs in tiles: resuming, shards and Dask."""
