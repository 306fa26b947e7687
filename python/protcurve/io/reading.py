"""From paths to proteins."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from ..errors import InputError, InputWarning, raise_problems
from ..runtime.progress import Progress, silent
from ..runtime.records import PathLike
from .fasta import read_fasta
from .files import Remark, files_in, format_of, read_bytes, why_unreadable, without_invisibles
from .labels import with_labels
from .naming import Found, with_distinct_ids
from .printable import printable
from .protein import Protein
from .regions import is_region
from .structures import read_structure

Models = Literal["first", "all"]

_MOST_ITEMS_NAMED = 5


def _split_region(given: str) -> tuple[Path, str | None]:
    """Tell `1abc.pdb:A:5-120` from a path that merely holds a colon."""
    if not os.path.lexists(given):
        for index in (index for index, character in enumerate(given) if character == ":"):
            if os.path.lexists(given[:index]) and is_region(given[index + 1 :]):
                return Path(given[:index]), given[index + 1 :]
        raise InputError(f"{given[:300]}: no such file or folder")
    return Path(given), None


def _counted(remarks: list[Remark]) -> list[str]:
    """One sentence for each kind of remark. Items with an explanation in brackets are named first."""
    kinds = defaultdict(list)
    for kind, item in remarks:
        kinds[kind].append(item)
    sentences = []
    for kind, items in kinds.items():
        named = sorted(dict.fromkeys(items), key=lambda item: not item.endswith(")"))
        shown = ", ".join(named[:_MOST_ITEMS_NAMED] + ["..."] * (len(named) > _MOST_ITEMS_NAMED))
        sentences.append(printable(f"{kind.format(len(items))}: {shown}", keep=""))
    return sentences


def _files(
    inputs: PathLike | Iterable[PathLike], labels: Path | None, remarks: list[Remark]
) -> list[tuple[Path, str | None]]:
    """Each file with its region. A path that leads nowhere is a slip of the hand, and is never skipped."""
    files, problems = [], []
    for given in inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]:
        try:
            if not isinstance(given, str | os.PathLike):
                raise InputError(f"an input must be the path of a file or folder, not {type(given).__name__}")
            path, region = _split_region(os.fspath(Path(given).expanduser()) if given != "" else "")
            items = list(files_in(path, labels)) if path.is_dir() else [path]
            others = [item for item in items if isinstance(item, Remark)]
            if not (found := [item for item in items if isinstance(item, Path)]):
                raise InputError(
                    "; ".join([f"{path}: the folder holds no PDB, mmCIF or FASTA file", *_counted(others)])
                )
            remarks += others
            files += [(file, region) for file in found]
        except (InputError, OSError) as error:
            problems.append(printable(str(error)))
    raise_problems(problems)
    return files


def _read_file(path: Path, region: str | None, all_models: bool) -> Iterator[Found | Remark | InputError]:
    try:
        content = read_bytes(path)
        file_format = format_of(content)
        if file_format is None:
            raise InputError(f"{path}: {why_unreadable(content)}")
        content = without_invisibles(content)
        if file_format != "fasta":
            yield from read_structure(content, file_format, path, region, all_models)
        elif region is None:
            yield from read_fasta(content, path)
        else:
            raise InputError(f"{path}: is FASTA, and the region {region} needs a structure")
    except InputError as error:
        yield error


def read(
    inputs: PathLike | Iterable[PathLike],
    labels: PathLike | None = None,
    *,
    label_column: str | None = None,
    region: str | None = None,
    models: Models = "first",
    skip_invalid: bool | Callable[[list[str]], None] = False,
    progress: Progress = silent,
) -> list[Protein]:
    """Read one protein per chain or FASTA record, in the order given.

    Args:
        inputs: PDB, mmCIF, FASTA or A3M files, plain or gzipped, or folders of them. A path may end in a
            region, as in `1abc.pdb:A:5-120`.
        labels: A table with a column `id`. Rows and proteins that match nothing give an `InputWarning`.
        label_column: The column to use. By default `class` or `label`, else the one after `id`.
        region: A chain and residue range as SCOPe writes them, for every input that names none itself.
        models: "all" gives each model of an ensemble, with `_model1`, `_model2`, ... after its id.
        skip_invalid: Leave out what cannot be read, with a warning that lists it. A function is given
            that list instead.

    Warns:
        InputWarning: Counts the files, models and records passed over, and the ids that were changed.

    Raises:
        InputError: Lists every file and record that cannot be used.

    Examples:
        >>> with open("peptides.fasta", "w") as file:
        ...     print(">trp-cage a designed fold\\nNLYIQWLKDGGPSSGRPPPS", file=file)
        >>> (protein,) = pc.read("peptides.fasta")
        >>> protein.id, protein.description, len(protein.sequence)
        ('trp-cage', 'a designed fold', 20)
    """
    if label_column is not None and labels is None:
        raise InputError(f"the label column {label_column!r} is named, but no label table")
    if models not in ("first", "all"):
        raise InputError(f"models must be 'first' or 'all', not {models!r}")
    found: list[Found] = []
    remarks: list[Remark] = []
    problems = []
    files = _files(inputs, None if labels is None else Path(labels), remarks)
    for done, (path, own_region) in enumerate(files, 1):
        for item in _read_file(path, own_region or region, models == "all"):
            if isinstance(item, Found):
                found.append(item)
            elif isinstance(item, Remark):
                remarks.append(item)
            else:
                problems.append(printable(str(item), keep=""))
        progress("Reading", done, len(files))

    if not (skip_invalid and found):
        raise_problems(
            problems or ([] if found else ["; ".join(["the input holds no protein", *_counted(remarks)])])
        )
    found = with_distinct_ids(found, remarks)
    for sentence in _counted(remarks):
        warnings.warn(sentence, InputWarning, stacklevel=2)
    if callable(skip_invalid):
        skip_invalid(problems)
    elif problems:
        warnings.warn("\n  ".join([f"skipped {len(problems):,}:", *problems]), InputWarning, stacklevel=2)
    return [one.protein for one in found] if labels is None else with_labels(found, labels, label_column)
