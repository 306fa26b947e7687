"""The optional packages that models need."""

from importlib.util import find_spec

from ...errors import InputError


def require_package(module: str, purpose: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs {module}, which comes with: pip install 'protcurve[{extra}]'")
