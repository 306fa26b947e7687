"""Clusters of homologues, the folds and resamples that move them whole, and the probes.

A *cluster* is a group of related proteins, given as one number for each protein. Relatives are not
independent, so whatever is held out or resampled is a whole cluster.

- A `Bootstrap` holds how often each protein is drawn in each resample. Its first row is the sample itself, so
  a statistic comes as an array (1 + resamples, ...), which `interval` reduces to estimate, low and high.
- `Folds` holds the principal components of a `Sample`, fitted without each fold of clusters in turn.
- A `Target` is the right answers of one *probe*, a linear readout. The result is a *tally* for each held-out
  cluster, so a score can be resampled with no refit.
"""
