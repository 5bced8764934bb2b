"""The usual evaluations, which assume that people used nothing beyond the logged features."""

from weakref import WeakKeyDictionary

import numpy as np

from selective_labels.estimators.cases import Cases
from selective_labels.estimators.curve import Curve
from selective_labels.estimators.human import leniency_groups
from selective_labels.estimators.ranking import Ranking
from selective_labels.estimators.risk_models import fit_and_predict

SMALLEST_PROPENSITY = 0.01  # keeps one unlikely acceptance from outweighing the log
# Several baselines rest on the same fits, which are kept for as long as their cases are.
_FITS: WeakKeyDictionary[Cases, dict[str, np.ndarray]] = WeakKeyDictionary()


def labeled_only(cases: Cases, rates: np.ndarray) -> Curve:
    """Treat the accepted cases as the whole population."""
    return _reweighted(cases, rates, None)


def labeled_only_by_rate(cases: Cases, rates: np.ndarray) -> Curve:
    """`labeled_only` inside each leniency group, at that group's own rate."""
    decisions, postings = cases.decisions, cases.decisions.postings
    points = {}
    for posting_weight in leniency_groups(postings).T:
        rate = postings.accepted @ posting_weight / len(cases)
        weight = posting_weight[postings.of_case] * decisions.observed
        if (seen := weight > 0).any():
            ranking = Ranking(cases.score[seen], weight[seen])
            points[rate] = ranking.failure_rate(decisions.failed[seen], np.array([rate]))[0]
    own_rates = sorted(points)
    return Curve(np.array(own_rates), np.array([points[rate] for rate in own_rates]))


def propensity_weighting(cases: Cases, rates: np.ndarray) -> Curve:
    """Weight each accepted case by 1 / P(accepted | features)."""
    return _reweighted(cases, rates, 1 / _propensity(cases)[cases.decisions.observed])


def propensity_matching(cases: Cases, rates: np.ndarray) -> Curve:
    """A rejected case takes the outcome of the accepted case nearest in propensity."""
    return _filled(cases, rates, _nearest_outcome(cases, _propensity(cases)[:, None]))


def imputation_logistic(cases: Cases, rates: np.ndarray) -> Curve:
    return _filled(cases, rates, _predicted_outcome(cases, "logistic"))


def imputation_boosted(cases: Cases, rates: np.ndarray) -> Curve:
    return _filled(cases, rates, _predicted_outcome(cases, "gradient_boosting"))


def imputation_nearest(cases: Cases, rates: np.ndarray) -> Curve:
    """A rejected case takes the outcome of the accepted case nearest in standardised features."""
    scale = cases.features.std(axis=0)
    standardised = cases.features / np.where(scale > 0, scale, 1)
    return _filled(cases, rates, _nearest_outcome(cases, standardised))


def doubly_robust(cases: Cases, rates: np.ndarray) -> Curve:
    """Logistic imputation, corrected by the accepted cases' propensity-weighted residuals."""
    decisions, predicted = cases.decisions, _predicted_outcome(cases, "logistic")
    correction = decisions.observed * (decisions.failed - predicted) / _propensity(cases)
    return Curve(
        rates, np.clip(cases.ranking.failure_rate(predicted + correction, rates), 0, rates)
    )


def _reweighted(cases: Cases, rates: np.ndarray, weight: np.ndarray | None) -> Curve:
    seen = cases.decisions.observed
    ranking = Ranking(cases.score[seen], weight)
    return Curve(rates, ranking.failure_rate(cases.decisions.failed[seen], rates))


def _filled(cases: Cases, rates: np.ndarray, imputed: np.ndarray) -> Curve:
    outcome = np.where(cases.decisions.observed, cases.decisions.failed, imputed)
    return Curve(rates, cases.ranking.failure_rate(outcome, rates))


def _propensity(cases: Cases) -> np.ndarray:
    if "propensity" not in (fits := _FITS.setdefault(cases, {})):
        fitted = fit_and_predict(
            "logistic", cases.features, cases.decisions.observed, cases.features
        )
        fits["propensity"] = np.maximum(fitted, SMALLEST_PROPENSITY)
    return fits["propensity"]


def _predicted_outcome(cases: Cases, model: str) -> np.ndarray:
    if model not in (fits := _FITS.setdefault(cases, {})):
        seen, failed = cases.decisions.observed, cases.decisions.failed
        fits[model] = fit_and_predict(model, cases.features[seen], failed[seen], cases.features)
    return fits[model]


def _nearest_outcome(cases: Cases, position: np.ndarray) -> np.ndarray:
    """Accepted cases at one position are averaged, so that ties favour no row."""
    from scipy.spatial import KDTree

    seen = cases.decisions.observed
    places, place = np.unique(position[seen], axis=0, return_inverse=True)
    outcome = np.bincount(place, cases.decisions.failed[seen]) / np.bincount(place)
    return outcome[KDTree(places).query(position)[1]]
