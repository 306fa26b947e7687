"""Covariances of residue embeddings, and their spectra.

Here the order of a curve's points plays no part: each residue is a *row*. A `Sample` is some rows of some
curves, grouped into clusters of homologues. A row weighs 1 / (the curves in its cluster), so ten copies of a
protein count once. Rows are streamed into `Moments`, their weighted sums and products, for many weightings in
one pass. So memory grows with the square of the width, and not with the rows.

A `Spectrum` sets the eigenvalues of the standardised rows against two things: the spiked covariance model of
`formulas`, and what `resampling` of whole clusters measures. An *overlap* is always a squared cosine.
"""
