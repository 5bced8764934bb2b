"""Features as numbers, for models that take nothing else."""

import pandas as pd

from selective_labels.errors import InputError

MOST_LEVELS = 100  # of one category; rarer levels share a column of zeros


def encode(features: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Numbers only: indicators for categories and for gaps, and the median in each gap."""
    parts = []
    for name, column in features.items():
        if column.dtype == "category":
            parts.append(_indicators(column, notes))
        elif column.isna().all():
            raise InputError(f"The feature {name!r} has no values.")
        else:
            parts.append(column.fillna(column.median()))
        if column.isna().any():
            parts.append(column.isna().rename(f"{name} (missing)"))
            notes.append(
                f"The feature {name!r} is missing in {column.isna().sum():,} of the rows. "
                "They were kept, and marked as missing for the model."
            )
    return pd.concat(parts, axis="columns").astype(float)


def _indicators(column: pd.Series, notes: list[str]) -> pd.DataFrame:
    uses = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    if len(uses) > max(MOST_LEVELS, len(column) / 2):
        raise InputError(
            f"The feature {column.name!r} has {len(uses):,} different values in {len(column):,} "
            "rows, so it looks like an id. Leave it out."
        )
    if len(uses) > MOST_LEVELS:
        notes.append(
            f"Of {column.name!r}, only the {MOST_LEVELS} commonest values were told apart."
        )
    common = column.cat.set_categories(uses.index[:MOST_LEVELS])
    return pd.get_dummies(common, prefix=str(column.name), prefix_sep=": ")
