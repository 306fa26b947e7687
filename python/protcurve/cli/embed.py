"""protcurve embed"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..embedding.names import choose_model
from ..errors import InputError
from . import options
from .console import progress_bars, say
from .inputs import load_proteins

if TYPE_CHECKING:
    from ..embedding.layer import Embeddings


def say_windowed(embeddings: "Embeddings", quiet: bool) -> None:
    from ..io.labels import some

    if windowed := embeddings.windowed:
        count, window = len(windowed), embeddings.window
        say(
            f"{count:,} longer than {window:,} residues, embedded in overlapping windows: {some(windowed)}",
            quiet,
        )


def embed(
    inputs: options.Inputs = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.h5", help="Also export the embeddings as HDF5.")
    ] = None,
    model: options.Model = None,
    layers: options.Layers = None,
    masked: Annotated[bool, Option("--masked", help="Hide each residue from its own row.")] = False,
    untrained: Annotated[bool, Option("--untrained", help="Use random weights, as a control.")] = False,
    seed: options.Seed = 0,
    window: Annotated[
        int | None, Option("--window", help="The most residues seen at once. Default: as in training.")
    ] = None,
    dtype: options.Dtype = "float32",
    trust_remote_code: options.TrustRemoteCode = False,
    example: options.Example = False,
    labels: options.Labels = None,
    skip_invalid: options.SkipInvalid = False,
    cache: options.Cache = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    shard: options.Shard = None,
    scheduler: options.Scheduler = None,
    quiet: options.Quiet = False,
) -> None:
    """Fill the embedding cache, or export embeddings. The same command again resumes."""
    from ..embedding.embed import embed as embed_proteins
    from ..embedding.model import describe_layers
    from ..embedding.store import cache_folder
    from ..io.embedding_export import check_hdf5_output

    wanted = options.parse_layers(layers)
    if output is not None:
        if shard is not None:
            raise InputError(
                "a shard holds only part of the proteins: export once all are done, without --shard"
            )
        if model is not None and output.resolve() == Path(model).resolve():
            raise InputError(f"{output} is also the source of the embeddings; choose another name")
        check_hdf5_output(output)
    proteins = load_proteins(inputs, example=example, labels=labels, skip_invalid=skip_invalid, quiet=quiet)
    with progress_bars(quiet) as progress:
        embeddings = embed_proteins(
            proteins,
            choose_model(model, example=example),
            layers=wanted,
            masked=masked,
            cache=cache,
            device=device,
            threads=threads,
            dtype=dtype,
            window=window,
            untrained=seed if untrained else None,
            trust_remote_code=trust_remote_code,
            shard=shard,
            scheduler=scheduler,
            progress=progress,
        )
    say(
        f"{len(embeddings.ids):,} protein(s), {embeddings.model}, {describe_layers(list(embeddings))}: "
        f"{embeddings.computed:,} sequence(s) added to the cache in {cache_folder(cache).parent}",
        quiet,
    )
    say_windowed(embeddings, quiet)
    if output is not None:
        embeddings.to_hdf5(output)
        say(f"wrote {output}", quiet)
