"""Curves, their distances, their shape statistics and their filtrations.

A *curve* is an array of shape (points, width), and a *step* leads from one point to the next. Curves are
compared by their *square-root velocity* (SRV): each step over the root of its length, scaled so that all the
squares add up to 1. So position and size drop out, and every curve is a point of a unit sphere, on which each
metric is a chord. The metrics differ in what else they forgive:

                          steps paired in turn    the best order-keeping match
    axes as they lie      "fixed"                 "elastic"
    the best rotation     "rotation"              "shape", for width 3

Pairing in turn needs equal lengths, so "fixed" and "rotation" first sample a spline through the points.
`curves` is the one check of what callers pass, and `metrics` the one table of metrics. A *filtration* uses no
SRV: it compares the nearest-neighbour graphs of two curves of one protein, for each number of neighbours.

Examples:
    >>> trace = pc.example()[0].coords
    >>> pc.pdist([trace, 10 * trace + 5], "fixed", shared_frame=True).round(4)
    array([0.])
"""
