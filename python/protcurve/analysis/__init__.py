"""The whole of `analyze`: its steps, tables, findings and figures.

The `Cohort` is the proteins, with their classes and clusters. A *step* measures one thing on one set of
curves: the probes, the shape statistics or the filtration of one layer. Its key follows from all that it
depends on, so a finished step is never repeated. A `Track` names the steps of one model, or of one of its
*controls*, by layer, and the `Schedule` holds all tracks.

`tables` turns the measurements into long tables, whose rows are named by `model`, `control` and `layer`. An
estimate `x` has its 95% interval in `x_low` and `x_high`. A `Study` holds those tables. The verdict, the
findings and the figures are computed from it, and never from the embeddings.
"""
