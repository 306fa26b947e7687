"""The errors that protcurve raises on purpose."""

from collections.abc import Sequence
from importlib.util import find_spec
from numbers import Integral

MOST_PROBLEMS_SHOWN = 200


class InputError(ValueError):
    """Something the caller gave cannot be used. The message names the item and the cause."""


class InputWarning(UserWarning):
    """Part of the input was left out or matched nothing. The result holds for the rest."""


class DeviceError(RuntimeError):
    """A GPU that was asked for is missing, failed or ran out of memory."""


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one InputError that lists the problems, if there are any."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        lines = [f"{len(problems)} items cannot be used:", *problems[:MOST_PROBLEMS_SHOWN]]
        if len(problems) > MOST_PROBLEMS_SHOWN:
            lines.append(f"... and {len(problems) - MOST_PROBLEMS_SHOWN} more")
        raise InputError("\n  ".join(lines))


def whole_number(name: str, value: object, lowest: int, highest: int | None = None) -> int:
    """Return the option `name` as an int, or refuse it."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= lowest and (highest is None or number <= highest):
            return number
    allowed = f"of {lowest} or more" if highest is None else f"from {lowest} to {highest}"
    raise InputError(f"{name} must be a whole number {allowed}, not {value!r}")


def require_package(module: str, purpose: str, extra: str) -> None:
    """Refuse what needs an optional package that is not installed."""
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs {module}, which comes with protcurve's extra [{extra}]")
