"""Lending Club's loans as they stood on nine days, against what they went on to do.

python benchmarks/live_extracts.py FOLDER, with the files that CONTRIBUTING.md lists.
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from timing import keep

import selective_labels as sl

EARNS, COSTS = 0.05, 0.55
HORIZONS = {
    "2009-12-31": (365, 730),
    "2010-06-30": (365, 730),
    "2010-12-31": (365, 730, 1095),
    "2011-12-31": (730, 1095),
}
ROLES = {"decision": "accepted", "outcome": "failed", "score": "risk", "date": "issued"}


def as_it_stood(loans: pd.DataFrame, as_of: str, horizon: int) -> pd.DataFrame:
    loans = loans[loans["issued"] <= as_of]
    accepted, defaults = loans["accepted"] == 1, loans["truth"] == 1
    known = accepted & defaults & (loans["true_end"] <= as_of)
    return loans.assign(
        failed=(1 * known).where(accepted),
        failed_on=loans["true_end"].where(known),
        truth=defaults & ((loans["true_end"] - loans["issued"]).dt.days <= horizon),
    )


def errors(log: pd.DataFrame, as_of: str, horizon: int) -> dict[str, Any]:
    """Of the accepted loans' failure rate, and of the profit of removing their riskiest fifth."""
    options: dict[str, Any] = ROLES | {"incumbent": "grade", "methods": "lower_bound"}
    options |= {"failed_on": "failed_on", "as_of": as_of, "matures_after": horizon}
    today = sl.evaluate(log, **options).verdicts.iloc[0]
    rate, low, high = (
        today[["human_failure_rate", "human_low", "human_high"]] / today["acceptance_rate"]
    )
    table = sl.evaluate(log, **options, amount="amount", earns=EARNS, costs=COSTS).profit
    fifth = table.query("policy == 'overlay' and removed_share == 0.2").iloc[0]

    loans = log[log["accepted"] == 1]
    so_far = loans["truth"] & (loans["failed"] == 1)
    mature = loans[(pd.Timestamp(as_of) - loans["issued"]).dt.days >= horizon]

    def profit(some: pd.DataFrame, failed: pd.Series) -> float:
        lost = some["amount"] * (failed * (EARNS + COSTS) - EARNS)
        return float((lost * (some["risk"] > fifth["cutoff"])).mean())

    truth, gain = loans["truth"].mean(), profit(loans, loans["truth"])
    return {
        "rate": abs(rate - truth),
        "rate_held": low <= truth <= high,
        "rate_width": high - low,
        "profit": abs(fifth["more_profit"] / len(loans) - gain),
        "profit_held": fifth["more_profit_low"] <= gain * len(loans) <= fifth["more_profit_high"],
        "rate_so_far": abs(so_far.mean() - truth),
        "profit_so_far": abs(profit(loans, so_far) - gain),
        "rate_mature": abs(mature["truth"].mean() - truth),
        "profit_mature": abs(profit(mature, mature["truth"]) - gain),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    ends = pd.read_csv(folder / "lending_club_ends.csv.gz", parse_dates=["true_end"])
    loans = pd.read_csv(folder / "lending_club_log.csv.gz", parse_dates=["issued"]).join(ends)
    cuts = [(as_of, days) for as_of, horizons in HORIZONS.items() for days in horizons]
    found = pd.DataFrame([errors(as_it_stood(loans, *cut), *cut) for cut in cuts]).mean()
    ways = {"Failures so far": "_so_far", "`matures_after` alone": "_mature"}
    rows = {way: {m: found[m + end] for m in ("rate", "profit")} for way, end in ways.items()}
    keep("live_extracts", rows | {"With `failed_on`": found.iloc[:5].to_dict()})
