import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache for each test."""
    monkeypatch.setenv("PROTCURVE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
