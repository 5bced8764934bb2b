"""One look for every figure."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

# Okabe and Ito's colour-blind-safe palette.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, GREY = "#56B4E9", "#CC79A7", "#777777"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, GREY)

_FONTS_BEYOND_LATIN = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Arial Unicode MS")


@cache
def _settings() -> Any:
    return {
        "font.family": ["DejaVu Sans", *(f for f in _FONTS_BEYOND_LATIN if f in get_font_names())],
        "font.size": 9.5,
        "axes.titlesize": 10.5,
        "axes.titlelocation": "left",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.prop_cycle": cycler(color=PALETTE),
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
        "legend.fontsize": 9,
        "lines.markersize": 4.5,
        "figure.constrained_layout.use": True,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "selective-labels",
    }


@contextmanager
def house_style() -> Iterator[None]:
    """A context, or a decorator, that leaves the caller's own matplotlib settings alone."""
    with mpl.rc_context(_settings()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def plain(text: object, most: int = 60) -> str:
    """A user's text, shortened, and escaped so that matplotlib does not read it as a formula."""
    whole = str(text)
    return (whole if len(whole) <= most else whole[: most - 1] + "…").replace("$", r"\$")


def error_note(figure: Figure, replicates: int | str, *more: str) -> None:
    bars = f"Bars: ± 2 Monte Carlo standard errors, {replicates} replicates."
    note = " ".join(more if replicates == 1 else (bars, *more))
    figure.supxlabel(note, x=0.01, ha="left", fontsize=8, color="#555555")


def save_figure(figure: Figure, paths: Iterable[str | Path]) -> None:
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        _save(figure, path, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)


def as_svg(figure: Figure) -> bytes:
    _save(figure, image := io.BytesIO(), format="svg", metadata={"Date": None})
    return image.getvalue()


@house_style()
def _save(figure: Figure, target: Path | io.BytesIO, **how: Any) -> None:
    """The layout is settled once. Otherwise each format would redo it, and then draw twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    with mpl.rc_context({"figure.constrained_layout.use": False}):  # or saving brings it back
        figure.set_layout_engine(None)
        figure.savefig(target, dpi=180, **how)
