"""Pairs of C-alpha traces as elastic shapes: their superposition, and the geodesic between them.

A *trace* is a curve of width 3, in ångströms. A *match* is an array (pairs, 2) of places in two traces, which
rise in both columns. The `shape` distance matches steps, and a `Superposition` matches residues. Motions act
on rows: the first trace lies on the second as `first @ rotation + translation`.
"""
