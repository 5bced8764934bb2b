"""What to do about a model, in a few sentences fit for a credit committee."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

from selective_labels.audit.recommendation import Claim, Recommendation
from selective_labels.audit.report.phrases import accepted_by, log_size
from selective_labels.audit.report.policy_words import TITLES, PolicyWords
from selective_labels.audit.results import Audit
from selective_labels.core.errors import count
from selective_labels.core.words import per_100, percent, ratio
from selective_labels.decision_log.options import ASSUMPTIONS
from selective_labels.methods.policy import Gain

MOST_SUBGROUPS, MOST_LETTERS = 10, 120  # of those that lose most; and in their names
LABELS = {"model_better": "Proven", "undecided": "Not proven", "humans_better": "Shown to be worse"}
HEADLINES = {
    "backwards": "The score {} is backwards: the cases that it rates riskier fail less.",
    "failed_check": "Don't act on the model {} yet: a check has failed.",
    "worse": "Change nothing: the model {} does worse.",
    "likely_worse": "Change nothing: the model {} is estimated to do worse.",
    "plan": "Change nothing yet: this log proves no gain from the model {}, but a trial could.",
    "no_gain": "Change nothing yet: this log proves no gain from the model {}.",
    "no_profit": "Change nothing: this log proves no more profit from the model {}.",
}


class Paragraph(NamedTuple):
    label: str
    text: str
    caution: str = ""

    def __str__(self) -> str:
        return f"{self.label}. {self.text} {self.caution}".rstrip()


@dataclass(frozen=True)
class Advice:
    """A recommendation, in words."""

    audit: Audit
    recommendation: Recommendation

    @classmethod
    def strongest_first(cls, audit: Audit) -> list[Self]:
        return [cls(audit, recommendation) for recommendation in audit.context.advice]

    @property
    def model(self) -> str:
        return self.recommendation.model

    @property
    def headline(self) -> str:
        advice = self.recommendation
        if advice.chosen:
            return self._change()
        text = HEADLINES[advice.ground].format(repr(self.model))
        if advice.ground != "backwards":
            return text
        if self.model in self.audit.safety_scores:
            return f"{text} If higher is riskier, give it as `score`, and not as `safety_score`."
        return f"{text} If higher is safer, give it as `safety_score`."

    @property
    def questions(self) -> list[Paragraph]:
        """Those that are open, and the one option that answers them all."""
        advice = self.recommendation
        asked = [Paragraph("To confirm", question.text) for question in advice.awaiting]
        if not asked:
            return []
        names = {*self.audit.context.options.get("assume", []), *(q.name for q in advice.awaiting)}
        option = ",".join(name for name in ASSUMPTIONS if name in names)
        label = "If so" if len(asked) == 1 else "If every answer is yes"
        return [*asked, Paragraph(label, f'Audit again with `assume="{option}"`.')]

    @cached_property
    def lead(self) -> PolicyWords:
        """The policy chosen or, if none is, the one that says most about why."""
        advice = self.recommendation
        undermined = (claim for claim in advice.deciding.values() if claim.undermined)
        usual = advice.deciding["overlay" if advice.by_profit else "replace"]
        return self._words(advice.chosen or next(undermined, usual))

    @property
    def decision(self) -> list[Paragraph]:
        """The rule, its gain, and whom it touches."""
        lead, advice = self.lead, self.recommendation
        if advice.chosen:
            gain = Paragraph("The gain", lead.gain + lead.yardstick, self._luck())
            return [Paragraph("The rule", lead.rule), gain, *self._subgroups()]
        rule = self._trial() if advice.action == "trial" else "Go on deciding as today."
        return [Paragraph("The rule", rule), self._verdict_on(lead)]

    @property
    def rests_on(self) -> Paragraph:
        return Paragraph("The basis", self.lead.rests_on)

    @property
    def alternatives(self) -> list[Paragraph]:
        """The other policies, the proven first."""
        claims = [c for c in self.recommendation.deciding.values() if c is not self.lead.claim]
        if not len(self.audit.decision_makers):
            claims = [claim for claim in claims if claim.offer.name != "veto"]
        claims.sort(key=lambda claim: claim.verdict != "model_better")
        return [self._verdict_on(self._words(claim)) for claim in claims]

    @property
    def next_step(self) -> list[Paragraph]:
        advice = self.recommendation
        verdict = advice.claims["replace"].verdict
        if advice.action == "trial":
            return []
        if advice.ground == "backwards":
            step = "Give it the right way round, check `failure` too, and audit again."
        elif advice.ground == "failed_check":
            step = "Do as the failed check advises, and audit again."
        elif verdict == "model_better":
            step = "No trial is needed. Go on recording outcomes, in case applicants change."
        elif verdict == "humans_better" or advice.is_estimated_loss:
            step = "No trial is needed. Look for what today's decisions see and the score does not."
        else:
            step = self._trial()
        return [Paragraph("Next step", step)]

    def _change(self) -> str:
        lead, questions = self.lead, self.recommendation.questions
        if questions:
            return (
                f"Not yet confirmed: {lead.change[0].lower()}{lead.change[1:]}. It would "
                f"{lead.promise}, but that rests on {count(len(questions), 'question')} that the "
                "log can't answer."
            )
        return f"{lead.change}. The gain is proven: it would {lead.promise}."

    def _words(self, claim: Claim) -> PolicyWords:
        return PolicyWords(self.audit, self.recommendation, claim)

    def _verdict_on(self, policy: PolicyWords) -> Paragraph:
        label, doubts = LABELS[policy.claim.verdict], policy.claim.doubts
        if policy.claim.verdict == "model_better" and self.recommendation.questions:
            label = "Not yet confirmed"
        if why_not := policy.why_not_judged:
            return Paragraph(label, why_not)
        text = f"Its rule: {policy.rule[0].lower()}{policy.rule[1:]} {policy.gain}"
        text += policy.yardstick if policy is self.lead else ""
        unpaid = self.recommendation.ground == "no_profit" and not policy.row["chosen"]
        if policy.name == "overlay" and unpaid:
            text += self._fewer_failures_all_the_same()
        caution = f"Take care: {'; '.join(doubts)}." if doubts else ""
        return Paragraph(f"{label}: {TITLES[policy.name].lower()}", text, caution)

    def _fewer_failures_all_the_same(self) -> str:
        proven = any(c.verdict == "model_better" for c in self.recommendation.claims.values())
        proven = proven and not self.recommendation.questions
        return " The score is proven to save failures, but that is not profit." if proven else ""

    def _luck(self) -> str:
        strongest, *others = self.audit.context.advice
        if not others or strongest is not self.recommendation:
            return ""
        return f"It is the best of {len(others) + 1} models tried, so its gain may be overstated."

    def _subgroups(self) -> list[Paragraph]:
        groups = self.audit.groups
        groups = groups[groups["model"] == self.model]
        shown = groups.sort_values("acceptance_change", kind="stable", na_position="first")
        shown = shown.head(MOST_SUBGROUPS)
        shown = shown[shown["group"].map(len).cumsum().shift(fill_value=0) < MOST_LETTERS]
        change = shown["acceptance_change"]
        signed = change.map(partial(per_100, signed=True)).where(change.notna(), "unknown")
        for row, *ratios in shown[["impact_ratio_today", "impact_ratio"]].dropna().itertuples():
            signed[row] += " (from {:.2f} to {:.2f})".format(*ratios)
        changes = [
            f"{column} {', '.join(f'{name!r} {signed[row]}' for row, name in names.items())}"
            for column, names in shown.groupby("column", sort=False)["group"]
        ]
        if others := len(groups) - len(shown):
            changes.append(f"and {count(others, 'other')} in groups.csv")
        what = "Acceptance" if (amount := self.audit.amount) is None else f"Accepted {amount!r}"
        text = f"{what} changes by these points (and its impact ratio): {'; '.join(changes)}."
        return [Paragraph("Subgroups", text)] if changes else []

    def _trial(self) -> str:
        plan, advice = self.recommendation.plan, self.recommendation
        if advice.swaps["note"]:
            return "There is nothing for a trial to settle. Audit again when more has been logged."
        odds, size = f"{plan['odds_ratio']:g}", log_size(self.audit.context.judged_cases)
        if plan["at_best_estimate"]:
            best, low, high = map(ratio, Gain.read(advice.swaps, "implied_odds"))
            odds = f"{best}, the best estimate ({low} to {high})"
        if plan["note"]:
            if_so = f", if rejects' odds ratio is {odds}" if plan["at_best_estimate"] else ""
            return f"No trial within {size} would be conclusive{if_so}. Collect more cases."
        further = "further " if advice.claims["replace"].row["basis"] == "trial" else ""
        eligible = accepted_by(self.audit.context.rules[self.model](plan["cutoff"]))
        return (
            f"A {further}trial would show whether the model alone has fewer failures, if a wrong "
            f"approval is acceptable. Among rejects, take {eligible}, and approve "
            f"{percent(plan['chance'])} of them at random. In {size} that is about "
            f"{plan['approvals']:,.0f} approvals, of which {plan['expected_failures']:,.0f} fail. "
            f"It has 80% power if rejects' odds ratio is {odds}, and less where that is close to "
            "the break-even."
        )
