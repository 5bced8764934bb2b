"""A row for each case, so that a user can look at who is swapped."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from selective_labels.audit.policies.swaps import Similar
from selective_labels.audit.verdicts import BestEstimate
from selective_labels.log.cases import Cases
from selective_labels.log.columns import Score
from selective_labels.log.decision_log import DecisionLog
from selective_labels.log.ranking import Cutoff
from selective_labels.methods.method import Method, fit_all
from selective_labels.methods.policy import Tally

# By whether the people accepted, and then by whether the model does: never, by lot, or always.
SWAP_SETS = np.array(
    [["rejected_by_both", "tied", "swap_in"], ["swap_out", "tied", "accepted_by_both"]]
)


def case_table(
    log: DecisionLog,
    scores: Mapping[str, Score],
    cutoffs: Mapping[str, Cutoff],
    methods: list[Method],
) -> pd.DataFrame:
    """New columns for every row of the user's table, in its order."""
    position, columns = np.arange(len(log.ignored))[log.row], {}
    for model, score in scores.items():
        cases = Cases.ranked(log, score.risk)
        for name, values in _columns(cases, score, cutoffs[model], methods).items():
            columns[f"{model}_{name}"] = pd.Series(values, position[cases.row])
    table = pd.DataFrame(columns).reindex(range(len(log.ignored)))
    for model in scores:
        table.loc[log.ignored, f"{model}_swap_set"] = "ignored"
        table.loc[log.too_young, f"{model}_swap_set"] = "too_young"
    return table


def _columns(
    cases: Cases, score: Score, cutoff: Cutoff, methods: list[Method]
) -> dict[str, np.ndarray]:
    similar = Similar.of(Tally(cases, [], Similar.edges(cases)))
    kept = cutoff.kept(cases.score)
    fit = BestEstimate.among(fit_all(methods, cases), cases).selection
    if_rejected = fit.risk() if fit else np.nan
    if_accepted = np.repeat(similar.failure_rate, np.diff(similar.tally.edges))
    return {
        "score": np.where(np.isinf(cases.score), np.nan, score.converted(cases.score)),
        "swap_set": SWAP_SETS[cases.accepted.astype(int), (kept > 0).astype(int) + (kept == 1)],
        "failure_probability": np.where(cases.accepted, if_accepted, if_rejected),
    }
