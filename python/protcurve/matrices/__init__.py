"""Distance matrices on disk, written in tiles that can be resumed and shared out.

A `Grid` cuts the upper triangle into square *tiles*. It follows from the job alone, and a pair's value from
that pair alone, so any shards or workers write the same matrix. A `Budget` cuts a tile further, into parts
that fit in memory.

Tiles lie in a `TileStore`, a Zarr group with a file for each. A `.zarr` output is that store, and a `.npy` or
`.tsv` is made from it once it is whole. `load_distances` gives `Distances`: the ids in input order, and a
square float32 matrix that is read on demand.
"""
