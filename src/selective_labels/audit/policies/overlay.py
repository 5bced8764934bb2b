"""The overlay: keep today's decisions, and let the model remove the riskiest of those accepted.

Every outcome is known, so it needs neither decision-makers nor random assignment. But removing
cases always removes failures. So it must beat two other ways of removing as many: tightening the
incumbent's cut-off, and drawing by lot among cases that the incumbent can't tell apart.
"""

import numpy as np
import pandas as pd

from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.policies.removal import Removal
from selective_labels.audit.verdicts import winner
from selective_labels.log.cases import Cases
from selective_labels.log.columns import Score
from selective_labels.log.decisions import IS_ACCEPTED
from selective_labels.methods.policy import Gain, Mean

SHARES = (0.02, 0.05, 0.1, 0.2)  # of the accepted cases
COLUMNS = [
    *("removed_share", "cutoff", "incumbent_cutoff", *Gain().columns("fewer_failures")),
    *(*Gain().columns("from_score"), "verdict", "share_at_cutoff", "incumbent_share_at_cutoff"),
]


def overlays(cases: Cases, score: Score, confidence: float) -> tuple[pd.DataFrame, list[Offer]]:
    """The table, whose intervals hold all at once by Bonferroni, and its strongest row."""
    removal = Removal(cases, SHARES)
    incumbent, tightening = cases.log.incumbent, removal.tightening
    if incumbent is None or tightening is None:
        return pd.DataFrame(columns=COLUMNS), []
    level = 1 - (1 - confidence) / len(SHARES)
    expected = cases.expected_failed * cases.weights
    surprises = {"expected": removal.surprise(expected, expected)}
    if np.any(unknown := cases.accepted & ~cases.observed):
        best, worst = cases.failed * cases.weights, (cases.failed | unknown) * cases.weights
        surprises |= {"least": removal.surprise(best, worst), "most": removal.surprise(worst, best)}
    tally, policy = removal.tally(surprises), removal.by_score
    gain = tally.gain(policy, tightening.policy, level)
    removed = IS_ACCEPTED - tally.accepts(policy)
    limits = [
        tally.limit([Mean(removed, of=name if name in surprises else "expected")], side, level)
        for name, side in (("least", -1), ("most", 1))
    ]
    from_score = Gain(tally.mean(removed, of="expected"), *limits)
    won = (gain.low > 0) & (from_score.low > 0)
    assert policy.cutoff is not None
    columns = {
        "removed_share": SHARES,
        "cutoff": score.converted(policy.cutoff.score),
        "incumbent_cutoff": incumbent.score.converted(tightening.cutoff.score),
        **gain.at_most(1).columns("fewer_failures"),
        **from_score.at_most(1).columns("from_score"),
        "verdict": winner(won, gain.high < 0),
        "share_at_cutoff": policy.cutoff.fraction,
        "incumbent_share_at_cutoff": tightening.cutoff.fraction,
    }
    table = pd.DataFrame(columns)
    strongest = int(np.lexsort((gain.low, won))[-1])
    against = tightening._replace(policy=tightening.policy.at(strongest))
    offer = Offer("overlay", table.iloc[strongest], "accepted cases", policy.at(strongest), against)
    return table, [offer]
