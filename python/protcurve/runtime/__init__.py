"""What every workflow stands on: backends, limits, progress, shared work and stored results.

An *engine* runs the kernels on one backend (`backend`). `Work` estimates a job's cost, from which
`device="auto"` chooses, and `machine` says how many cores and how much memory the process may use.

Long jobs are lists of tasks. A *shard* is one job of an array, and takes its share of the list with no
coordinator (`shards`). `executors` runs tasks here or on Dask. Two things are stored:

- A *piece* is finished work that a job can resume from (`pieces`). It appears whole or not at all, is named
  for everything that it depends on, and has a checksum. A damaged one counts as absent.
- An *output* is a file for the user (`outputs`). A JSON *record* (`records`) gives its format's version, its
  job and its checksum, which is how protcurve knows what it may replace.
"""
