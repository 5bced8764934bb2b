"""The model "scorecard": which `OffsetClassifier` it is, once the features are known."""

from typing import Any, Literal

import pandas as pd
from pydantic import Field

from selective_labels.core.errors import InputError, suggestion
from selective_labels.core.settings import Column
from selective_labels.core.text import folded
from selective_labels.terms.options import AUTO, TermOptions


class ScorecardTerms(TermOptions):
    """A number that no option shapes gets automatic bands."""

    base_levels: dict[Column, Any] = Field({})
    monotone_constraints: dict[str, Literal[-1, 0, 1]] = Field({})

    def __repr__(self) -> str:
        given = self.model_dump(exclude_defaults=True)
        return f"scorecard({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    __str__ = __repr__

    def require_features(self, features: list[Any]) -> None:
        others = [*self.caps, *self.fixed, *self.base_levels, *self.monotone_constraints]
        for column in (*self.shaped_columns, *others):
            if folded(column) not in map(folded, features):
                raise InputError(
                    f"Column {column!r} is named in a term, but is not among `features`. "
                    f"{suggestion(column, map(str, features))}"
                )

    def bands_automatically(self, number: str) -> bool:
        shaped = {*map(folded, self.given_kinds), *map(folded, self.fixed)}
        return folded(number) not in shaped - set(map(folded, self.automatic_bands))

    def classifier(self, features: pd.DataFrame, seed: int) -> Any:
        """For these training cases, and not yet fitted."""
        from selective_labels.offsets.estimators import OffsetClassifier

        self.require_features(list(features))
        shaped = set(map(folded, [*self.given_kinds, *self.fixed]))
        plain = features[[name for name in features if folded(name) not in shaped]]
        numbers = list(plain.select_dtypes("number"))
        options = self.model_dump(exclude={"monotone_constraints"})
        options["bands"] |= dict.fromkeys(numbers, AUTO)
        options["categorical"] += [name for name in plain if name not in numbers]
        # A standard normal prior on each level's log-odds keeps one with no failure finite.
        params = {"alpha": 1 / len(features), "monotone_constraints": self.monotone_constraints}
        return OffsetClassifier(**options, learner_params=params, seed=seed)


def with_terms(model: Any, terms: dict[str, Any], option: str) -> Any:
    """`model`, or the scorecard that `terms` describe. Empty ones count as not given."""
    given = {name: value for name, value in terms.items() if not _is_empty(value)}
    if not given:
        return model
    if not (isinstance(model, str) and model == "scorecard"):
        raise InputError(
            f'`{next(iter(given))}` shapes a scorecard, so it needs `{option}="scorecard"`.'
        )
    return ScorecardTerms.checked(given)


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple | dict) and not value)
