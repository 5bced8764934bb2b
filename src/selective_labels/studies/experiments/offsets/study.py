"""The settings and the table that all the offset experiments share."""

from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field

from selective_labels.core.settings import Settings

Name = Literal[
    "link_effects", "exposure", "unseen_inputs", "two_stage", "explanations", "scorecard_uplift"
]
ONE_FIT = ("link_effects", "explanations")  # they show what a fitted model does, not its error


class OffsetStudy(Settings):
    replicates: int = Field(20, ge=2)
    rows: int = Field(5000, ge=500, le=10_000_000)
    sample_sizes: list[Annotated[int, Field(ge=50)]] = Field([100, 300, 1000, 3000], min_length=1)
    run: list[Name] = Field(list(get_args(Name)))


class PlotPoint(NamedTuple):
    """`series` has `value` of `measure` when `variable` is at `setting`."""

    panel: str
    variable: str
    measure: str
    series: str
    setting: float | str
    value: float
