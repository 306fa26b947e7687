import gc

import pytest

import gpus


@pytest.fixture
def emulator(monkeypatch):
    """The settings of the emulated GPU, which checks every access. It must end with no memory in use."""
    settings = gpus.use_emulator(monkeypatch)
    monkeypatch.setattr(settings, "checks", 1)
    yield settings
    if settings.allocated_bytes:
        gc.collect()
    assert settings.allocated_bytes == 0


@pytest.fixture(params=["cuda", "emulated"])
def gpu(request):
    """Runs a test on a real GPU and on the emulator."""
    if request.param == "emulated":
        request.getfixturevalue("emulator")
    return gpus.present_or_skip()
