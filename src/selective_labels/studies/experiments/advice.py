"""Is a useless score ever advised, and does the audit ask only what it needs to?"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.results import Audit
from selective_labels.core.errors import InputError
from selective_labels.decision_log.options import ASSUMPTIONS
from selective_labels.studies.experiments.coverage import BOUNDS, audit_simulated
from selective_labels.studies.experiments.estimates import Measures
from selective_labels.studies.experiments.money import COSTS, POOR_EARNINGS
from selective_labels.studies.experiments.study import LOTS, Study

NOISES = 20
DRIFT = 3  # standard deviations by which the drifting noise falls, from the first day to the last
ROWS_PER_CUSTOMER = 3


def advice_batch(study: Study, replicates: Iterable[int]) -> pd.DataFrame:
    """A row per replicate. A world with amounts is judged in money, as a book that loses."""
    rows = [{"replicate": i, **_replicate(study.draw(i), study.rng(i, LOTS))} for i in replicates]
    return pd.DataFrame(rows).astype(float).astype({"replicate": int})


def _replicate(log: pd.DataFrame, rng: np.random.Generator) -> Measures:
    useless = {}
    if "incumbent" in log:
        useless["incumbent"] = log["incumbent"]
        court = log.get("court", 0)
        log = log.assign(incumbent=(1 + court) * log["incumbent"] + 3 * court)
    # Its customers come back, but share nothing.
    log = log.assign(customer=rng.integers(len(log) // ROWS_PER_CUSTOMER, size=len(log)))
    try:
        asked = _audit(log, assume=["out_of_sample", "unsampled"])
    except InputError as refusal:
        if "`matures_after`" not in str(refusal):
            raise
        return {"refused": True}
    raised = asked.verdicts["warnings"].iloc[0].split(", ")
    measures: Measures = {"refused": False, "challenger_advised": _advised(asked)}
    measures |= {f"{name}_raised": name in raised for name in ("settled", "independent")}

    useless["noise"] = rng.standard_normal(len(log))
    if "date" in log:
        useless["drifting_noise"] = useless["noise"] - DRIFT * log["date"].rank(pct=True)
    for name, score in useless.items():
        measures[f"{name}_advised"] = _advised(_audit(log.assign(useless=score), score="useless"))
    noises = {f"noise_{i}": rng.standard_normal(len(log)) for i in range(NOISES)}
    return measures | {"noises_advised": _advised(_audit(log.assign(**noises), score=[*noises]))}


def _audit(log: pd.DataFrame, **changes: Any) -> Audit:
    options: dict[str, Any] = {"methods": BOUNDS, "odds_ratios": [2], "assume": [*ASSUMPTIONS]}
    options["date"] = "date" if "date" in log else None
    if "amount" in log:
        options |= {"amount": "amount", "earns": POOR_EARNINGS, "costs": COSTS}
    return audit_simulated(log, **options | changes)


def _advised(audit: Audit) -> bool:
    """Whether any score gets a policy, confirmed or not."""
    return bool((audit.recommendation["policy"] != "").any())
