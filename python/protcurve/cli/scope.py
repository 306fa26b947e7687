"""protcurve scope"""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

from . import options
from .console import say
from .running import run

CLASSIFICATION_URL = "https://scop.berkeley.edu/downloads/parse/dir.cla.scope.2.08-stable.txt"
ENTRY_URL = "https://files.rcsb.org/download/{id}.cif.gz"


def scope(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    per_class: Annotated[int, Option("--per-class", "-n", min=1, help="The most domains of a class.")] = 200,
    classes: Annotated[str, Option("--classes", help="SCOPe's class letters.")] = "abcdefgk",
    table: Annotated[
        str, Option("--table", help="The path or URL of SCOPe's dir.cla file.")
    ] = CLASSIFICATION_URL,
    mirror: Annotated[Path | None, Option("--mirror", help="Take entries from this folder only.")] = None,
    url: Annotated[str, Option("--url", help="Where to download entry {id}.")] = ENTRY_URL,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
) -> None:
    """Download a seeded sample of SCOPe domains, with labels.tsv."""
    given = dict(locals())
    from ..io.scope import sample_scope

    sample = run(sample_scope, given)
    counts = Counter(domain.sccs[0] for domain in sample.domains)
    by_class = ", ".join(f"{letter} {count:,}" for letter, count in counts.items())
    say(f"{len(sample.domains):,} domains in {output}: {by_class}", quiet)
    if sample.skipped:
        say(f"warning: {len(sample.skipped):,} drawn could not be had; see {output / 'skipped.tsv'}")
