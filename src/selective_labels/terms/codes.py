"""Which special codes each feature gets: those that were declared, or else those that are found."""

from collections.abc import Mapping

import numpy as np

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Notes
from selective_labels.core.text import spelled
from selective_labels.terms.features import Feature
from selective_labels.terms.special_codes import codes_among, special_codes


def with_codes(
    drafts: Mapping[str, Feature],
    numbers: Mapping[str, np.ndarray],
    declared: Mapping[str, list[float]],
    notes: Notes,
) -> dict[str, Feature]:
    """`numbers` has the column of each draft that reads amounts, before its cap."""
    for name in declared.keys() - numbers.keys():
        raise InputError(f"`codes` names {name!r}, which is a category: each value is a level.")
    coded = dict(drafts)
    for name, codes in codes_among(numbers, declared).items():
        coded[name] = drafts[name].with_codes(codes, values := numbers[name], name in declared)
        if declared.get(name) and (others := special_codes(values[~np.isin(values, codes)])):
            notes.add(
                "undeclared_code",
                f"In {name!r}, what looks like a special code was taken as an amount, since "
                f"`codes` does not list it: {_listed(others)}.",
                name,
            )
    if found := [f for name, f in coded.items() if f.codes and name not in declared]:
        each = "; ".join(f"{_listed(feature.codes)} in {feature.name!r}" for feature in found)
        notes.add(
            "special_codes",
            f"What looks like a special code has a level of its own: {each}. To say otherwise, "
            "give the column's `codes`, or an empty list.",
        )
    return coded


def _listed(codes: list[float]) -> str:
    return ", ".join(map(spelled, codes))
