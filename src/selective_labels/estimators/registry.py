"""Every method, by name. One line here puts a method in the pipeline, command and report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from selective_labels.estimators import baselines, contraction, human
from selective_labels.estimators.cases import Cases
from selective_labels.estimators.curve import Curve
from selective_labels.estimators.selection.method import selection_model


@dataclass(frozen=True)
class Method:
    estimate: Callable[[Cases, np.ndarray], Curve]
    label: str
    default: bool = False  # run by `evaluate` unless told otherwise; must be quick on large logs
    own_rates: bool = False  # reports at the people's rates, not at those asked for


METHODS = {
    "human": Method(human.human, "Decision-makers", default=True, own_rates=True),
    "contraction": Method(contraction.contraction, "Contraction", default=True),
    "selection_model": Method(selection_model, "Selection model", default=True),
    "lower_bound": Method(contraction.lower_bound, "Lower bound", default=True),
    "upper_bound": Method(contraction.upper_bound, "Upper bound", default=True),
    "labeled_only": Method(baselines.labeled_only, "Labeled only", default=True),
    "labeled_only_by_rate": Method(
        baselines.labeled_only_by_rate, "Labeled only, by rate", own_rates=True
    ),
    "propensity_weighting": Method(baselines.propensity_weighting, "Propensity weighting"),
    "propensity_matching": Method(baselines.propensity_matching, "Propensity matching"),
    "imputation_logistic": Method(baselines.imputation_logistic, "Imputation, logistic"),
    "imputation_boosted": Method(baselines.imputation_boosted, "Imputation, boosted"),
    "imputation_nearest": Method(baselines.imputation_nearest, "Imputation, nearest"),
    "doubly_robust": Method(baselines.doubly_robust, "Doubly robust"),
}

# The truth is no estimator: it needs outcomes that `Cases` does not carry.
TRUTH = "truth"
METHOD_NAMES = (TRUTH, *METHODS)


def true_curve(cases: Cases, would_fail: np.ndarray, rates: np.ndarray) -> Curve:
    """`would_fail` is in the order that the cases had before ranking."""
    return Curve(rates, cases.ranking.failure_rate(would_fail[cases.row], rates))


def label(method: str) -> str:
    return "Truth" if method == TRUTH else METHODS[method].label
