"""The whole of `recover` and `plan`: which features a set of proteins can support.

A *label* is one number for each residue, NaN where there is none. A *context* is a mask of residues, such as
those in buried helices. Both come as one array for each protein.

A `Recovery` has a `Case` for each layer and context. A case has a `Spectrum`, which says what can be found
without labels, and a `Feature` for each label: the R² that a linear readout reaches on held-out clusters, the
`rho` that unlimited data would give, and the `overlap`, which is the share of `rho` that is reached. A case's
*pilot* repeats the features at 8, 16, 32, ... components. A `Plan` forecasts from those alone.
"""
