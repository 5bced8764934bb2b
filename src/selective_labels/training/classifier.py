"""`SelectionClassifier`: the correction, as a scikit-learn classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Notes, warn
from selective_labels.decision_log.features import FeatureEncoder
from selective_labels.decision_log.options import LogOptions
from selective_labels.files.table import Table
from selective_labels.methods.risk_models import (
    ScorecardTerms,
    check_model,
    is_scorecard,
    with_terms,
)
from selective_labels.offsets.arguments import as_frame
from selective_labels.offsets.parameters import Names, TermParameters
from selective_labels.terms.options import as_feature
from selective_labels.terms.special_codes import special_code_note
from selective_labels.training.applicants import readable_features, record_applicants
from selective_labels.training.arguments import as_log, class_names, outcome_column, read_log
from selective_labels.training.correction import corrected_labels
from selective_labels.training.fitted import Fitted, refuse_many_levels, require_outcomes
from selective_labels.training.fractional import require_weights
from selective_labels.training.rule import rule_notes
from selective_labels.training.saving import saved_model


def _estimator_has(method: str) -> Callable[[Any], bool]:
    def check(classifier: Any) -> bool:
        if classifier.estimator is None or classifier.estimator == "logistic":
            return True
        # Some, such as a stack with no final estimator named, gain their methods when fitted.
        model = getattr(classifier, "estimator_", classifier.estimator)
        return method == "predict_proba" if isinstance(model, str) else hasattr(model, method)

    return check


@dataclass(kw_only=True, eq=False, repr=False)
class SelectionClassifier(ClassifierMixin, TermParameters):
    """A classifier that is trained on a decision log for all cases, the rejected ones too.

    Differences in people's leniency give each rejected case a chance of failing, and `estimator`
    is fitted to those chances and the known outcomes. docs/tasks/training.md has its assumptions.

    Args:
        estimator: A classifier whose `fit` takes `sample_weight`, or a Pipeline that ends in one.
            By default logistic regression. It may also be a name that `evaluate` takes as `model`,
            such as "scorecard": a logistic `OffsetClassifier` with automatic bands for numbers.
        decision_maker, decision: Columns of X: who decided, and what they decided.
        features: Columns of X to learn from. By default, all that no other option names.
        automatic: Values of `decision_maker` that are a rule and no person. The rule's acceptances
            count as seen, its rejects are left out, and only people's cases are corrected.
        incumbent: A column of X: the score that was in use. It informs the correction. It is no
            feature, and prediction does not need it, unless `features` lists it.
        failure: The value of y that means failed; by default true, 1 or yes. For other values, a
            correction, a scorecard and `save` need it.
        categorical, base_levels, caps, bands, logs, splines: A scorecard's terms, as in
            `OffsetRegressor`.
        ranks, interactions, fixed, merge, min_level_share, codes: Likewise.
        monotone_constraints: For a scorecard's feature, 1 if risk must rise with it, or -1.
        seed: Seeds an estimator that has no `random_state` of its own.

    The other options are those of `evaluate`.

    Attributes:
        corrected_: False if the log allowed no correction, so that only accepted cases were used.
        notes_: Why, and what was done to the data. Each is also issued as a `Notice` warning.
        estimator_: The fitted copy of `estimator`. Its class 1 is failure.
        classes_: The two values of y, sorted, as are the columns of `predict_proba`.
        feature_names_in_, n_features_in_: The features, which are all that prediction needs.
    """

    estimator: Any = field(default=None, kw_only=False)
    decision_maker: str | None = None
    decision: str | None = None
    strata: Names = None
    cluster: str | None = None
    weight: str | None = None
    automatic: Any = None
    incumbent: str | None = None
    missing_score: str | None = None
    accepted: Any = None
    rejected: Any = None
    ignore_decisions: Any = None
    failure: Any = None
    missing_outcome: str | None = None
    date: str | None = None
    date_order: str | None = None
    period: str | None = None
    matures_after: int | None = None
    failed_on: str | None = None
    as_of: Any = None
    assume: Names = None
    trial_chance: str | None = None
    trial_drawn: str | None = None
    monotone_constraints: Mapping[str, int] | None = None

    _failure_is_presumed = False

    @property
    def base_model(self) -> Any:
        model = "logistic" if self.estimator is None else self.estimator
        terms = {name: getattr(self, name) for name in ScorecardTerms.model_fields}
        return with_terms(model, terms, "estimator")

    def log_options(self) -> dict[str, Any]:
        """The options that say how to read a log, where they were given."""
        given = {name: value for name, value in self._options().items() if value is not None}
        return {name: given[name] for name in LogOptions.model_fields if name in given}

    def fit(self, X: Any, y: Any) -> Self:
        """`X` holds the log's columns beside the features. `y` is missing for rejected cases."""
        check_model(model := self.base_model, "estimator")
        require_weights(model)
        X = as_frame(X)
        table, options = as_log(X, y, self.log_options())
        log = read_log(table, options)
        require_outcomes(log)
        encoder = log.feature_encoder
        refuse_many_levels(log)
        labels = corrected_labels(log)
        names = class_names(table.column(options.outcome), log)
        self._failure_is_presumed = self.failure is None and bool(options.failure)
        if labels.corrected or is_scorecard(model):
            self._require_failure(names, "the correction" if labels.corrected else "a scorecard")

        # A ColumnTransformer may pick columns by type, so text keeps the type that it came with.
        types = {name: table.column(name).dtype for name in encoder.categories}
        self._text_types = {n: t for n, t in types.items() if pd.api.types.is_string_dtype(t)}
        features = log.features.astype(self._text_types)
        units = log.decisions.cluster, log.decisions.count
        self._fitted = Fitted.of(model, encoder, features, labels.chance, self.seed, *units)
        rows = Table(table.frame.reset_index(drop=True))
        applicants = readable_features(rows, encoder, rows.frame.index[log.row])
        log.notes.extend(record_applicants(self._fitted, applicants, rows, options.weight))
        self._columns = list(X.columns)
        self.estimator_ = self._fitted.estimator
        self.corrected_ = labels.corrected
        self._order = sorted((0, 1), key=lambda i: (isinstance(names[i], str), names[i]))
        self.classes_ = pd.Series([names[i] for i in self._order]).to_numpy()
        self.feature_names_in_ = np.array(features.columns, dtype=object)
        self.n_features_in_ = features.shape[1]
        notes = [*labels.notices, *rule_notes(log)]
        if self._fitted.form != "terms":  # which give each special code a level
            found = (special_code_note(n, log.features[n].to_numpy()) for n in encoder.numbers)
            notes += filter(None, found)
        notes += [*log.notes, *self._fitted.notes]
        self.notes_ = Notes(notes).distinct()
        self.notes_.warn()
        return self

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, were the case accepted. `X` needs the features only."""
        inputs = self._inputs(X)
        return self.estimator_.predict_proba(inputs)[:, self._order]

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's margin, which is positive for `classes_[1]`."""
        inputs = self._inputs(X)
        if self._fitted.is_offset_model:
            margin = self.estimator_.contributions(inputs).to_numpy().sum(axis=1)
        else:
            margin = self.estimator_.decision_function(inputs)
        return margin if self._order[1] else -margin

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        inputs = self._inputs(X)
        return self.classes_[self._order][self.estimator_.predict(inputs).astype(int)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the cases whose outcome is known."""
        outcome = outcome_column(as_frame(X), y)
        known = outcome.isin(self.classes_).to_numpy()
        if not known.all():
            message = (
                f"The score leaves out {count(int((~known).sum()), 'case')} with no outcome, so it "
                "favours a model of accepted cases. Compare models with `evaluate`."
            )
            warn(message)
        right = self.predict(X)[known] == outcome[known].to_numpy()
        if sample_weight is None and self.weight in getattr(X, "columns", ()):
            sample_weight = Table(X).numbers(self.weight)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(right, weights=weights))

    def save(self, path: str | Path) -> None:
        """Write `path` if it ends in .json, and otherwise model.json there, for `offsets.load`.

        It is for "logistic", "scorecard" and an `OffsetClassifier`. Failure is its second class.
        """
        check_is_fitted(self)
        classes = self.classes_[self._order].tolist()
        self._require_failure(classes, "a saved model")
        saved_model(self._fitted, classes, self.notes_, self.corrected_).write(path)

    def _rebuild(self) -> None:
        stored: Any = self._fitted
        encoder = FeatureEncoder(list(map(as_feature, stored["encoder"]["features"])))
        self._fitted = Fitted(self.estimator_, encoder, stored["form"])

    def _require_failure(self, classes: list[Any], user: str) -> None:
        """A plain fit gives the same chances whichever class fails, and so may presume one."""
        if self._failure_is_presumed:
            raise InputError(
                f"y holds {classes[0]!r} and {classes[1]!r}, and {user} must know which of them "
                "means failed. Name it with `failure`."
            )

    def _inputs(self, X: Any) -> Any:
        check_is_fitted(self)
        frame = as_frame(X)
        if not hasattr(X, "columns"):
            frame = frame.set_axis(self._names_of_array(frame.shape[1]), axis="columns")
        if self._fitted.form == "terms":
            return frame
        table = Table(frame)
        features = self._fitted.encoder.read(table).astype(self._text_types)
        table.notes.warn()
        return self._fitted.inputs(features)

    def _names_of_array(self, width: int) -> list[Any]:
        if width not in (len(self._columns), self.n_features_in_):
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Without names, give those, or all "
                f"{len(self._columns)} columns that fit was given."
            )
        return self._columns if width == len(self._columns) else list(self.feature_names_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags
