"""Every row of a log is an applicant, though training used only some."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NoReturn

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Notes
from selective_labels.core.settings import Column
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.files.table import Table
from selective_labels.training.fitted import Fitted


def record_applicants(
    fitted: Fitted, features: pd.DataFrame, table: Table, weight: Column | None
) -> Notes:
    """Give an offset model the shares of these rows of `table`, for its reasons and its checks."""
    notes = Notes()
    if not fitted.is_offset_model:
        return notes
    try:
        counts = np.ones(len(features))
        if weight is not None:  # an ignored row need have none
            rows = replace(table, frame=table.frame.loc[features.index]).aside()
            counts = np.fmax(rows.numbers(weight, allow_missing=True), 0)
        fitted.estimator.adopt(fitted.estimator.saved_.among(Table(features), counts))
    except InputError as error:
        notes.add(
            "shares_of_some",
            f"The model's shares are of the cases that it was fitted on, not of all. {error}",
        )
    return notes


def readable_features(table: Table, encoder: FeatureEncoder, cases: pd.Index) -> pd.DataFrame:
    """A row outside `cases` is omitted, with a note, if one of its features can't be read.

    The rows are read together, since the cases may be all that shows a column's decimal mark.
    """
    frame = table.frame
    while True:
        attempt = replace(_Telling(**vars(table)), frame=frame, notes=Notes())
        try:
            features = encoder.read(attempt).set_axis(frame.index)
        except _Refused as refusal:
            others = ~frame.index.isin(cases)
            if not others.any():
                raise
            # The cases alone have been read before, so if they are refused, the others caused it.
            omitted = refusal.rows if others[refusal.rows].all() else others
            table.notes.add(
                "unscored_rows",
                f"Gave no score to {count(int(omitted.sum()), 'row')} that training left out. "
                f"{refusal}",
            )
            frame = frame[~omitted]
        else:
            table.notes += attempt.notes
            return features


class _Refused(InputError):
    rows: np.ndarray


class _Telling(Table):
    """Its errors hold the rows that it refuses."""

    def refuse(self, name: Hashable, rows: np.ndarray, problem: str) -> NoReturn:
        try:
            super().refuse(name, rows, problem)
        except InputError as error:
            refusal = _Refused(str(error))
        refusal.rows = np.asarray(rows)
        raise refusal
