"""What to do about each model, as data. The text, the page and recommendation.csv all show this."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from selective_labels.audit.assumptions import Question
from selective_labels.audit.policies.offer import Offer
from selective_labels.decision_log.options import ASSUMPTIONS

# Failed checks that take away a proof, as against those that only weaken it.
UNDERMINING = {
    "score_leakage": "the score seems to have seen these outcomes, which flatters it",
    "random_assignment": "this assumes random assignment of cases, which the log contradicts",
    "repeated_cases": "cases seem to repeat, so the ranges are too narrow",
    "special_codes": "a special code was taken as a number",
    "latest_rule": "no outcome shows what today's rule does",
}
COLUMNS = ["model", "action", "cutoff", "share_at_cutoff", "reason", "chance", "policy", "awaiting"]
Ground = Literal[
    "proven",
    "unconfirmed",
    "backwards",
    "failed_check",
    "no_profit",
    "worse",
    "likely_worse",
    "plan",
    "no_gain",
]


@dataclass(frozen=True)
class Claim:
    """That a policy does better than today's decisions."""

    offer: Offer
    failed_checks: list[str]  # those that bear on it

    @property
    def row(self) -> pd.Series:
        return self.offer.row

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
    by_profit: dict[str, Claim]  # if there is money, these decide
    questions: list[Question]  # those that the user has not answered
    plan: dict[str, Any]  # of the likeliest trial; its `note` says why there is none
    swaps: pd.Series  # at the people's rate
    estimates_hold: bool  # no check that the best estimates rest on has failed
    is_backwards: bool
    beats_lot: bool  # unless it does, no trial could credit it with a gain

    @cached_property
    def chosen(self) -> Claim | None:
        proven = [claim for claim in self.deciding.values() if claim.verdict == "model_better"]
        if self.by_profit:
            return max(proven, key=lambda claim: claim.row["merit"], default=None)
        return next(iter(proven), None)

    @property
    def awaiting(self) -> list[Question]:
        """Those asked of every score matter only where it would be advised."""
        return [question for question in self.questions if self.chosen or question.is_prompted]

    @property
    def deciding(self) -> dict[str, Claim]:
        return self.by_profit or self.claims

    @property
    def followed(self) -> Offer:
        """The policy to watch: the one chosen, or else one whose outcomes are all known."""
        known = [claim for name, claim in self.deciding.items() if name != "replace"]
        return (self.chosen or next((c for c in known if c.offer.policy), known[0])).offer

    @property
    def ground(self) -> Ground:
        if self.chosen:
            return "unconfirmed" if self.questions else "proven"
        if self.is_backwards:
            return "backwards"
        if self._leaks or any(claim.undermined for claim in self.deciding.values()):
            return "failed_check"
        if self.by_profit:
            return "no_profit"
        if self.claims["replace"].verdict == "humans_better":
            return "worse"
        if self.is_estimated_loss:
            return "likely_worse"
        return "plan" if self.beats_lot and not self.plan["note"] else "no_gain"

    @property
    def action(self) -> str:
        if self.chosen:
            return "unconfirmed" if self.questions else self.chosen.offer.name
        return "trial" if self.ground == "plan" else "keep"

    @property
    def reason(self) -> str:
        doubts = dict.fromkeys(doubt for claim in self.claims.values() for doubt in claim.doubts)
        aim = "earn more" if self.by_profit else "have fewer failures"
        policy = self.chosen and self.chosen.offer.name
        no_trial = self.plan["note"] or "Nor is the score shown to beat a random choice."
        return {
            "proven": f"The policy {policy!r} is proven to {aim}.",
            "unconfirmed": f"The policy {policy!r} would be proven to {aim}, if {self._if_so}.",
            "backwards": "The score is backwards: the cases that it rates riskier fail less.",
            "likely_worse": "No gain is proven, and the model alone is estimated to do worse.",
            "no_profit": "No cut-off of the score is proven to earn more, through the score.",
            "failed_check": f"A check has failed: {'; '.join(doubts)}.",
            "worse": "The model alone does worse, and no other policy is proven.",
            "plan": "No gain is proven, and a trial could settle it.",
            "no_gain": f"No gain is proven. {no_trial}",
        }[self.ground]

    @property
    def strength(self) -> tuple[float, ...]:
        if self.by_profit:
            return not self._leaks, bool(self.chosen), self._best_profit
        proven = [
            claim.row["fewer_failures_low"] if claim.verdict == "model_better" else 0
            for claim in self.claims.values()
        ]
        return not self._leaks, *proven, np.nan_to_num(self.swaps["break_even_odds"])

    @property
    def row(self) -> dict[str, Any]:
        row: dict[str, Any] = {"model": self.model, "action": self.action, "reason": self.reason}
        row |= {"policy": "", "awaiting": ""}
        if self.chosen:
            row |= self.chosen.row[["cutoff", "share_at_cutoff"]].to_dict()
            awaiting = ", ".join(question.name for question in self.questions)
            row |= {"policy": self.chosen.offer.name, "awaiting": awaiting}
        elif self.action == "trial":
            row |= {"cutoff": self.plan["cutoff"], "share_at_cutoff": 1.0}
            row |= {"chance": self.plan["chance"]}
        return row

    @property
    def _if_so(self) -> str:
        return ", and ".join(ASSUMPTIONS[question.name] for question in self.questions)

    @property
    def is_estimated_loss(self) -> bool:
        """By the whole of the best estimate's interval, or even if rejects are like the rest."""
        by_estimate = self.estimates_hold and self.claims["replace"].row["estimate_high"] < 0
        return by_estimate or self.swaps["break_even_odds_high"] < 1

    @property
    def _best_profit(self) -> float:
        return (self.chosen or self.by_profit["overlay"]).row["more_profit_low"]

    @property
    def _leaks(self) -> bool:
        return "score_leakage" in self.claims["replace"].failed_checks


def strongest_first(recommendations: Iterable[Recommendation]) -> list[Recommendation]:
    return sorted(recommendations, key=lambda advice: advice.strength, reverse=True)


def as_table(recommendations: list[Recommendation]) -> pd.DataFrame:
    return pd.DataFrame([advice.row for advice in recommendations], columns=COLUMNS)
