"""The cases that the selection model is fitted to, and what it knows of each.

Features enter as straight lines, and through two boosters, of acceptance and of failure. Without
those, a bend or an interaction that the lines miss would be taken for private information.
Whatever is learned from decisions or outcomes is learned on the other folds.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from selective_labels.core.folds import by_name, draw_folds, sort_keys
from selective_labels.core.threads import threads_for
from selective_labels.decision_log.cell_sums import as_evidence
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.decisions import STATES, WithStates
from selective_labels.training.rule import by_rule

QUANTILES = np.linspace(0.002, 0.998, 101)
MOST_MODIFIERS = 30
MOST_BOOSTED = 30_000  # cases for each booster
STRATUM_PRIOR_CASES = 20
FOLDS = 3
MOST_PER_STATE = 25_000


@dataclass(frozen=True, eq=False)
class TrainingSample(WithStates):
    """A large log is thinned state by state, so that rare failures are all kept.

    The draws are made in an order that depends on neither the file's rows nor its columns.
    """

    rows: np.ndarray  # positions in the log
    state: np.ndarray
    chance: np.ndarray  # of failing: the outcome, unless the case is open
    weight: np.ndarray  # undoes the thinning, and any sampling; 1 in the state that lost least
    fold: np.ndarray  # the exception: an entry for every case of the log

    @classmethod
    def of(cls, log: DecisionLog, train: np.ndarray, outcome: np.ndarray) -> Self:
        decisions = log.decisions
        rng = np.random.default_rng(0)
        size = np.bincount(decisions.state[train], minlength=STATES)
        thinning = np.maximum(size / MOST_PER_STATE, 1)[decisions.state]
        keys = log.once(content_keys)
        order = np.argsort(keys, kind="stable")
        rows = order[train[order] & (rng.random(len(log)) * thinning[order] < 1)]
        weight = thinning[rows] / thinning[rows[decisions.observed[rows]]].min()
        if decisions.count is not None:
            weight *= as_evidence(decisions.count, decisions.failed)[rows]
        clusters = decisions.cluster if decisions.clusters_split_caseloads else None
        folds = draw_folds([keys], rng, clusters, FOLDS)
        return cls(rows, decisions.state[rows], outcome[rows], weight, folds)


def content_keys(log: DecisionLog) -> np.ndarray:
    """What folds are drawn from. A log's own order, which breaks any ties, is not the file's."""
    return sort_keys([*by_name(log.features), log.decisions.state, log.decisions.decision_maker])


@dataclass(frozen=True)
class Columns:
    """A row for each of some cases."""

    lines: np.ndarray  # features and the strata's rates, centred
    modifiers: np.ndarray  # those of them along which leniency's effect and ρ may vary
    boosted_acceptance: np.ndarray  # log-odds
    boosted_failure: np.ndarray  # log-odds, among accepted cases
    leniency: np.ndarray  # held out, in standard deviations
    ruled: np.ndarray | None  # marks a rule's cases, if the failure stage learns from any


@dataclass(frozen=True)
class Predictors:
    features: np.ndarray
    fold: np.ndarray
    scale: "_Scale"
    strata: np.ndarray
    acceptance: "_Boosters"
    failure: "_Boosters"
    leniency: np.ndarray
    ruled: np.ndarray | None

    @classmethod
    def of(cls, log: DecisionLog, sample: TrainingSample, pooled: TrainingSample) -> Self:
        """`sample` is of people's cases. `pooled` may add a rule's, which only widen the scale."""
        features = _covariates(log)
        known = features[sample.rows]
        fold = sample.fold[sample.rows]
        seen = sample.observed
        leniency = log.held_out.leniency[log.held_out.of_case]
        peoples = leniency[log.peoples_parts[log.held_out.of_case]]
        return cls(
            features=features,
            fold=sample.fold,
            scale=_Scale.of(features[pooled.rows]),
            strata=_stratum_rates(log.decisions.stratum, sample),
            acceptance=_Boosters.fit(known, sample.accepted, fold),
            failure=_Boosters.fit(known[seen], sample.failed[seen], fold[seen]),
            leniency=(leniency - peoples.mean()) / (peoples.std() or 1),
            ruled=None if pooled is sample else by_rule(log),
        )

    def at(self, rows: np.ndarray) -> Columns:
        features, fold = self.features[rows], self.fold[rows]
        lines = self.scale.apply(features)
        return Columns(
            lines=np.hstack([lines, self.strata[rows]]),
            modifiers=lines[:, self.scale.modifiers],
            boosted_acceptance=self.acceptance.predict(features, fold),
            boosted_failure=self.failure.predict(features, fold),
            leniency=self.leniency[rows],
            ruled=None if self.ruled is None else self.ruled[rows],
        )


def _covariates(log: DecisionLog) -> np.ndarray:
    """The features and the incumbent, which people may have seen. Unscored cases join its ends."""
    features = log.encoded_features.sort_index(axis="columns").to_numpy()
    if log.incumbent is None:
        return features
    risk = log.incumbent.score.risk
    scored = risk[np.isfinite(risk)]
    return np.column_stack([features, risk.clip(scored.min(), scored.max())])


@dataclass(frozen=True)
class _Scale:
    """Numbers lose their extremes, and are standardised. Skewed ones add their normal scores.

    Indicators keep a step of 1, so that the prior holds a rare one back.
    """

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    skewed: dict[int, tuple[np.ndarray, np.ndarray]]  # column: its quantiles, and their scores
    modifiers: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> Self:
        quantiles, least, most = np.quantile(features, QUANTILES, axis=0), *_range(features)
        two_valued = np.all((features == least) | (features == most), axis=0)
        low, high = np.where(two_valued, [least, most], _range(quantiles))
        clipped = np.clip(features, low, high)
        spread = np.where(two_valued, high - low, clipped.std(axis=0))
        spread[low == high] = 1
        scores = ndtri(QUANTILES)
        skewed = {}
        for column in np.flatnonzero(~two_valued & (low < high)):
            if np.corrcoef(quantiles[:, column], scores)[0, 1] < 0.9:
                values, tied = np.unique(quantiles[:, column], return_inverse=True)
                skewed[int(column)] = values, np.bincount(tied, scores) / np.bincount(tied)
        widest = np.argsort(-(clipped.std(axis=0) / spread).round(6), kind="stable")
        return cls(low, high, clipped.mean(axis=0), spread, skewed, widest[:MOST_MODIFIERS])

    def apply(self, features: np.ndarray) -> np.ndarray:
        lines = (np.clip(features, self.low, self.high) - self.centre) / self.spread
        scores = (np.interp(features[:, i], *knots) for i, knots in self.skewed.items())
        return np.column_stack([lines, *scores])


def _range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values.min(axis=0), values.max(axis=0)


@dataclass(frozen=True)
class _Boosters:
    """One for each fold, fitted to the others. They give log-odds, less those of the mean."""

    by_fold: dict[int, tuple[Any, float]]

    @classmethod
    def fit(cls, features: np.ndarray, target: np.ndarray, fold: np.ndarray) -> Self:
        from sklearn.ensemble import HistGradientBoostingClassifier

        by_fold = {}
        for k in range(FOLDS):
            rows = np.flatnonzero(fold != k)
            rows = rows[:: 1 + len(rows) // MOST_BOOSTED]
            rest = target[rows]
            if rest.all() or not rest.any():
                continue
            booster = HistGradientBoostingClassifier(
                max_iter=20,
                learning_rate=0.4,
                max_leaf_nodes=int(np.clip(np.sqrt(np.bincount(rest).min()) / 4, 4, 24)),
                l2_regularization=10,
                max_bins=63,
                early_stopping=False,
                random_state=0,
            )
            odds = rest.mean() / (1 - rest.mean())
            with threads_for(len(rows), features.shape[1]):
                by_fold[k] = booster.fit(features[rows], rest), np.log(odds)
        return cls(by_fold)

    def predict(self, features: np.ndarray, fold: np.ndarray) -> np.ndarray:
        margin = np.zeros(len(fold))
        for k, (booster, mean) in self.by_fold.items():
            if np.any(own := fold == k):
                margin[own] = booster.decision_function(features[own]) - mean
        return margin


def _stratum_rates(stratum: np.ndarray, sample: TrainingSample) -> np.ndarray:
    """For each case, how far its stratum's rates of acceptance and failure are from the log's."""
    if not stratum.any():
        return np.empty((len(stratum), 0))
    cell = (stratum.astype(int) * FOLDS + sample.fold)[sample.rows]

    def in_other_folds(marked: np.ndarray) -> np.ndarray:
        totals = np.bincount(cell, sample.weight * marked, (int(stratum.max()) + 1) * FOLDS)
        return totals.reshape(-1, FOLDS) @ (1 - np.eye(FOLDS))

    def shift(hit: np.ndarray, among: np.ndarray) -> np.ndarray:
        mean = (sample.weight @ hit) / (sample.weight @ among)
        prior = STRATUM_PRIOR_CASES
        rate = (in_other_folds(hit) + prior * mean) / (in_other_folds(among) + prior)
        return (ndtri(rate) - ndtri(mean))[stratum, sample.fold]

    everyone = np.ones(len(cell))
    return np.column_stack(
        [shift(sample.accepted, everyone), shift(sample.chance * sample.observed, sample.observed)]
    )
