"""Signs that a log's rows are not separate cases, as when an applicant applies twice.

Rows with the same *profile* (score, or features) are suspects. Ties alone prove nothing, since
many scores have few levels. But unrelated cases that tie share neither a decision-maker nor an
outcome more often than chance has it, and copies do.
"""

import numpy as np

from selective_labels.core.keys import paired, renumber
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog

MOST_ROWS = 300_000  # a larger log is thinned, keeping profiles whole
MOST_REPEATS_PER_ROW = 0.15
LARGEST_FAMILY = 100  # more rows than this with one profile are a level, not one applicant
SCORE_BANDS = 50
MANY_PAIRS = 100  # of failures within a profile
ERRORS = 3  # standard errors by which an excess must beat chance


def repeats_per_row(cases: Cases) -> float:
    """How many other rows a typical row repeats, beyond chance. Variances are low by this share."""
    profiles = [cases.ranking.levels()]
    if len(cases.log.features):
        profiles.append(cases.log.once(_feature_profiles)[cases.row])
    return max(_repeats(cases, profile) for profile in profiles)


def _feature_profiles(log: DecisionLog) -> np.ndarray:
    features = log.encoded_features
    return features.groupby(list(features.columns)).ngroup().to_numpy()


def _repeats(cases: Cases, profile: np.ndarray) -> float:
    if profile.max() + 1 == len(profile):
        return 0.0
    step = -(-len(profile) // MOST_ROWS)
    rows = np.flatnonzero(profile % step == 0)
    cases, profile = cases.take(rows), profile[rows] // step
    seen, band = cases.observed, (cases.percentile * SCORE_BANDS).astype(int)
    by_outcome = shared_outcomes(cases.failed[seen], profile[seen], band[seen])
    return max(_with_one_decision_maker(cases, profile), by_outcome)


def _with_one_decision_maker(cases: Cases, profile: np.ndarray) -> float:
    """Pairs that share a profile and a decision-maker, beyond what random dealing gives.

    Dealing is taken to be random only among similar scores, so uneven assignment is no sign.
    """
    _, block = renumber(paired(cases.stratum, (cases.percentile * 10).astype(int), 10))
    profiles, caseloads = int(profile.max()) + 1, len(cases.log.caseloads.cases)
    keys, in_block = renumber(paired(block, cases.caseload, caseloads))
    chance = np.bincount(keys // caseloads, _pairs(in_block)) / np.maximum(_pairs(block), 1)
    found = _pairs(renumber(paired(in_block, profile, profiles))[1]).sum()
    keys, alike = renumber(paired(block, profile, profiles))
    expected = _pairs(alike) @ chance[keys // profiles]
    beyond_chance = found > 1.05 * expected + ERRORS * np.sqrt(expected + 1)
    return 2 * (found - expected) / len(cases) if beyond_chance else 0.0


def shared_outcomes(
    failed: np.ndarray, profile: np.ndarray, band: np.ndarray, largest: float = LARGEST_FAMILY
) -> float:
    """Repeats per row, by Σ rᵢ·rⱼ over pairs of a profile. r is the outcome less its band's."""
    if not failed.any() or failed.all():
        return 0.0
    residual = failed - np.bincount(band, failed)[band] / np.bincount(band)[band]
    size = np.bincount(profile)
    products = np.bincount(profile, residual) ** 2 - np.bincount(profile, residual**2)
    products, size = products[size <= largest], size[size <= largest]
    excess = products.sum() / failed.var()
    # The levels of a real score differ a little from their neighbours. Copies agree far more.
    pairs = np.sum(size * (size - 1))
    alike = excess > 0.1 * pairs
    # A few large groups may hold all the failures. That is no chance either, with so many pairs.
    gross = products.sum() > MANY_PAIRS and excess > 10 * np.sqrt(2 * pairs)
    beyond_chance = gross or products.sum() > ERRORS * np.linalg.norm(products)
    return excess / len(failed) if alike and beyond_chance else 0.0


def _pairs(group: np.ndarray) -> np.ndarray:
    size = np.bincount(group)
    return size * (size - 1) / 2
