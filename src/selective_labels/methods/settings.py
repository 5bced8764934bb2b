"""Validated types for the options that choose methods and rates."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from selective_labels.methods.registry import resolve
from selective_labels.settings import as_list

MAX_RATES = 1001


def _known_methods(methods: list[Any]) -> list[Any]:
    """Each as it was given, so that options can be stored."""
    return list({resolve(method).name: method for method in methods}.values())


def _usable_rates(rates: list[float]) -> list[float]:
    if len(rates) > MAX_RATES:
        raise ValueError(f"{len(rates):,} rates were given; the limit is {MAX_RATES:,}.")
    return sorted(set(rates))


Methods = Annotated[
    list[Any], Field(min_length=1), BeforeValidator(as_list), AfterValidator(_known_methods)
]
Rates = Annotated[
    list[Annotated[float, Field(ge=0, le=1)]],
    Field(min_length=1),
    BeforeValidator(as_list),
    AfterValidator(_usable_rates),
]
Share = Annotated[float, Field(gt=0, lt=1)]
