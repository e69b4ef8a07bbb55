"""The look of every figure. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
import threading
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import matplotlib
import matplotlib.figure
import seaborn as sns
from cycler import cycler
from matplotlib import ticker

from qmlbench.reporting.blocks import Figure

BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00"),
    *("#CC79A7", "#56B4E9", "#F0E442", "#6B6B6B"),
)
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, "#000000", YELLOW)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
ROLE_COLOURS = {
    "quantum": BLUE,
    "quantum-inspired": PURPLE,
    "control": SKY,
    "classical": ORANGE,
    "reference": GREY,
}
SEQUENTIAL = "viridis"
DIVERGING = "PuOr"

_SETTINGS: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.family": "DejaVu Sans",
    "font.size": 9.5,
    "grid.color": "#E6E6E6",
    "image.cmap": SEQUENTIAL,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default Type 3 fonts
    "svg.hashsalt": "qmlbench",
    "text.parse_math": False,  # a user's name that holds dollar signs stays text
}
# matplotlib's settings are global: two threads that draw at once would each restore the other's.
_DRAWING = threading.RLock()
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def colours(names: Iterable[Any]) -> dict[Any, str]:
    """A colour for each distinct name, in order of appearance."""
    return dict(zip(dict.fromkeys(names), cycle(PALETTE)))


def render(figure: Figure, file_format: str = "png") -> bytes:
    """Draw as png, svg or pdf."""
    with _DRAWING, matplotlib.rc_context(_SETTINGS):
        canvas = matplotlib.figure.Figure(figsize=figure.size, layout="constrained", dpi=130)
        figure.draw(canvas)
        for axes in canvas.axes:
            for axis in (axes.xaxis, axes.yaxis):
                _label_logarithms_in_plain_text(axis)
        drawn = io.BytesIO()
        canvas.savefig(drawn, format=file_format)
    return drawn.getvalue()


def _label_logarithms_in_plain_text(axis: Any) -> None:
    if not isinstance(axis.get_major_formatter(), ticker.LogFormatter):
        return
    axis.set_major_formatter(ticker.FuncFormatter(_power_text))
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high < 30 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_minor_locator(ticker.NullLocator())


def _power_text(value: float, _position: int | None = None) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e4:
        return f"{value:g}"
    digits, power = f"{value:.0e}".split("e")
    return (
        f"{digits}\N{MULTIPLICATION SIGN}".removeprefix("1\N{MULTIPLICATION SIGN}")
        + "10"
        + str(int(power)).translate(_SUPERSCRIPTS)
    )
