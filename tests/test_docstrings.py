"""Every public function has an example, and every example in a docstring gives the output that it shows."""

import doctest
import importlib
import inspect
import pkgutil

import numpy as np
import pytest

import protcurve as pc

FUNCTIONS = {name: getattr(pc, name) for name in pc.__all__ if inspect.isfunction(getattr(pc, name))}
PACKAGES = ["protcurve", *(one.name for one in pkgutil.walk_packages(pc.__path__, "protcurve.") if one.ispkg)]
DOCSTRINGS = {name: function.__doc__ for name, function in FUNCTIONS.items()} | {
    name: text for name in PACKAGES if ">>>" in (text := importlib.import_module(name).__doc__)
}


@pytest.mark.parametrize("name", DOCSTRINGS)
def test_the_example_gives_its_output(name, tmp_path, monkeypatch):
    if "esm2" in DOCSTRINGS[name]:
        pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(DOCSTRINGS[name], {"pc": pc, "np": np}, name, None, None)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed
