"""Self-contained HTML pages."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from selective_labels.core.errors import MENTION

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_page(
    folder: Path,
    template: str,
    figures: Mapping[str, "Figure"],
    as_files: bool,
    **context: Any,
) -> None:
    """Write report.html with the figures inside it and, if `as_files`, as PNG and PDF beside it."""
    environment = Environment(
        loader=FileSystemLoader(sorted(Path(__file__).parents[1].glob("**/templates"))),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["code"] = _with_code
    images = {name: _drawn(figures[name], folder / name, as_files) for name in figures}
    page = environment.get_template(template).render(images=images, **context)
    (folder / "report.html").write_text(page, encoding="utf-8")


def _with_code(message: str) -> Markup:
    """A message whose options, which it names in backticks, are set as code."""
    page, end = Markup(), 0
    for found in MENTION.finditer(message):
        if found["name"]:
            page += message[end : found.start()] + Markup("<code>%s</code>") % found[0][1:-1]
            end = found.end()
    return page + message[end:]


def _drawn(figure: "Figure", stem: Path, as_files: bool) -> str:
    """Its address as SVG, so that the browser's fonts draw names in any script."""
    from selective_labels.core.style import as_svg, save_figure  # a page may have no figure

    if as_files:
        save_figure(figure, [stem.with_suffix(".png"), stem.with_suffix(".pdf")])
    return "data:image/svg+xml;base64," + base64.b64encode(as_svg(figure)).decode()
