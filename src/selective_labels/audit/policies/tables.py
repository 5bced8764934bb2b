"""One model's policies, swap sets, sensitivity and trial plans, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from selective_labels.audit.options import AuditOptions
from selective_labels.audit.policies import trials
from selective_labels.audit.policies.lot import Lot
from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.policies.swaps import Similar, Swaps, drawn_log_odds
from selective_labels.audit.policies.veto import Veto
from selective_labels.audit.verdicts import BestEstimate, winner
from selective_labels.core.errors import Unavailable
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.columns import Score
from selective_labels.decision_log.ranking import Cutoff
from selective_labels.methods.contraction import envelope
from selective_labels.methods.human import most_failures
from selective_labels.methods.policy import Gain, Policy, Tally
from selective_labels.methods.selection.draws import Completed

Row = dict[str, Any]
NEARBY = np.linspace(-0.08, 0.08, 33)  # acceptance rates, around the people's
MODEST_RATIO = 2
POLICY_COLUMNS = [
    *("policy", "acceptance_rate", "cutoff", "share_at_cutoff"),
    *Gain().columns("fewer_failures"),
    "verdict",
    *Gain().columns("from_score"),
    *Gain().columns("more_acceptances"),
    *("lenient_rate", "basis", "note", "estimate_low", "estimate_high"),
]
UNCREDITED = "But a random choice among similar cases may do as well, so the score gets no credit."
TRIAL_COLUMNS = ["odds_ratio", "cutoff", "chance", "approvals", "expected_failures", "note"]


@dataclass(frozen=True)
class Policies:
    """The answer for one model. Cut-offs in its tables are in the score's own units."""

    cases: Cases
    score: Score
    best: BestEstimate
    options: AuditOptions
    veto: Veto | None
    why_no_veto: str
    swaps: list[Swaps]  # at the people's rate, then at the user's cut-offs
    given: Sequence[float]  # those, in the score's own units

    @classmethod
    def of(
        cls,
        cases: Cases,
        score: Score,
        best: BestEstimate,
        options: AuditOptions,
        given: Sequence[float] = (),
    ) -> Self:
        try:
            veto, why_not = Veto.of(cases, options.level), ""
        except Unavailable as reason:
            veto, why_not = None, str(reason)
        cutoffs = [cases.peoples_cutoff, *(Cutoff(score.as_risk(cutoff), 1.0) for cutoff in given)]
        alone = [Policy(1.0, cutoff) for cutoff in cutoffs]
        tally = Tally(cases, [*alone, *([veto.policy] if veto else [])], Similar.edges(cases))
        similar = Similar.of(tally)
        swaps = [Swaps(similar, policy, options.level) for policy in alone]
        return cls(cases, score, best, options, veto, why_not, swaps, given)

    def policies(self, overall: pd.Series) -> pd.DataFrame:
        """`overall` is the row of `verdicts` at the people's overall rate."""
        alone = self._replace(overall)
        if alone["verdict"] == "model_better" and not self.beats_lot:
            alone |= {"verdict": "undecided", "note": UNCREDITED}
        table = pd.DataFrame([alone, self._veto()], columns=POLICY_COLUMNS)
        return table.assign(acceptance_rate=overall["acceptance_rate"])

    def offers(self, policies: pd.DataFrame) -> list[Offer]:
        """The rows of that table."""
        log = self.cases.log
        replacing, vetoing = policies.iloc[0], policies.iloc[1]
        alone = replace(self.swaps[0].policy, among=log.lenient_group if log.has_people else None)
        return [
            Offer("replace", replacing, replacing["basis"], alone),
            Offer("veto", vetoing, vetoing["basis"], self.veto.policy if self.veto else None),
        ]

    @cached_property
    def beats_lot(self) -> bool:
        """Whether the cases that the model alone would turn down do worse than others like them."""
        lead = Lot.of(self.cases, with_trial=True).lead(self.cases.peoples_cutoff)
        return lead.is_clear(self.options.level, self.options.scores_tried).item()

    def swap_sets(self) -> pd.DataFrame:
        cutoffs = [self._own_units(self.cases.peoples_cutoff.score), *self.given]
        rows: list[Row] = [
            {"cutoff": cutoff, **swaps.summary()}
            for cutoff, swaps in zip(cutoffs, self.swaps, strict=True)
        ]
        why_not = self._why_no_ratio()
        break_even = Gain() if why_not else self.swaps[0].break_even()
        implied = Gain() if why_not else self._implied_odds
        rows[0] |= break_even.columns("break_even_odds")
        rows[0] |= {"implied_odds": implied.value, "note": why_not}
        shares = [self.cases.peoples_cutoff.fraction, *(1.0 for _ in self.given)]
        table = pd.DataFrame(rows).fillna({"note": ""}).assign(share_at_cutoff=shares)
        return table.join(pd.DataFrame([implied.columns("implied_odds")]).iloc[:, 1:])

    def sensitivity(self) -> pd.DataFrame:
        ratios = self.options.odds_ratios
        gains = [self.swaps[0].gain(r) if self.cases.failed.any() else Gain() for r in ratios]
        rows = [gain.at_most(self._ceiling).columns("fewer_failures") for gain in gains]
        return pd.DataFrame(rows, pd.Index(ratios, name="odds_ratio")).reset_index()

    def trial(self) -> pd.DataFrame:
        return pd.DataFrame(map(self._plan, self.options.odds_ratios), columns=TRIAL_COLUMNS)

    def likeliest_trials(self) -> list[Row]:
        """The plan at the best estimate's ratio, if any, and the one nearest a modest ratio."""
        ratios = sorted(self.options.odds_ratios, key=lambda r: abs(np.log(r / MODEST_RATIO)))
        possible = (plan for plan in map(self._plan, ratios) if not plan["note"])
        modest = next(possible, None) or self._plan(ratios[0])
        found = [modest | {"at_best_estimate": False}]
        if not self._why_no_ratio() and 0 < self._implied_odds.value < np.inf:
            found.insert(0, self._plan(self._implied_odds.value) | {"at_best_estimate": True})
        return found

    def gains(self) -> pd.DataFrame:
        """The people's failures less each policy's, were it to accept a little more or less."""
        rates = self.cases.acceptance_rate + NEARBY
        rates = rates[(rates >= 0) & (rates <= 1)]
        tables = [
            pd.DataFrame({"policy": policy, "acceptance_rate": rates, **columns})
            for policy, columns in self._gains_at(rates)
        ]
        return pd.concat(tables, ignore_index=True)

    def _gains_at(self, rates: np.ndarray) -> Iterator[tuple[str, Row]]:
        people = self.cases.human_failure_rate
        least, most = (c.failure_rate for c in envelope(self.cases, rates, self.options.level))
        best = np.clip(self.best.curve.at(rates), least, most)
        gain = np.array([people - best, people - most, people - least])
        if self.cases.decides_as_people:
            gain[:, np.isclose(rates, self.cases.acceptance_rate)] = 0
        yield "replace", Gain(*gain).columns("fewer_failures")
        if self.veto:
            yield "veto", {"fewer_failures": people - self.veto.failure_rate(rates)}

    def _replace(self, overall: pd.Series) -> Row:
        """The verdict at the people's overall rate, unless a trial tells more than the bounds."""
        row = {"policy": "replace", **self._cutoff(self.swaps[0].policy), "note": ""}
        if (trial := self.cases.log.trial) and not self.cases.decides_as_people:
            try:
                gain = trials.gain_from(trial, self.swaps[0]).at_most(self._ceiling)
            except Unavailable as reason:
                row["note"] = str(reason)
            else:
                verdict = winner(gain.low > 0, gain.high < 0).item()
                if verdict != "undecided" or overall["verdict"] == "undecided":
                    row |= gain.columns("fewer_failures") | {"verdict": verdict, "basis": "trial"}
                    return row | {"estimate_low": gain.low, "estimate_high": gain.high}
        row |= overall.filter(regex="^(verdict|fewer_|more_)").to_dict() | {"basis": "bounds"}
        return row | self._estimate_limits(overall)

    def _estimate_limits(self, overall: pd.Series) -> Row:
        """Within the bounds'. Contraction's own would leave out its bias, so it takes theirs."""
        gain, low, high = Gain.read(overall, "fewer_failures")
        if np.isnan(gain):
            return {}
        if fit := self.best.selection:
            margins = fit.draws.margins(Completed.gain, self.options.level)
            below, above = np.hypot(margins, fit.draws.none_seen)
            low, high = np.clip([gain - below, gain + above], low, high)
        return {"estimate_low": low, "estimate_high": high}

    def _veto(self) -> Row:
        if (veto := self.veto) is None:
            return {"policy": "veto", "verdict": "undecided", "note": self.why_no_veto}
        row = veto.row(self.swaps[0].tally, self.options.scores_tried)
        return {"policy": "veto", **self._cutoff(veto.policy), **row}

    def _plan(self, odds_ratio: float) -> Row:
        row: Row = {"odds_ratio": odds_ratio, "note": self._why_no_ratio()}
        if row["note"]:
            return row
        try:
            plan = trials.plan(self.swaps[0], odds_ratio)
        except Unavailable as reason:
            return row | {"note": str(reason)}
        return row | plan | {"cutoff": self._own_units(plan["cutoff"])}

    def _why_no_ratio(self) -> str:
        if self.swaps[0].in_share == 0:
            return (
                "There are no swap-ins: the model accepts just the cases that are accepted today."
            )
        if not self.cases.failed.any():
            return "No accepted case failed, so there are no odds to multiply."
        return ""

    @cached_property
    def _implied_odds(self) -> Gain:
        """The ratio that gives the best estimate's gain, if that method judges rejected cases."""
        if (fit := self.best.selection) is None:
            return Gain()
        failure_rate = self.best.at(np.array([self.cases.acceptance_rate])).failure_rate[0]
        gain = self.cases.human_failure_rate - failure_rate
        ratio = self.swaps[0].ratio_for(gain)
        if not 0 < ratio < np.inf:
            return Gain(ratio, 0, np.inf)
        log_odds = partial(drawn_log_odds, fit.draws.expected)
        below, above = fit.draws.margins(log_odds, self.options.level)
        if len(self.cases) < len(fit.draws.cells.cases):  # fewer cases add noise of their own
            with np.errstate(divide="ignore"):
                own = np.log(np.array(self.swaps[0].break_even(gain)[1:]) / ratio)
            below, above = np.hypot([below, above], own)
        return Gain(ratio, ratio / np.exp(below), ratio * np.exp(above))

    @property
    def _ceiling(self) -> float:
        return most_failures(self.cases, self.options.level)

    def _cutoff(self, policy: Policy) -> Row:
        assert policy.cutoff is not None
        score, fraction = policy.cutoff
        return {"cutoff": self._own_units(score), "share_at_cutoff": float(fraction)}

    def _own_units(self, risk: float) -> float:
        return float(self.score.converted(np.array(risk)))
