"""Validated types for the options that choose methods and rates."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from selective_labels.errors import require_choice
from selective_labels.estimators.registry import METHOD_NAMES
from selective_labels.settings import as_list

MAX_RATES = 1001


def _known_methods(methods: list[str]) -> list[str]:
    for method in methods:
        require_choice("method", method, METHOD_NAMES)
    return list(dict.fromkeys(methods))


def _usable_rates(rates: list[float]) -> list[float]:
    if len(rates) > MAX_RATES:
        raise ValueError(f"{len(rates):,} rates were given; the limit is {MAX_RATES:,}.")
    return sorted(set(rates))


Methods = Annotated[
    list[str], Field(min_length=1), BeforeValidator(as_list), AfterValidator(_known_methods)
]
Rates = Annotated[
    list[Annotated[float, Field(ge=0, le=1)]],
    Field(min_length=1),
    BeforeValidator(as_list),
    AfterValidator(_usable_rates),
]
Share = Annotated[float, Field(gt=0, lt=1)]
