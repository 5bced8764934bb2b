"""`trained_until`: fit on a log's earlier cases, and score its later ones."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.audit.options import AuditOptions
from selective_labels.core.errors import InputError, count, prefixed
from selective_labels.core.notes import Notes
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.rows import given_day
from selective_labels.files.table import Table
from selective_labels.training.correction import Labels
from selective_labels.training.fitted import Fitted
from selective_labels.training.folds import Folds


@dataclass(frozen=True)
class OutOfTime(Folds):
    """One split in place of the folds. Its `log` holds the later cases."""

    earlier: Folds
    last_day: np.datetime64
    features: pd.DataFrame  # of the later cases, each of the kind that the earlier ones show
    fits: dict[bool, Fitted] = field(default_factory=dict)  # `train` has one model, in two ways

    @classmethod
    def of(cls, table: Table, log: DecisionLog, options: AuditOptions) -> Self:
        last_day = given_day(options, "trained_until", last=True)
        if not log.in_training.any():
            raise InputError(f"No case was decided by {last_day}. Check `trained_until`.")
        # Age was judged against the whole log, and the rest bear only on the audit.
        unused: dict[str, Any] = {"trained_until": None, "rule_since": None, "lenient": []}
        if options.matures_after is not None and options.as_of is None:
            unused |= {"as_of": str(last_day + np.timedelta64(options.matures_after, "D"))}
        rows = replace(table, frame=table.frame[log.in_training], notes=Notes())
        with prefixed(f"Among the cases decided by {last_day}:"):
            earlier = DecisionLog.read(rows, options.model_copy(update=unused), options.truth)
            encoder = earlier.feature_encoder
        # The log's file is read again to be scored, which gives the notes on these rows.
        features = encoder.read(replace(table, frame=table.frame.iloc[log.row]).aside())
        return cls(log, options.seed, Folds(earlier, options.seed), last_day, features)

    def scores(self, model: Any, corrected: bool) -> np.ndarray:
        return self.fit_whole_log(model, corrected).risk(self.features)

    def fit_whole_log(self, model: Any, corrected: bool) -> Fitted:
        if corrected not in self.fits:
            with prefixed(f"Among the cases decided by {self.last_day}:"):
                self.fits[corrected] = self.earlier.fit_whole_log(model, corrected)
        return self.fits[corrected]

    @property
    def correction(self) -> Labels:
        return self.earlier.correction

    @property
    def described(self) -> str:
        return (
            f"It was fitted on the {count(len(self.earlier.log), 'case')} decided by "
            f"{self.last_day}, and is judged on the {len(self.log):,} after."
        )
