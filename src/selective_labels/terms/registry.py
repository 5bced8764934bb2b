"""The kinds of feature, and which of them the options ask for."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from selective_labels.core.settings import Column
from selective_labels.terms.categories import Band, Category
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Log, Number, Rank, Spline
from selective_labels.terms.options import TermOptions

KINDS: dict[str, type[Feature]] = {
    kind.model_fields["kind"].default: kind for kind in (Number, Log, Rank, Spline, Category, Band)
}


def _as_its_kind(given: Any) -> Any:
    return given if isinstance(given, Feature) else KINDS[given["kind"]].model_validate(given)


SavedFeature = Annotated[SerializeAsAny[Feature], BeforeValidator(_as_its_kind)]


def asked_for(options: TermOptions, name_of: Callable[[Column], str]) -> dict[str, Feature]:
    """The features whose kind the options settle, before they have learned anything."""
    bands: dict[Column, Any] = options.bands | {column: [] for column in options.automatic_bands}
    features = [
        *(Category(name=name_of(column)) for column in (*options.categorical, *options.merge)),
        *(Log(name=name_of(column)) for column in options.logs),
        *(Band(name=name_of(column), edges=edges) for column, edges in bands.items()),
        *(Spline(name=name_of(column), asked=knots) for column, knots in options.splines.items()),
        *(Rank(name=name_of(column), order=order) for column, order in options.ranks.items()),
    ]
    return {feature.name: feature for feature in features}


def partners_of(name: str, options: TermOptions, name_of: Callable[[Column], str]) -> list[str]:
    return [name_of(second) for first, second in options.interactions if name_of(first) == name]
