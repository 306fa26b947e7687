"""The centre of a set of curves, and their spread around it.

A protocol (`quotient`, `published`, or `elastic` for the metric "shape") finds a `Middle`: the centre, as an
SRV of shape (steps, width). Its `Tangents` see each curve as a vector from that centre. They are never held
as one array, but give their Gram matrix, their sums and their projections. `spread` turns those into the
dimensions and the principal components of `ShapeStatistics`.

Up to 2,000 curves are held at once, and all their pairs enter the Gram matrix. A larger set is read in
`batches`. Its mean comes from growing random samples and then all the curves, its dimensions from the pairs
within random blocks, and its components from subspace iteration. Samples and blocks are seeded by position,
so another order of the same curves changes the results within their errors.
"""
