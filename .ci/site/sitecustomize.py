"""Lets a build on PYTHONPATH be the one under test: an editable install would otherwise be found first."""

import sys

sys.meta_path[:] = [finder for finder in sys.meta_path if not finder.__module__.endswith("_protcurve")]
