"""What to do about each model, as data. The text, the page and recommendation.csv all show this."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

# Failed checks that take away a proof, as against those that only weaken it.
UNDERMINING = {
    "score_leakage": "the score seems to have seen these outcomes, which flatters it",
    "random_assignment": "this assumes random assignment of cases, which the log contradicts",
    "repeated_cases": "cases seem to repeat, so the ranges are too narrow",
    "special_codes": "a special code was taken as a number",
}
COLUMNS = ["model", "action", "cutoff", "share_at_cutoff", "reason", "chance"]
Ground = Literal["proven", "failed_check", "worse", "plan", "no_gain"]


@dataclass(frozen=True)
class Claim:
    """That a policy does better than today's decisions."""

    policy: str
    row: pd.Series  # its figures, with its `verdict` before any check
    failed_checks: list[str]  # those that bear on it

    @property
    def doubts(self) -> list[str]:
        return [doubt for check, doubt in UNDERMINING.items() if check in self.failed_checks]

    @property
    def verdict(self) -> str:
        return "undecided" if self.doubts else self.row["verdict"]

    @property
    def undermined(self) -> bool:
        return self.verdict != self.row["verdict"]


@dataclass(frozen=True)
class Recommendation:
    model: str
    claims: dict[str, Claim]  # by policy, in order of preference
    plan: dict[str, Any]  # of the likeliest trial; its `note` says why there is none
    swaps: pd.Series  # at the people's rate
    estimates_hold: bool  # no check that the best estimates rest on has failed

    @cached_property
    def chosen(self) -> Claim | None:
        return next((c for c in self.claims.values() if c.verdict == "model_better"), None)

    @property
    def ground(self) -> Ground:
        if self.chosen:
            return "proven"
        if self._leaks or any(claim.undermined for claim in self.claims.values()):
            return "failed_check"
        if self.claims["replace"].verdict == "humans_better":
            return "worse"
        return "no_gain" if self.plan["note"] else "plan"

    @property
    def action(self) -> str:
        if self.chosen:
            return self.chosen.policy
        return "trial" if self.ground == "plan" else "keep"

    @property
    def reason(self) -> str:
        doubts = dict.fromkeys(doubt for claim in self.claims.values() for doubt in claim.doubts)
        return {
            "proven": f"The policy {self.action!r} is proven to have fewer failures.",
            "failed_check": f"A check has failed: {'; '.join(doubts)}.",
            "worse": "The model alone does worse, and no other policy is proven.",
            "plan": "No gain is proven, and a trial could settle it.",
            "no_gain": f"No gain is proven. {self.plan['note']}",
        }[self.ground]

    @property
    def strength(self) -> tuple[float, ...]:
        proven = [
            claim.row["fewer_failures_low"] if claim.verdict == "model_better" else 0
            for claim in self.claims.values()
        ]
        return not self._leaks, *proven, np.nan_to_num(self.swaps["break_even_odds"])

    @property
    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"model": self.model, "action": self.action, "reason": self.reason}
        if self.chosen:
            row |= self.chosen.row[["cutoff", "share_at_cutoff"]].to_dict()
        elif self.action == "trial":
            row |= {"cutoff": self.plan["cutoff"], "share_at_cutoff": 1.0}
            row |= {"chance": self.plan["chance"]}
        return row

    @property
    def _leaks(self) -> bool:
        return "score_leakage" in self.claims["replace"].failed_checks


def strongest_first(recommendations: Iterable[Recommendation]) -> list[Recommendation]:
    return sorted(recommendations, key=lambda advice: advice.strength, reverse=True)


def as_table(recommendations: list[Recommendation]) -> pd.DataFrame:
    return pd.DataFrame([advice.row for advice in recommendations], columns=COLUMNS)
