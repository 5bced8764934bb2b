"""The usual evaluations, which assume that people used nothing beyond the logged features."""

from collections.abc import Callable

import numpy as np

from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import WithStates
from selective_labels.decision_log.ranking import Ranking
from selective_labels.methods.curve import Curve
from selective_labels.methods.human import leniency_groups
from selective_labels.methods.risk_models import fit_and_predict

SMALLEST_PROPENSITY = 0.01  # keeps one unlikely acceptance from outweighing the log
# From every case's features and state to a number for each case.
Imputer = Callable[[np.ndarray, WithStates], np.ndarray]


def labeled_only(cases: Cases, rates: np.ndarray) -> Curve:
    """Treat the accepted cases as the whole population."""
    seen = cases.seen
    return Curve(rates, Ranking(seen.score, seen.weight).failure_rate(seen.outcome, rates))


def labeled_only_by_rate(cases: Cases, rates: np.ndarray) -> Curve:
    """`labeled_only` inside each leniency group, at that group's own rate."""
    groups, caseload, points = cases.log.once(leniency_groups), cases.caseload, {}
    for rate, caseload_weight in zip(groups.acceptance_rate, groups.weight.T, strict=True):
        weight = caseload_weight[caseload] * cases.weights
        if weight[cases.observed].any():
            points[rate] = _among_observed(cases, weight, np.array([rate]))[0]
    return Curve(np.array(list(points)), np.array(list(points.values())))


def propensity_weighting(cases: Cases, rates: np.ndarray) -> Curve:
    """Weight each accepted case by 1 / P(accepted | features)."""
    return Curve(rates, _among_observed(cases, cases.weights / _fitted(cases, _propensity), rates))


def propensity_matching(cases: Cases, rates: np.ndarray) -> Curve:
    """A rejected case takes the outcome of the accepted case nearest in propensity."""
    return _filled(cases, rates, _nearest_outcome(_fitted(cases, _propensity)[:, None], cases))


def imputation_logistic(cases: Cases, rates: np.ndarray) -> Curve:
    return _filled(cases, rates, _fitted(cases, _logistic_risk))


def imputation_boosted(cases: Cases, rates: np.ndarray) -> Curve:
    return _filled(cases, rates, _fitted(cases, _boosted_risk))


def imputation_nearest(cases: Cases, rates: np.ndarray) -> Curve:
    """A rejected case takes the outcome of the accepted case nearest in standardised features."""
    return _filled(cases, rates, _fitted(cases, _nearest_risk))


def doubly_robust(cases: Cases, rates: np.ndarray) -> Curve:
    """Logistic imputation, corrected by the accepted cases' propensity-weighted residuals."""
    predicted = _fitted(cases, _logistic_risk)
    correction = cases.observed * (cases.outcome - predicted) / _fitted(cases, _propensity)
    return Curve(rates, np.clip(cases.failure_rate(predicted + correction, rates), 0, rates))


def _among_observed(cases: Cases, weight: np.ndarray, rates: np.ndarray) -> np.ndarray:
    seen = cases.observed & (weight > 0)
    ranking = Ranking(cases.score[seen], weight[seen])
    return ranking.failure_rate(cases.outcome[seen], rates)


def _filled(cases: Cases, rates: np.ndarray, imputed: np.ndarray) -> Curve:
    return Curve(rates, cases.failure_rate(np.where(cases.observed, cases.outcome, imputed), rates))


def _fitted(cases: Cases, model: Imputer) -> np.ndarray:
    """Baselines share their fits. One on the log's features is shared by every score too."""
    if len(cases.log.features):
        return cases.log.once(_on_features, model)[cases.row]
    return cases.once(_on_score, model)


def _on_features(log: DecisionLog, model: Imputer) -> np.ndarray:
    return model(log.encoded_features.to_numpy(), log.decisions)


def _on_score(cases: Cases, model: Imputer) -> np.ndarray:
    return model(cases.features, cases)


def _propensity(features: np.ndarray, cases: WithStates) -> np.ndarray:
    fitted = fit_and_predict("logistic", features, cases.observed, features)
    return np.maximum(fitted, SMALLEST_PROPENSITY)


def _logistic_risk(features: np.ndarray, cases: WithStates) -> np.ndarray:
    seen = cases.observed
    return fit_and_predict("logistic", features[seen], cases.failed[seen], features)


def _boosted_risk(features: np.ndarray, cases: WithStates) -> np.ndarray:
    seen = cases.observed
    return fit_and_predict("gradient_boosting", features[seen], cases.failed[seen], features)


def _nearest_risk(features: np.ndarray, cases: WithStates) -> np.ndarray:
    scale = features.std(axis=0)
    return _nearest_outcome(features / np.where(scale > 0, scale, 1), cases)


def _nearest_outcome(position: np.ndarray, cases: WithStates) -> np.ndarray:
    """Accepted cases at one position are averaged, so that ties favour no row."""
    from scipy.spatial import KDTree

    places, place = np.unique(position[cases.observed], axis=0, return_inverse=True)
    outcome = np.bincount(place, cases.failed[cases.observed]) / np.bincount(place)
    return outcome[KDTree(places).query(position)[1]]
