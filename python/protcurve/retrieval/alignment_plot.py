"""The picture of an elastic match."""

import os
from pathlib import Path

from matplotlib.axes import Axes

from ..errors import InputError
from ..geometry.align import Alignment
from ..report.style import COLOUR_MAP, Plot, render, whole_ticks
from ..runtime.outputs import Outputs


def draw_alignment(alignment: Alignment, axes: Axes, names: tuple[str, str] = ("first", "second")) -> None:
    """Draw a dot per matched pair on Matplotlib axes. Diagonal runs are matches, and jumps are insertions.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> curve = np.random.default_rng(0).normal(size=(30, 8))
        >>> pc.draw_alignment(pc.align(curve, curve), axes := Figure().add_subplot())
        >>> axes.get_title()
        'elastic distance 0.000'
    """
    x, y = (alignment.pairs + 1).T
    size = min(16, max(2, 1500 / max(alignment.lengths)))
    dots = axes.scatter(x, y, c=alignment.cosines, s=size, cmap=f"{COLOUR_MAP}_r", vmin=0, vmax=1, lw=0)
    axes.figure.colorbar(dots, ax=axes, label="cosine between matched steps")
    axes.set(xlim=(0, alignment.lengths[0]), ylim=(0, alignment.lengths[1]))
    axes.set_title(f"elastic distance {alignment.distance:.3f}")
    for axis, name in zip((axes.xaxis, axes.yaxis), names, strict=True):
        axis.set_label_text(f"residue of {name}", parse_math=False)
        axis.set_major_locator(whole_ticks())


def plot_alignment(
    alignment: Alignment, path: str | os.PathLike[str], names: tuple[str, str] = ("first", "second")
) -> None:
    """Save `draw_alignment`'s picture as a .png or .svg file. `names` label the two axes.

    Examples:
        >>> first, second = pc.embed(pc.example()[:2], "esm2_t6_8M_UR50D", layers=5)[5]
        >>> pc.plot_alignment(pc.align(first, second), "match.png")
    """
    plot = Plot("alignment", "Elastic match", "", lambda axes: draw_alignment(alignment, axes, names))
    save_plot(plot, plot_file(path, "protcurve plot_alignment"))


def plot_file(path: str | os.PathLike[str], kind: str) -> Outputs:
    """Refuses a name that `save_plot` could not write."""
    if Path(path).suffix.lower() not in (".png", ".svg"):
        raise InputError(f"{path} must end in .png or .svg")
    return Outputs.of_file(Path(path).expanduser(), kind)


def save_plot(plot: Plot, outputs: Outputs) -> None:
    with outputs.writing({}) as stage:
        stage(name := outputs.names[0]).write_bytes(render(plot)[name[-3:].lower()])
