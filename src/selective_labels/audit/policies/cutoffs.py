"""Cut-offs in a score's own units: those that a user gives, and those that a person can follow."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from selective_labels.core.errors import InputError, suggestion
from selective_labels.core.notes import Note
from selective_labels.core.settings import as_list
from selective_labels.core.text import folded
from selective_labels.decision_log.columns import Score

Given = float | str
FEWEST_DIGITS = 5
NEGLIGIBLE = 5e-5  # of the log: half of the last digit that a report shows


def _parsed(given: Any) -> list[Given]:
    cutoffs: list[Given] = []
    for item in [given] if isinstance(given, Mapping) else as_list(given):
        if isinstance(item, Mapping):
            cutoffs += [f"{k}={_number(v)}" for k, values in item.items() for v in as_list(values)]
        else:
            model, equals, value = str(item).rpartition("=")
            cutoffs.append(f"{model.strip()}={_number(value)}" if equals else _number(item))
    return cutoffs


def _number(value: Any) -> float:
    try:  # by way of text, so that a single-precision 0.1 is 0.1
        number = float(str(value) if isinstance(value, np.floating) else value)
    except (TypeError, ValueError):
        number = np.nan
    if not np.isfinite(number):
        raise ValueError(
            f"{value!r} is not a finite number. Write 0.1, or score=0.1 for one score."
        )
    return number


Cutoffs = Annotated[list[Given], BeforeValidator(_parsed), Field(max_length=100)]


def by_model(given: list[Given], models: list[str]) -> dict[str, list[float]]:
    cutoffs: dict[str, list[float]] = {model: [] for model in models}
    for item in given:
        name, equals, value = str(item).rpartition("=")
        named = [name] if name in models else [m for m in models if folded(m) == folded(name)]
        if equals and not named:
            raise InputError(f"cutoffs: There is no score {name!r}. {suggestion(name, models)}")
        for model in named if equals else models:
            cutoffs[model].append(float(value))
    return cutoffs


def range_notes(cutoffs: list[float], model: str, score: Score) -> Iterator[Note]:
    scored = score.risk[np.isfinite(score.risk)] if cutoffs else score.risk
    for cutoff in cutoffs:
        if not scored.min() <= score.as_risk(cutoff) <= scored.max():
            least, most = sorted(score.converted(np.array([scored.min(), scored.max()])))
            yield (
                Note(
                    "cutoff_out_of_range",
                    f"The cut-off {cutoff:g} lies outside the scores of {model!r}, which run from "
                    f"{least:.5g} to {most:.5g}. To give `cutoffs` for one score, write "
                    "score=value.",
                    model,
                )
            )


@dataclass(frozen=True)
class Rule:
    """Accept every safer score, and by lot a `share` of the cases that score just the `cutoff`."""

    cutoff: float  # in the score's own units; infinite if it falls among the unscored
    share: float
    higher_is_safer: bool
    unscored: Literal["riskiest", "safest"] | None  # how they rank, if there are any
    is_last: bool  # the score is graded, and no case has a riskier grade

    @classmethod
    def of(cls, score: Score, weight: np.ndarray, cutoff: float, share: float = 1.0) -> Self:
        """The cut-off is rounded only as far as leaves every case of the log on its side."""
        risk, at = score.risk, score.as_risk(cutoff)
        tied = weight[risk == at]
        if len(tied) <= 1 or (1 - share) * tied.sum() <= NEGLIGIBLE * weight.sum():
            share = 1.0
        if np.isfinite(at):
            end = np.min(risk, where=risk > at, initial=np.inf)
            end = end if share == 1 else np.nextafter(at, np.inf)
            cutoff = next(c for c in _roundings(cutoff) if at <= score.as_risk(c) < end)
        is_last = share < 1 and not np.any((risk > at) & np.isfinite(risk))
        return cls(float(cutoff), float(share), score.higher_is_safer, score.unscored, is_last)


def _roundings(value: float) -> Iterator[float]:
    """Ever longer decimals on either side of it, the nearest first."""
    for digits in range(FEWEST_DIGITS, 17):
        yield float(f"{value:.{digits}g}")
        for way in (ROUND_CEILING, ROUND_FLOOR):
            yield float(Context(digits, way).create_decimal(value))
    yield value
