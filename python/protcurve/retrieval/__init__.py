"""The nearest proteins to each query, and the tables and plots of those hits.

A *hit* is a *target* that was found for a *query*; results give both as places in the caller's lists. `Hits`
has the k best targets of each whole query. `DomainHits` has an entry for each local match, since a query is
cut into as many *regions* as it has domains.

An `Index` holds a *sketch* of each target: its steps, whitened, in 128 bytes each. Local matches are always
between sketches. A `Calibration` belongs to one layer of one model. It holds that whitening, and for each
kind of score a `Null`, the law of a query's best unrelated hit, which gives a hit's *chance*.

Among many targets a whole search has two passes (`candidates`). The first estimates every distance along a
few directions, and the second computes the best candidates exactly. So only a hit can be missed, and no
distance that is reported is an estimate.
"""
