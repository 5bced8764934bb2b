"""Validated types for the options that choose methods, models and rates."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from selective_labels.core.settings import as_list
from selective_labels.methods.registry import own_names, resolve
from selective_labels.methods.risk_models import check_model, own_classifier

MAX_RATES = 1001


def _known_methods(methods: list[Any]) -> list[Any]:
    """Each as it was given, so that options can be stored."""
    by_name: dict[str, Any] = {}
    own = own_names(methods)
    for method in methods:
        if isinstance(method, str) and method in own:
            continue  # a built-in method that gives way
        if by_name.setdefault(name := resolve(method).name, method) != method:
            raise ValueError(f"Two methods are called {name!r}. Rename one.")
    return list(by_name.values())


def _known_model(model: str) -> str:
    check_model(own_classifier(model))
    return model


def _usable_rates(rates: list[float]) -> list[float]:
    if len(rates) > MAX_RATES:
        raise ValueError(f"{len(rates):,} rates were given; the limit is {MAX_RATES:,}.")
    return sorted(set(rates))


Methods = Annotated[
    list[Any], Field(min_length=1), BeforeValidator(as_list), AfterValidator(_known_methods)
]
ModelName = Annotated[str, AfterValidator(_known_model)]
Rates = Annotated[
    list[Annotated[float, Field(ge=0, le=1)]],
    Field(min_length=1),
    BeforeValidator(as_list),
    AfterValidator(_usable_rates),
]
Share = Annotated[float, Field(gt=0, lt=1)]
