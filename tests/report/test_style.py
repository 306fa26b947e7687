from xml.etree import ElementTree

import matplotlib
import pytest

from protcurve.report.style import Plot, render, series_style


def svg_texts(draw):
    images = render(Plot("plot", "Title", "Caption", draw))
    assert images["png"].startswith(b"\x89PNG")
    return [node.text for node in ElementTree.fromstring(images["svg"]).iterfind(".//{*}text")]


def test_labels_stay_text():
    labels = [r"$5 to $\frac{", "_hidden", "<b>&amp;</b>", "蛋白质"]

    def draw(axes):
        axes.plot([0, 1], [1, 0])
        for index, label in enumerate([*labels, "bell\a"]):
            axes.plot([0, 1], [0, index], label=label, **series_style(index))

    texts = svg_texts(draw)
    assert texts[-5:] == [*labels, "bell"]


def test_log_axes_have_plain_numbers():
    assert {"0.01", "100"} <= set(svg_texts(lambda axes: axes.semilogy([0.01, 100])))


@pytest.mark.filterwarnings("error")
def test_users_settings_are_neither_used_nor_changed():
    with matplotlib.rc_context({"text.usetex": True}):
        assert "a_b" in svg_texts(lambda axes: axes.set_xlabel("a_b"))
        assert matplotlib.rcParams["text.usetex"]


def test_many_series_differ():
    assert len({tuple(series_style(index).values()) for index in range(64)}) == 64
