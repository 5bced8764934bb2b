"""Panels, a legend and a footnote, at whatever width a paper asks for."""

import textwrap
from collections.abc import Sequence
from math import ceil

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# In inches.
NARROWEST_PANEL, LEGEND, LEGEND_LINE = 2.0, 2.0, 0.2
SIGN, SMALL_SIGN = 0.075, 0.06  # of a label, and of the footnote
LEAST_WITH_LEGEND_BESIDE = 9


def panels(
    count: int, across: int, size: tuple[float, float], width: float | None, shared: bool = False
) -> tuple[Figure, list[Axes]]:
    """`size` is a panel's, unless `width` sets the figure's. A narrow one has fewer `across`."""
    across = min(across, count, int(width // NARROWEST_PANEL) if width else across)
    down, whole = ceil(count / across), width or across * size[0] + LEGEND
    height = min(size[1], max(2.0, 0.9 * whole / across))
    figure = Figure(figsize=(whole, down * height))
    made = list(figure.subplots(down, across, squeeze=False, sharex=shared, sharey=shared).flat)
    for spare, above in zip(made[count:], made[count - across :], strict=False):
        spare.remove()
        above.tick_params(labelbottom=True)
    return figure, made[:count]


def overview(height: float, width: float | None) -> Figure:
    """For three panels beside a column of names, which no narrow figure can hold."""
    return Figure(figsize=(max(width or 11.5, 6), height))


def fitted(text: str, axes: Axes, margin: float = 0.7) -> str:
    """In lines no wider than the panel. `margin` is what the labels at its side take up."""
    across = axes.get_subplotspec().get_gridspec().ncols  # type: ignore[union-attr]
    room = axes.figure.get_figwidth()  # type: ignore[union-attr]
    room -= LEGEND / 2 if room >= LEAST_WITH_LEGEND_BESIDE else 0
    return textwrap.fill(text, max(12, int((room / across - margin) / SIGN)))


def add_legend(figure: Figure, lines: Sequence[Artist]) -> None:
    """Beside the panels where there is room, and else above them."""
    labels, (width, height) = [str(line.get_label()) for line in lines], figure.get_size_inches()
    if width >= LEAST_WITH_LEGEND_BESIDE:
        figure.set_figheight(max(height, LEGEND_LINE * len(lines) + 0.6))
        figure.legend(lines, labels, loc="outside right upper")
    elif lines:
        across = max(1, int(width // (0.55 + 0.9 * SIGN * max(map(len, labels)))))
        figure.set_figheight(height + LEGEND_LINE * ceil(len(lines) / across))
        figure.legend(lines, labels, loc="outside upper left", ncols=across, columnspacing=1)


def wrap_footnote(figure: Figure) -> None:
    (note,) = (text for text in figure.texts if text.get_text() == figure.get_supxlabel())
    lines = textwrap.wrap(note.get_text(), int(figure.get_figwidth() / SMALL_SIGN) - 4)
    note.set_text("\n".join(lines))
    figure.set_figheight(figure.get_figheight() + 0.14 * len(lines))
