"""What to do about a model, in a few sentences fit for a credit committee."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from selective_labels.audit.policies.rule import Rule
from selective_labels.audit.recommendation import Claim, Recommendation
from selective_labels.audit.results import Audit
from selective_labels.errors import count
from selective_labels.reporting.words import (
    accepted_by,
    change_between,
    fewer_or_more,
    per_100,
    percent,
    ratio,
    turned_down_by,
)

MOST_NAMES = 8
LABELS = {"model_better": "Proven", "undecided": "Not proven", "humans_better": "Shown to be worse"}
HEADLINES = {
    "replace": "The model {} is proven to beat the people when it decides alone.",
    "veto": "Keep the people, and give the model {} a veto.",
    "overlay": "Keep today's decisions, and let the model {} remove the riskiest accepted.",
    "failed_check": "Don't act on the model {} yet: a check has failed.",
    "worse": "Keep the people's decisions: the model {} does worse.",
    "plan": "Change nothing yet: this log proves no gain from the model {}, but a trial could.",
    "no_gain": "Change nothing yet: this log proves no gain from the model {}.",
}


class Paragraph(NamedTuple):
    label: str
    text: str
    caution: str = ""


@dataclass(frozen=True)
class Advice:
    """A recommendation, in words."""

    audit: Audit
    recommendation: Recommendation

    @classmethod
    def strongest_first(cls, audit: Audit) -> list[Self]:
        return [cls(audit, recommendation) for recommendation in audit._advice]

    @property
    def model(self) -> str:
        return self.recommendation.model

    @property
    def replace(self) -> pd.Series:
        return self.recommendation.claims["replace"].row

    @property
    def swaps(self) -> pd.Series:
        return self.recommendation.swaps

    @property
    def headline(self) -> str:
        advice = self.recommendation
        return HEADLINES[advice.action if advice.chosen else advice.ground].format(repr(self.model))

    @property
    def verdict(self) -> str:
        """For the page's colour."""
        return (self.recommendation.chosen or self.recommendation.claims["replace"]).verdict

    @property
    def points(self) -> list[Paragraph]:
        claims, wording = (
            self.recommendation.claims,
            {"replace": self._replace, "veto": self._veto, "overlay": self._overlay},
        )
        points = [
            Paragraph(LABELS[claim.verdict], wording[policy](), cautions(claim))
            for policy, claim in claims.items()
        ]
        if self.replace["verdict"] == "undecided" and not claims["veto"].row["note"]:
            points[:2] = points[1::-1]
        points.sort(key=lambda point: point.label != LABELS["model_better"])
        return [*points, Paragraph("Next step", self._next_step())]

    def _veto(self) -> str:
        veto = self.recommendation.claims["veto"].row
        if veto["note"]:
            return f"A veto on the people's acceptances can't be judged. {veto['note']}"
        text = (
            f"A veto: decide every case as {self._lenient_people()}, accepting "
            f"{veto['lenient_rate']:.0%}, then turn down {turned_down_by(self._rule(veto))}. "
            f"Acceptance stays at {veto['acceptance_rate']:.0%}, with {self._failures(veto)}. "
            f"{peoples_failures(self.audit, self.model)}"
        )
        if veto["verdict"] == "model_better":
            return (
                f"{text} Or hold failures level, and accept {per_100(veto['more_acceptances'])} "
                "more per 100. This asks that others can decide as these people do."
            )
        if veto["fewer_failures_low"] > 0:
            return f"{text} But vetoing at random may do as well: the gain may be their own skill."
        return text

    def _overlay(self) -> str:
        row = self.recommendation.claims["overlay"].row
        text = (
            f"An overlay: of the cases accepted today, turn down {turned_down_by(self._rule(row))}."
            f" That removes {row['removed_share']:.0%} of them, with {self._failures(row)} than if "
            f"the cut-off of {self.audit._options['incumbent']!r} were tightened to remove as many."
        )
        if row["verdict"] == "model_better":
            return f"{text} This proves the overlay, and not that it is the better score alone."
        return (
            f"{text} But removing by lot may do as well." if row["fewer_failures_low"] > 0 else text
        )

    def _replace(self) -> str:
        replace, swaps = self.replace, self.swaps
        text = f"The model alone, accepting {accepted_by(self._rule(replace))}"
        if swaps["note"]:
            return f"{text}. {swaps['note']}"
        if replace["basis"] == "trial":
            return f"{text}. By the trial, it has {self._failures(replace)}."
        if replace["verdict"] != "undecided":
            change = change_between(-replace["fewer_failures_high"], -replace["fewer_failures_low"])
            return (
                f"{text}. Whatever rejected cases would do, it has {change} failures {self._per}."
            )
        return (
            f"{text}. It would take {per_100(swaps['swapped_share'])} {self._per} that the people "
            f"rejected, whose outcomes nobody has seen. {self._break_even()}"
        )

    def _break_even(self) -> str:
        odds, low, high = (self.swaps[f"break_even_odds{end}"] for end in ("", "_low", "_high"))
        if odds == 0:
            return "It would not gain even if none of those failed."
        if np.isinf(odds):
            return "In this log it gains even if all of those failed, though that may be chance."
        text = (
            f"It wins {'unless those have over' if odds > 1 else 'only if those have under'} "
            f"{ratio(odds)} times ({ratio(low)} to {ratio(high)}) the odds of failing of accepted "
            "cases with the same score."
        )
        best, low, high = (self.swaps[f"implied_odds{end}"] for end in ("", "_low", "_high"))
        if pd.isna(best) or not self.recommendation.estimates_hold:
            return text
        return (
            f"{text} The best estimate of that ratio is {ratio(best)} ({ratio(low)} to "
            f"{ratio(high)}), which is no proof."
        )

    def _next_step(self) -> str:
        if self.recommendation.ground == "failed_check":
            return "Put right what the failed check names, below, and audit again."
        if (verdict := self.recommendation.claims["replace"].verdict) == "model_better":
            return "No trial is needed. Go on recording outcomes, in case applicants change."
        if verdict == "humans_better":
            return "No trial is needed. Look for what the people see and the score does not."
        return self._trial()

    def _trial(self) -> str:
        plan = self.recommendation.plan
        if self.swaps["note"]:
            return "There is nothing for a trial to settle. Audit again when more has been logged."
        odds = f"{plan['odds_ratio']:g}"
        if plan["at_best_estimate"]:
            odds = f"{ratio(plan['odds_ratio'])}, the best estimate"
        if plan["note"]:
            if_so = f", if the true ratio is {odds}" if plan["at_best_estimate"] else ""
            return f"No trial within a log of this size would decide{if_so}. Collect more cases."
        eligible = accepted_by(self.audit._rules[self.model](plan["cutoff"]))
        return (
            f"To settle it, run a {'further ' * (self.replace['basis'] == 'trial')}trial, if a "
            f"wrong approval is acceptable. When people reject {eligible}, approve "
            f"{percent(plan['chance'])} of them at random. In a log of this size that "
            f"is about {plan['approvals']:,.0f} approvals, of which "
            f"{plan['expected_failures']:,.0f} fail. It decides four times in five if the true "
            f"ratio is {odds}; one nearer the break-even needs more."
        )

    def _lenient_people(self) -> str:
        names = self.audit._lenient_people
        shown, others = ", ".join(map(repr, names[:MOST_NAMES])), len(names) - MOST_NAMES
        more = f" and {count(others, 'other')}" if others > 0 else ""
        if np.count_nonzero(self.audit.decision_makers["veto_share"]) == len(names) == 1:
            return f"the lenient people do ({shown})"
        return f"the lenient people do ({shown}{more}; decision_makers.csv has each one's part)"

    def _rule(self, policy: pd.Series) -> Rule:
        return self.audit._rules[self.model](policy["cutoff"], policy["share_at_cutoff"])

    def _failures(self, policy: pd.Series) -> str:
        gain, low, high = (policy[f"fewer_failures{end}"] for end in ("", "_low", "_high"))
        return f"{fewer_or_more(-gain)} failures {self._per} ({change_between(-high, -low)})"

    @property
    def _per(self) -> str:
        return per_hundred(self.audit)


def per_hundred(audit: Audit) -> str:
    return "per 100 cases" if audit.amount is None else f"per 100 of {audit.amount!r}"


def peoples_failures(audit: Audit, model: str) -> str:
    """It stands beside a gain, whose range may reach beyond the failures that were seen."""
    row = audit.verdicts[audit.verdicts["model"] == model].iloc[0]
    rate, low, high = (per_100(row[f"human_{part}"]) for part in ("failure_rate", "low", "high"))
    doubts = "chance and unknown outcomes" if audit._unknown_outcomes else "chance"
    per = per_hundred(audit)
    return f"The people have {rate} failures {per} ({low} to {high}, allowing for {doubts})."


def cautions(claim: Claim) -> str:
    return f"Take care: {'; '.join(claim.doubts)}." if claim.doubts else ""
