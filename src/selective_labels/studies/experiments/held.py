"""Do the audit's drawn intervals hold a real log's own truth?"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from selective_labels.audit import metrics
from selective_labels.audit.findings import Findings
from selective_labels.audit.options import AuditOptions
from selective_labels.audit.scored import Scored
from selective_labels.decision_log.decision_log import DecisionLog
from selective_labels.decision_log.options import LogOptions
from selective_labels.methods.registry import resolve
from selective_labels.studies.experiments.estimates import holds
from selective_labels.studies.experiments.real_logs import OwnLog, PublicLog, known_logs
from selective_labels.studies.experiments.study import Study


def held_batch(study: Study, log: PublicLog | OwnLog, replicates: Iterable[int]) -> pd.DataFrame:
    options = AuditOptions.checked(log.roles.model_dump(include=set(LogOptions.model_fields)))
    rows = [
        {"replicate": replicate, **held(read, would_fail, options)}
        for replicate, read, would_fail in known_logs(study, log, replicates)
    ]
    return pd.DataFrame(rows)


def held(log: DecisionLog, would_fail: np.ndarray, options: AuditOptions) -> dict[str, float]:
    """1 or 0, or missing where the audit gives no estimate."""
    (score,) = log.scores.values()
    scored = Scored(log, score, [resolve(m) for m in options.methods], options.level)
    tables = Findings.of(scored, options, [], None).tables
    cases, failed = scored.cases, would_fail[scored.rows]
    rate = np.array(cases.acceptance_rate)
    gain = cases.mean(failed & cases.accepted) - cases.failure_rate(failed, rate)
    level = np.unique(score.risk, return_inverse=True)[1]
    count = log.decisions.counts
    auc = metrics.auc(*(np.bincount(level, count * y) for y in (would_fail, ~would_fail)))
    return {
        "gain_held": holds(gain, *tables["policies"].loc[0, ["estimate_low", "estimate_high"]]),
        "auc_held": holds(auc, *tables["metrics"].loc[0, ["ci_low", "ci_high"]]),
    }
