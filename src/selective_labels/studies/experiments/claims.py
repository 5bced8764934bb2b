"""The paper's claims, each checked against the tables just computed."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

Finding = tuple[bool, str] | None  # None: the table lacks the methods or points to judge by
BASELINE = r"labeled_only|propensity_|imputation_|doubly_robust"
TRACKING_TOLERANCE = 0.02


def _rows(table: pd.DataFrame, method: str) -> pd.DataFrame:
    return table[table["method"] == method]


def _baselines(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(list(table[table["method"].str.match(BASELINE)].groupby("method", sort=False)))


def _rates(rows: pd.DataFrame) -> str:
    return ", ".join(f"{rate:.1f}" for rate in rows["acceptance_rate"]) or "none"


def _contraction_tracks_truth(curves: pd.DataFrame) -> Finding:
    gap = (curves["failure_rate"] - curves["truth"]).abs().groupby(curves["method"]).max()
    if "contraction" not in gap:
        return None
    own, others = gap["contraction"], gap[list(_baselines(curves))]
    evidence = f"Largest gap {own:.4f}, against a tolerance of {TRACKING_TOLERANCE}."
    if len(others):
        evidence += f" The closest baseline, {others.idxmin()}, is off by {others.min():.4f}."
    return bool(own < TRACKING_TOLERANCE and (own < others).all()), evidence


def _humans_beat_model(curves: pd.DataFrame) -> Finding:
    human = _rows(curves, "human")
    if human.empty:
        return None
    lead = human["truth"] - human["failure_rate"]
    ahead = lead > 2 * human["se"]
    return bool(ahead.all()), (
        f"Humans are ahead at {ahead.sum()} of {len(human)} rates ({_rates(human[ahead])}); "
        f"their lead runs from {lead.min():.4f} to {lead.max():.4f}."
    )


def _baselines_say_opposite(curves: pd.DataFrame) -> Finding:
    human, baselines = _rows(curves, "human"), _baselines(curves)
    if human.empty or not baselines:
        return None
    misled = {}
    for method, rows in baselines.items():
        claimed = np.interp(human["acceptance_rate"], rows["acceptance_rate"], rows["failure_rate"])
        wrong = (claimed < human["failure_rate"]) & (human["failure_rate"] < human["truth"])
        misled[method] = human[wrong]
    where = "; ".join(f"{method} at {_rates(rows)}" for method, rows in misled.items())
    return all(len(rows) for rows in misled.values()), f"The model wrongly wins under {where}."


def _change(rows: pd.DataFrame) -> tuple[float, float]:
    """Error at the largest value less error at the smallest, and twice its standard error."""
    first, last = rows.loc[rows["value"].idxmin()], rows.loc[rows["value"].idxmax()]
    return last["mae"] - first["mae"], 2 * np.hypot(first["se"], last["se"])


def _baseline_error_grows(sweep: pd.DataFrame) -> Finding:
    changes = {method: _change(rows) for method, rows in _baselines(sweep).items()}
    if not changes:
        return None
    evidence = "; ".join(f"{method} {change:+.4f}" for method, (change, _) in changes.items())
    return all(change > noise for change, noise in changes.values()), f"Change in MAE: {evidence}."


def _contraction_grows_less(sweep: pd.DataFrame) -> Finding:
    rows, baselines = _rows(sweep, "contraction"), _baselines(sweep)
    if rows.empty or not baselines:
        return None
    own, least = _change(rows)[0], min(_change(other)[0] for other in baselines.values())
    return bool(least > 0 and own < least / 2), (
        f"Contraction's MAE changes by {own:+.4f} and the steadiest baseline's by {least:+.4f}; "
        "'far less' means under half."
    )


def _contraction_error_falls(quantity: str, sweep: pd.DataFrame) -> Finding:
    rows = _rows(sweep, "contraction").sort_values("value")
    if len(rows) < 2:
        return None
    change, noise = _change(rows)
    reversals = rows["mae"].diff() > 2 * np.hypot(rows["se"], rows["se"].shift())
    first, last = rows.iloc[0], rows.iloc[-1]
    return bool(change < -noise and not reversals.any()), (
        f"MAE {first['mae']:.4f} at {quantity} {first['value']:.5g} and {last['mae']:.4f} at "
        f"{last['value']:.5g}; {reversals.sum()} steps rise by more than two standard errors."
    )


def _lead_ends(sweep: pd.DataFrame) -> Finding:
    human = _rows(sweep, "human").sort_values("value")
    if human.empty:
        return None
    ahead = human.loc[human["bias"] < -2 * human["bias_se"], "value"]
    behind = human.loc[human["bias"] > 2 * human["bias_se"], "value"]
    if ahead.empty or behind.empty:
        return False, f"Humans are ahead at {len(ahead)} noise levels and behind at {len(behind)}."
    return bool(ahead.max() < behind.min()), (
        f"Averaged over rates, humans are ahead up to a noise of {ahead.max():.3g} "
        f"and behind from {behind.min():.3g}."
    )


CLAIMS: list[tuple[str, str, Callable[[pd.DataFrame], Finding]]] = [
    ("ar_fr_curves", "Contraction tracks the true curve", _contraction_tracks_truth),
    ("ar_fr_curves", "Humans beat the model", _humans_beat_model),
    ("ar_fr_curves", "At some rates every baseline says the opposite", _baselines_say_opposite),
    ("beta_z", "The baselines' error grows with beta_z", _baseline_error_grows),
    ("beta_z", "Contraction's error grows far less with beta_z", _contraction_grows_less),
    (
        "lenient_rate",
        "Contraction's error rises as the lenient group's rate falls",
        partial(_contraction_error_falls, "rate"),
    ),
    (
        "agreement_rate",
        "Contraction's error rises as agreement falls",
        partial(_contraction_error_falls, "agreement"),
    ),
    (
        "lenient_caseload",
        "Contraction's error falls as the lenient caseload grows",
        partial(_contraction_error_falls, "caseload"),
    ),
    ("judge_noise", "The humans' lead ends as their noise grows (not in the paper)", _lead_ends),
]
CLAIMED = {experiment for experiment, _, _ in CLAIMS}
CLAIMS_TABLE = "results/paper/claims.csv"


def withdraw_claims(table: Path) -> None:
    """Before one of their tables is replaced. A run of one study would not check them again."""
    table.with_name(Path(CLAIMS_TABLE).name).unlink(missing_ok=True)


def check_claims(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each claim whose experiment is among `tables` and has the methods it needs."""
    rows = [
        (claim, *finding, experiment)
        for experiment, claim, check in CLAIMS
        if experiment in tables and (finding := check(tables[experiment]))
    ]
    return pd.DataFrame(rows, columns=["claim", "holds", "evidence", "experiment"])
