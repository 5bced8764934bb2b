"""One policy in words: its rule, its gain, and what that rests on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from selective_labels.audit.recommendation import Claim, Recommendation
from selective_labels.audit.report.phrases import accepted_by, turned_down_by
from selective_labels.audit.results import Audit
from selective_labels.core.words import (
    change_between,
    fewer_or_more,
    money,
    per_100,
    ratio,
    some_of,
    total,
)
from selective_labels.decision_log.options import ASSUMPTIONS
from selective_labels.methods.policy import Gain

A_TENTH = 0.1  # of the accepted cases: the removal that is quoted when none pays


class Wording(NamedTuple):
    title: str
    change: str  # what to do, of a `model` and `how_much` it accepts beside today


WORDING = {
    "replace": Wording(
        "The model alone", "Let the model {model} decide alone, accepting {how_much}"
    ),
    "veto": Wording(
        "A veto",
        "Accept {how_much}: follow the most lenient decision-makers, and give the model {model} "
        "a veto",
    ),
    "overlay": Wording(
        "An overlay",
        "Accept {how_much}, by turning down the cases that the model {model} rates worst",
    ),
}
TITLES = {name: wording.title for name, wording in WORDING.items()}


@dataclass(frozen=True)
class PolicyWords:
    audit: Audit
    advice: Recommendation
    claim: Claim

    @property
    def name(self) -> str:
        return self.claim.offer.name

    @property
    def row(self) -> pd.Series:
        return self.claim.row

    @property
    def why_not_judged(self) -> str:
        if not self.row.get("note") or (self.name == "replace" and not self.advice.by_profit):
            return ""
        verb = "valued" if self.advice.by_profit else "judged"
        return f"{TITLES[self.name]} can't be {verb}. {self.row['note']}"

    @property
    def rule(self) -> str:
        model = self.advice.model
        rule = self.audit.context.rules[model](self.row["cutoff"], self.row["share_at_cutoff"])
        if self.name == "replace":
            return f"Decide by {self._score} alone, accepting {accepted_by(rule)}."
        start = "Decide as today"
        if self.name == "veto":
            cases = "referred cases" if self.audit.context.is_ruled else "every case"
            start = f"Decide {cases} as the most lenient decision-makers do ({self._most_lenient})"
        then = f"Score each accepted case with {self._score}, then turn down {turned_down_by(rule)}"
        return f"{start}. {then}."

    @property
    def _score(self) -> str:
        """What a cut-off is set on."""
        model, amount = self.advice.model, self.audit.amount
        if not self._ranks_by_profit:
            return repr(model)
        per = "" if amount is None else f" / {amount!r}"
        sums = (self.audit.context.options[option] for option in ("costs", "earns"))
        costs, earns = (
            f"{given!r}{per}" if isinstance(given, str) else f"{given:g}" for given in sums
        )
        chance = f"1 − {model!r}" if model in self.audit.safety_scores else repr(model)
        return f"the expected loss (p × {costs} − (1 − p) × {earns}, where p is {chance})"

    @property
    def _ranks_by_profit(self) -> bool:
        return self.audit.context.options.get("rank_by") == "profit"

    @property
    def gain(self) -> str:
        if self.advice.by_profit:
            return self._profit()
        own = {"replace": self._replace, "veto": self._veto, "overlay": self._overlay}
        return own[self.name]() if self.name in own else f"It has {self._failures}."

    @property
    def change(self) -> str:
        """What would change, and by how much."""
        share = self.row.get("acceptance_rate", np.nan) / self._todays_rate - 1
        share = -self.row["removed_share"] if self.name == "overlay" else share
        what = "" if self.audit.amount is None else f" {self.audit.amount!r}"
        less = "fewer cases" if self.audit.amount is None else f"less{what}"
        how_much = f"{abs(share):.0%} {less if share < 0 else f'more{what}'} than today"
        how_much = how_much if abs(share) >= 0.005 else "as much as today"
        return WORDING[self.name].change.format(model=repr(self.advice.model), how_much=how_much)

    @property
    def promise(self) -> str:
        """Its gain, in a clause."""
        column = "more_profit" if self.advice.by_profit else "fewer_failures"
        gain, low, _ = Gain.read(self.row, column)
        at_least, gain = ("at least ", low) if self.claim.offer.basis == "bounds" else ("", gain)
        if self.advice.by_profit:
            return f"change profit by {at_least}{money(gain)}"
        baseline = f" over tightening {self._incumbent!r}" if self.claim.offer.against else ""
        return f"save {at_least}{per_100(gain)} failures {self._per}{baseline}"

    @property
    def judged(self) -> str:
        """The cases behind its figures."""
        context = self.audit.context
        cases = f"the {context.totals[self.advice.model].judged:,.0f} cases"
        return cases + (" from {} to {}".format(*context.months) if context.months else "")

    @property
    def yardstick(self) -> str:
        """It stands beside a gain, whose range may reach beyond the failures that were seen."""
        if self.advice.by_profit:
            return ""
        row = overall_verdict(self.audit, self.advice.model)
        rate, low, high = map(per_100, row[["human_failure_rate", "human_low", "human_high"]])
        doubts = "chance and unknown outcomes" if self.audit.context.unknown_outcomes else "chance"
        return f" Today there are {rate} failures per 100 ({low} to {high}, allowing for {doubts})."

    @property
    def rests_on(self) -> str:
        bases = {
            "accepted cases": "Known outcomes alone, since it only removes accepted cases.",
            "known outcomes": "Known outcomes, if cases were assigned as if at random, and if "
            "others can decide as the most lenient decision-makers do.",
            "trial": "The outcomes of the trial, if its cases were drawn at random as logged.",
            "bounds": "The range holds whatever rejected cases would have done"
            + (", if cases were assigned at random." if len(self.audit.decision_makers) else "."),
        }
        text, book = bases[self.claim.offer.basis], self.audit.context.open_book
        if book and book.projected:
            text = text.replace("Known outcomes", "Accepted cases' outcomes") + (
                f" It also rests on open cases ageing as older ones did: {book.projected:.0%} of "
                "the failures are projected, with no allowance for a new recession."
            )
        options = self.audit.context.options
        answered = ["unsampled"] if "weight" in options else []
        if assumed := [name for name in options.get("assume", []) if name not in answered]:
            confirmed = "; and that ".join(ASSUMPTIONS[name] for name in assumed)
            text += f" You confirmed that {confirmed}."
        if self.name == "overlay" and self._incumbent and self.claim.verdict == "model_better":
            text += (
                f" This proves the overlay, and not that {self.advice.model!r} is the better "
                f"score: the incumbent {self._incumbent!r} had already screened these cases."
            )
        if self.advice.by_profit:
            text += (
                f" A success earns {self._sum('earns')} and a failure costs {self._sum('costs')}, "
                "which must be net of your own costs, such as funding."
            )
        if self.advice.by_profit and book:
            text += f" Both must cover the same {book.horizon:,} days as the failures."
        return text

    def _sum(self, option: str) -> str:
        given, amount = self.audit.context.options[option], self.audit.amount
        if isinstance(given, str):
            return f"its {given!r}"
        return f"{given:g}" if amount is None else f"{100 * given:g}% of its {amount!r}"

    def _profit(self) -> str:
        row, totals = self.row, self.audit.context.totals[self.advice.model]
        text = (
            f"It accepts {row['acceptance_rate']:.1%}{self._of_amount}, against "
            f"{self._todays_rate:.1%} today. On {self.judged}, it changes a profit of "
            f"{total(totals.today.profit)} by {self._change_in_profit(row)}."
        )
        if totals.before_veto and self.claim is self.advice.chosen:
            lenience = totals.before_veto.profit - totals.today.profit
            vetoed = row["more_profit"] - lenience
            text += (
                f" Of that, {money(vetoed)} is from the cases that the model turns down, and "
                f"{money(lenience)} from accepting more, as the most lenient do."
            )
            text += " So in this log, leniency alone would have earned more." if vetoed < 0 else ""
        if row["chosen"] and not row["credited"] and self._ranks_by_profit:
            rival = f", or tightening {self._incumbent!r}," if self._incumbent else ""
            return (
                f"{text} But the same ranking with its probabilities shuffled among similar cases"
                f"{rival} may earn as much. So the gain comes from the prices, and is not credited "
                "to the score."
            )
        if row["chosen"] and not row["credited"]:
            rivals = "at random among similar cases" + (
                f", or by the incumbent {self._incumbent!r}," if self._incumbent else ""
            )
            return (
                f"{text} But accepting as much {rivals} may earn the same, so the gain is not "
                "credited to the score."
            )
        if self.name != "overlay" or row["chosen"] or round(row["removed_share"], 2) == A_TENTH:
            return text
        rows = self.audit.profit
        rows = rows[(rows["model"] == self.advice.model) & (rows["policy"] == "overlay")]
        tenth = rows[rows["removed_share"].round(2) == A_TENTH]
        if tenth.empty:  # it would split a tie
            return text
        return (
            f"{text} Removing the worst tenth would change it by "
            f"{self._change_in_profit(tenth.iloc[0])}."
        )

    def _change_in_profit(self, row: pd.Series) -> str:
        value, low, high = map(money, Gain.read(row, "more_profit"))
        if row["basis"] != "bounds":
            return f"{value} ({low} to {high})"
        if pd.isna(row["more_profit"]) or not self.advice.estimates_hold:
            return f"between {low} and {high}"
        limits = f"{money(row['estimate_low'])} to {money(row['estimate_high'])}"
        return f"between {low} and {high} (best estimate: {value}; {limits})"

    def _veto(self) -> str:
        row = self.row
        text = (
            f"Before the veto, {row['lenient_rate']:.0%} are accepted. After it, today's "
            f"{row['acceptance_rate']:.0%} are, with {self._failures}."
        )
        if row["verdict"] == "model_better":
            more, low, high = map(per_100, Gain.read(row, "more_acceptances"))
            return f"{text} Or hold failures level, and accept {more} more ({low} to {high})."
        if row["fewer_failures_low"] > 0:
            return f"{text} But a random veto may do as well: the gain may be their own skill."
        return text

    def _overlay(self) -> str:
        row, amount = self.row, self.audit.amount
        them = "them" if amount is None else f"their {amount!r}"
        text = (
            f"That removes {row['removed_share']:.0%} of {them}, with {self._failures} than if the "
            f"incumbent {self._incumbent!r} were tightened to remove as many."
        )
        if self.claim is self.advice.chosen:
            text += " Whether tightening pays at all is not shown: that takes `earns` and `costs`."
        by_luck = row["verdict"] != "model_better" and row["fewer_failures_low"] > 0
        return f"{text} But removing cases at random may do as well." if by_luck else text

    def _replace(self) -> str:
        row, swaps = self.row, self.advice.swaps
        if row["basis"] == "trial":
            return f"By the trial, it has {self._failures}. {row['note']}".rstrip()
        if row["fewer_failures_low"] == row["fewer_failures_high"] == 0:
            return "It makes today's own decisions, so its gain is 0."
        change = change_between(-row["fewer_failures_high"], -row["fewer_failures_low"])
        text = f"At today's rate of {self._todays_rate:.0%}, it has {change} failures {self._per}"
        if self.advice.estimates_hold and pd.notna(row["estimate_low"]):
            limits = change_between(-row["estimate_high"], -row["estimate_low"])
            text += f" (best estimate: {fewer_or_more(-row['fewer_failures'])}; {limits})"
        if row["fewer_failures_low"] > 0:
            return f"{text}. {row['note']}".rstrip()
        if swaps["note"] or row["verdict"] != "undecided":
            return f"{text}. {swaps['note']}".rstrip()
        return (
            f"{text}. The log can't tell more, because the model would accept "
            f"{per_100(swaps['swapped_share'])} per 100 that were rejected. {self._break_even()}"
        )

    def _break_even(self) -> str:
        odds, low, high = Gain.read(self.advice.swaps, "break_even_odds")
        if odds == 0:
            return "It would not gain even if none of those failed."
        if np.isinf(odds):
            return "In this log it gains even if all of those failed, though that may be chance."
        limits = f"{ratio(low)} to {ratio(high)}"
        return (
            f"It wins {'unless those have over' if odds > 1 else 'only if those have under'} "
            f"{ratio(odds)} times ({limits}) the odds of failing of accepted cases with the same "
            "score."
        )

    @property
    def _most_lenient(self) -> str:
        names = self.audit.context.lenient_people
        if np.count_nonzero(self.audit.decision_makers["veto_share"]) == len(names) == 1:
            return repr(names[0])
        return f"{some_of(map(repr, names))}; decision_makers.csv has their weights"

    @property
    def _failures(self) -> str:
        gain, low, high = Gain.read(self.row, "fewer_failures")
        return f"{fewer_or_more(-gain)} failures {self._per} ({change_between(-high, -low)})"

    @property
    def _todays_rate(self) -> float:
        return self.advice.claims["replace"].row["acceptance_rate"]

    @property
    def _incumbent(self) -> str | None:
        return self.audit.context.options.get("incumbent")

    @property
    def _of_amount(self) -> str:
        return "" if self.audit.amount is None else f" of {self.audit.amount!r}"

    @property
    def _per(self) -> str:
        return per_hundred(self.audit)


def per_hundred(audit: Audit) -> str:
    return "per 100 cases" if audit.amount is None else f"per 100 of {audit.amount!r}"


def failures_saved(rows: pd.Series | pd.DataFrame) -> Gain:
    """Per 100."""
    return Gain(*(100 * part for part in Gain.read(rows, "fewer_failures")))


def overall_verdict(audit: Audit, model: str) -> pd.Series:
    """The model's row of `verdicts` at today's rate."""
    return audit.verdicts[audit.verdicts["model"] == model].iloc[0]
