"""The overlay: keep today's decisions, and let the model remove the riskiest of those accepted.

Every outcome is known, so it needs neither decision-makers nor random assignment. But removing
cases always removes failures. So it must beat two other ways of removing as many: tightening the
incumbent's cut-off, and the lot among like cases.
"""

import numpy as np
import pandas as pd

from selective_labels.audit.policies.lot import Lot
from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.policies.removal import Removal
from selective_labels.audit.verdicts import winner
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.columns import Score
from selective_labels.methods.policy import Gain

SHARES = (0.02, 0.05, 0.1, 0.2)  # of the accepted cases
COLUMNS = [
    *("removed_share", "cutoff", "incumbent_cutoff", *Gain().columns("fewer_failures")),
    *(*Gain().columns("from_score"), "verdict", "share_at_cutoff", "incumbent_share_at_cutoff"),
]


def overlays(
    cases: Cases, score: Score, confidence: float, scores_tried: int = 1
) -> tuple[pd.DataFrame, list[Offer]]:
    """The table, whose intervals hold all at once by Bonferroni, and its strongest row."""
    removal = Removal.of(cases, SHARES)
    incumbent, tightening = cases.log.incumbent, removal.tightening
    if incumbent is None or tightening is None:
        return pd.DataFrame(columns=COLUMNS), []
    level, policy = 1 - (1 - confidence) / len(SHARES), removal.by_score
    assert policy.cutoff is not None
    gain = removal.tally().gain(policy, tightening.policy, level)
    lead = Lot.of(cases).lead(policy.cutoff)
    won = (gain.low > 0) & lead.is_clear(level, scores_tried)
    theirs = tightening.cutoff
    columns = {
        "removed_share": removal.shares,
        "cutoff": score.converted(policy.cutoff.score),
        "incumbent_cutoff": incumbent.in_own_terms(theirs.score) if theirs else np.nan,
        **gain.at_most(1).columns("fewer_failures"),
        **lead.gain(level).at_most(1).columns("from_score"),
        "verdict": winner(won, gain.high < 0),
        "share_at_cutoff": policy.cutoff.fraction,
        "incumbent_share_at_cutoff": theirs.fraction if theirs else np.nan,
    }
    table = pd.DataFrame(columns)
    strongest = int(np.lexsort((gain.low, won))[-1])
    against = tightening._replace(policy=tightening.policy.at(strongest))
    offer = Offer("overlay", table.iloc[strongest], "accepted cases", policy.at(strongest), against)
    return table, [offer]
