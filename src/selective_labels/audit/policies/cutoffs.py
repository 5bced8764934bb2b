"""The user's own cut-offs. Each is a number for every score, or `score=value` for one."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from selective_labels.core.errors import InputError, suggestion
from selective_labels.core.notes import Note
from selective_labels.core.settings import as_list
from selective_labels.core.text import folded
from selective_labels.decision_log.columns import Score

Given = float | str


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
