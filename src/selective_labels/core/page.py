"""Self-contained HTML pages."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from selective_labels.core.errors import MENTION
from selective_labels.core.style import house_style, save_figure


def write_page(
    folder: Path,
    template: str,
    figures: Mapping[str, Figure],
    as_files: bool,
    **context: Any,
) -> None:
    """Write report.html with the figures inside it and, if `as_files`, as PNG and PDF beside it."""
    for name, figure in figures.items() if as_files else ():
        save_figure(figure, [folder / f"{name}.png", folder / f"{name}.pdf"])
    environment = Environment(
        loader=FileSystemLoader(sorted(Path(__file__).parents[1].glob("**/templates"))),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["code"] = _with_code
    images = {name: _data_address(figure) for name, figure in figures.items()}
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


@house_style()
def _data_address(figure: Figure) -> str:
    """SVG, so that the browser's fonts draw names in any script."""
    image = io.BytesIO()
    figure.savefig(image, format="svg", dpi=180, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
