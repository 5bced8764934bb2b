"""A row for each case, so that a user can look at who is swapped."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from selective_labels.audit.policies.swaps import Similar
from selective_labels.audit.scored import Scored
from selective_labels.audit.verdicts import BestEstimate
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.latest_rule import under_latest_rule
from selective_labels.decision_log.ranking import Cutoff
from selective_labels.methods.method import estimators
from selective_labels.methods.policy import Tally

# By whether today's decisions accept, and then by whether the model does: never, by lot, or always.
SWAP_SETS = np.array(
    [["rejected_by_both", "tied", "swap_in"], ["swap_out", "tied", "accepted_by_both"]]
)


def case_table(
    log: DecisionLog, scores: Mapping[str, Scored], cutoffs: Mapping[str, Cutoff]
) -> pd.DataFrame:
    """New columns for every row of the user's table, in its order."""
    position, columns = np.arange(len(log.ignored))[log.row], {}
    today, kept = log.once(under_latest_rule)
    for model, given in scores.items():
        scored = replace(given, methods=estimators(given.methods))
        cases, score = scored.by_risk.whole, scored.score
        ranked = score.risk[cases.row]
        swap_set = np.full(len(log), "earlier_rule", SWAP_SETS.dtype)
        share = cutoffs[model].kept(score.risk[kept])
        by_model = (share > 0).astype(int) + (share == 1)
        swap_set[kept] = SWAP_SETS[today.decisions.accepted.astype(int), by_model]
        found = {
            "score": np.where(np.isinf(ranked), np.nan, score.converted(ranked)),
            "swap_set": swap_set[cases.row],
            "failure_probability": _failure_probability(cases, scored.by_risk.overall),
        }
        for name, values in found.items():
            columns[f"{model}_{name}"] = pd.Series(values, position[cases.row])
    table = pd.DataFrame(columns).reindex(range(len(log.ignored)))
    for model in scores:
        table.loc[log.ignored, f"{model}_swap_set"] = "ignored"
        table.loc[log.too_young, f"{model}_swap_set"] = "too_young"
        table.loc[log.in_training, f"{model}_swap_set"] = "in_training"
    return table


def _failure_probability(cases: Cases, best: BestEstimate) -> np.ndarray:
    similar = Similar.of(Tally(cases, [], Similar.edges(cases)))
    fit = best.selection
    if_accepted = np.repeat(similar.failure_rate, np.diff(similar.tally.edges))
    return np.where(cases.accepted, if_accepted, fit.risk() if fit else np.nan)
