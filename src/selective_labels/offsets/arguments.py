"""An estimator's X, y and weights, from pandas, polars or NumPy, as tables."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, listing
from selective_labels.core.settings import Column
from selective_labels.files.table import Table
from selective_labels.offsets.observations import read_weights

Rows = Any  # a pandas or polars DataFrame, or an array whose columns are named 0, 1 and so on


@dataclass
class CaseRows(Table):
    """Rows from a decision log, which has checked their features. A case may be several rows."""

    groups: np.ndarray | None = None  # rows that no held-out split may part


@contextmanager
def as_table(X: Rows) -> Iterator[Table]:
    """Whatever is noted about the data meanwhile becomes a warning."""
    if isinstance(X, Table):  # from a file or a larger model, which reports the notes itself
        yield X
        return
    yield (table := Table(as_frame(X)))
    table.notes.warn()


def as_frame(X: Rows) -> pd.DataFrame:
    if len(frame := _frame(X)) == 0:
        raise InputError("X has no rows.")
    return frame


def name_as_in_training(
    table: Table, X: Rows, columns: Sequence[Column] | None, owner: str
) -> None:
    """Columns are found by name, unless one side has no names. Then they go by position."""
    given = [str(name) for name in table.frame.columns]
    if columns is None:
        if not _has_names(X):
            raise InputError("This model finds its columns by name, so X must be a DataFrame.")
        return
    trained = [str(name) for name in columns]
    unnamed = list(columns) == list(range(len(columns)))
    if _has_names(X) and not (unnamed and set(given).isdisjoint(trained)):
        return
    if len(given) != len(trained):
        raise InputError(
            f"X has {len(given)} features, but {owner} is expecting {len(trained)} features as "
            "input. Without names, it needs every column that it was fitted on, offsets included."
        )
    if given != trained:
        table.notes.add(
            "columns_by_position",
            "Only one of X and the training data has column names, so X's columns were taken to "
            f"be, in order: {listing(trained)}.",
        )
    table.frame = table.frame.set_axis(trained, axis="columns")


def describe_columns(estimator: Any, columns: Sequence[Column] | None) -> None:
    """Set `n_features_in_` and `feature_names_in_`, as far as they are known."""
    vars(estimator).pop("feature_names_in_", None)
    if columns is not None:
        estimator.n_features_in_ = len(columns)
        if all(isinstance(name, str) for name in columns):
            estimator.feature_names_in_ = np.array(columns, dtype=object)


def in_numpy_order(classes: Iterable[Any]) -> list[Any]:
    """scikit-learn's metrics assume it, even for ordered categories."""
    return sorted(classes, key=lambda label: (isinstance(label, str), label))


def target_beside(table: Table, y: Any) -> Table:
    if y is None:
        raise InputError("The model requires y to be passed, but the target y is None.")
    target = _aligned(table, y, "y")
    if np.asarray(y).ndim == 2:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Its column was used."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return target


def weights_beside(table: Table, sample_weight: Any) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(table))
    weights = _aligned(table, sample_weight, "sample_weight")
    if not (values := read_weights(weights, weights.frame.columns[0])).any():
        raise InputError("Every weight is zero.")
    return values


def _has_names(X: Rows) -> bool:
    return isinstance(X, pd.DataFrame | Table) or (
        hasattr(X, "to_pandas") and hasattr(X, "columns")
    )


def _frame(X: Rows) -> pd.DataFrame:
    if _has_names(X):
        return X if isinstance(X, pd.DataFrame) else X.to_pandas()
    from sklearn.utils import check_array  # `offsets predict` never loads it

    # Left to itself, NumPy would turn the numbers in a list into text if any cell were text.
    cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    try:
        array = check_array(cells, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a DataFrame or a dense array of rows. {error}") from None
    return pd.DataFrame(array).infer_objects()


def _aligned(table: Table, values: Any, role: str) -> Table:
    """One value for each row of `table`, by position, as a table of one column."""
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    elif not hasattr(values, "shape") and not isinstance(values, list):
        values = np.asarray(values)
    if np.shape(values) not in ((len(table),), (len(table), 1)):
        raise InputError(f"{role} has shape {np.shape(values)}, but X has {len(table):,} rows.")
    frame = pd.DataFrame(values).set_axis(table.frame.index)
    return Table(frame.set_axis([getattr(values, "name", None) or role], axis="columns"))
