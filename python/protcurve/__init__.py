"""Shape distances, Fréchet statistics, kNN filtrations and recovery thresholds of protein embeddings.

Data flows one way, and each step's subpackage describes its own data:

    files --read--> Protein --embed--> Layer of curves --pdist, search, analyze, ...--> arrays and tables

A *curve* is an array of shape (points, width): a protein's C-alpha trace, or its rows in one layer of a
model. Functions take any list of them, of different lengths, as arrays or tensors of any real type.

Functions that compute on many curves take `device=` ("auto", "cpu", "cuda" or "cuda:N") and `threads=`. Long
ones take `progress=`, which they call as `progress(stage, done, total)`. They release the GIL, stop on
Ctrl-C, and may be called from several threads or after a fork. Bad input raises `InputError`.

All examples assume `import numpy as np` and `import protcurve as pc`.

Examples:
    >>> traces = [protein.coords for protein in pc.example()]
    >>> pc.pdist(traces, "shape").shape
    (780,)
"""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so that start-up stays instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.3.0"
