"""The config's `figures`: how a paper wants its methods named and drawn."""

from typing import Annotated

from pydantic import AfterValidator, Field

from selective_labels.core.settings import Settings
from selective_labels.methods.registry import described


def _known_colour(colour: str) -> str:
    from matplotlib.colors import is_color_like  # slow to load

    if not is_color_like(colour):
        raise ValueError(f"{colour!r} is not a colour. Give a name, or '#0072B2' in quotes.")
    return colour


class Figures(Settings):
    """Labels and colours by a method's name in the tables, and the figures' width in inches."""

    labels: dict[str, str] = Field({})
    colours: dict[str, Annotated[str, AfterValidator(_known_colour)]] = Field({})
    width: Annotated[float, Field(ge=3, le=30)] | None = None


class Appearance(Figures):
    own: list[str] = Field([])  # the methods that are the user's, whatever their names

    def label(self, method: str) -> str:
        return self.labels.get(method) or described(method, self.own).label


PLAIN = Appearance()
