"""Each policy's profit against today's decisions, with a band that holds at every cut-off.

Amounts are skewed, so the band is a score interval: were the truth d further out, the log would
have held more large sums of some size w, and the variance would be V + w·d. Solving d = z·√(V +
w·d),

    d = z²·w / 2 + z·√(V + z²·w² / 4).

The cut-off with the highest lower limit is chosen. On a live book, an error in the hazard lifts or
lowers every cut-off's profit together. So it decides which are proven, but not which is the best.

Lending less pays on a losing book, and lending more on a good one, whatever the score. So the score
is credited only if that cut-off also beats the lot among like cases, and tightening any incumbent.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.audit.policies.lot import Lot
from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.policies.removal import Removal, tightening
from selective_labels.audit.policies.tables import Policies
from selective_labels.audit.verdicts import winner
from selective_labels.core.errors import count
from selective_labels.core.keys import sums_by
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.decisions import REJECTED, SUCCEEDED, UNKNOWN, outcomes
from selective_labels.decision_log.leniency import LenientGroup
from selective_labels.decision_log.money import Money, typical
from selective_labels.methods.curve import critical_value
from selective_labels.methods.policy import PEOPLE, Gain, Mean, Policy, Tally, Values
from selective_labels.methods.selection.draws import Completed
from selective_labels.methods.selection.method import SelectionFit

LOOKS = 8  # 25 nested cut-offs stray about as far as this many independent ones
SHARES = tuple(step / 50 for step in range(1, 26))  # of the accepted cases, removed
ANY_SHARE = tuple(step / 50 for step in range(1, 50))
RATES = np.arange(1, 26) / 25  # accepted by the model alone
BASES = {"overlay": "accepted cases", "veto": "known outcomes", "replace": "bounds"}
COLUMNS = [
    *("policy", "cutoff", "acceptance_rate", *Gain().columns("more_profit"), "chosen", "credited"),
    *("share_at_cutoff", "removed_share", "estimate_low", "estimate_high", "basis", "note"),
]
Valued = tuple[dict[str, Any], Policy | None]  # a policy's columns, and the policy


@dataclass(frozen=True)
class Valuation:
    cases: Cases
    money: Money  # in the order of `cases`
    risk: np.ndarray  # each case's outcome or, if that is unseen, its chance of failing
    fit: SelectionFit | None  # which gave rejected cases that chance
    fitted_score: np.ndarray  # by which it ranked them
    confidence: float

    def values(self, valued: np.ndarray) -> Values:
        """Each case's profit as expected and, if any is unseen, at its least and its most."""
        values = {"expected": self.money.profit(self.risk)}
        if np.any(unseen := valued & ~self.cases.observed):
            for name, extreme in (("least", np.minimum), ("most", np.maximum)):
                values[name] = values["expected"].copy()
                extreme(self.money.earns, -self.money.costs, out=values[name], where=unseen)
        for value in values.values():
            value[np.flatnonzero(~valued)] = 0
        return Values(values, self._stake(valued & (self.cases.state == SUCCEEDED)))

    def by_trial(self, values: Values) -> Values:
        """A drawn case stands for 1 / chance of those that had a chance (Horvitz and Thompson)."""
        trial, rows = self.cases.log.trial, self.cases.row
        assert trial is not None
        chance, outcome = trial.chance[rows], trial.outcome[rows]
        seen = self.money.profit(outcomes(outcome, self.cases.pending))
        weight = (outcome != REJECTED) / np.maximum(chance, 1e-300)
        by_name = {
            name: np.where(chance > 0, weight * np.where(outcome == UNKNOWN, value, seen), value)
            for name, value in values.by_name.items()
        }
        return Values(by_name, values.stake + weight * self._stake(outcome == SUCCEEDED))

    def _stake(self, marked: np.ndarray) -> np.ndarray | float:
        if self.cases.pending is None:
            return 0.0
        return np.where(marked, -self.money.earns - self.money.costs, 0)

    def expected(self, tally: Tally, policy: Policy, baseline: Policy = PEOPLE) -> np.ndarray:
        added = tally.added(policy, baseline)
        return self.total * tally.value([mean._replace(of="expected") for mean in added])

    def more(
        self, tally: Tally, policy: Policy, baseline: Policy = PEOPLE, hazard_errs: bool = True
    ) -> Gain:
        """With unseen outcomes set against each limit."""
        added = tally.added(policy, baseline)

        def extreme(side: int) -> list[Mean]:
            return [
                Mean(share * (sign * share > 0), among, name if tally.holds(name) else "expected")
                for share, among, _ in added
                for sign, name in ((side, "most"), (-side, "least"))
            ]

        # A policy that only removes cases can disappoint only by the gains that it forgoes.
        only_removes = baseline is PEOPLE and len(added) == 1 and np.all(added[0].table <= 0)
        scale = 1.0 if policy.among is None else self.cases.once(_typical_weight, policy.among)
        largest = scale * max(self._typical)
        sizes = {-1: self._typical[0] if only_removes else largest, 1: largest}
        limits = (self.limit(tally, extreme(s), s, size, hazard_errs) for s, size in sizes.items())
        return Gain(self.expected(tally, policy, baseline), *limits)

    def merit(self, tally: Tally, policy: Policy, gain: Gain) -> np.ndarray:
        """The cut-off with the highest is chosen."""
        if not tally.sums.pending:
            return gain.low
        return np.where(gain.low > 0, self.more(tally, policy, hazard_errs=False).low, gain.low)

    def limit(
        self, tally: Tally, means: list[Mean], side: int, size: float, hazard_errs: bool
    ) -> np.ndarray:
        units = min(tally.size(mean.among)[1] for mean in means)
        z = critical_value(1 - (1 - self.confidence) / LOOKS, units)
        variance = self.total**2 * tally.variance(means)
        if tally.sums.pending:  # the hazard errs alike at every cut-off, and so is one look
            spared = 1 - hazard_errs * (critical_value(self.confidence, units) / z) ** 2
            variance -= spared * self.total**2 * tally.sums.hazard_variance(tally.influence(means))
        margin = z**2 * size / 2 + z * np.sqrt(variance + (z * size) ** 2 / 4)
        return self.total * tally.value(means) + side * margin

    @cached_property
    def total(self) -> float:
        return float(self.cases.weights.sum())

    @cached_property
    def _typical(self) -> tuple[float, float]:
        """A gain, and a loss or, if none has been seen, what one would be."""
        seen = self.money.profit(self.cases.failed).compress(self.cases.observed)
        return typical(seen), typical(-seen) or typical(self.money.costs)


def _typical_weight(cases: Cases, group: LenientGroup) -> float:
    return typical(group.weight[cases.part])


@dataclass(frozen=True)
class Profit:
    policies: Policies
    valuation: Valuation

    def table(self) -> tuple[pd.DataFrame, list[Offer]]:
        """With each policy's most promising row."""
        overlay = Removal.of(self.policies.cases, SHARES)
        valued = self._removing(overlay), self._veto(), self._replacing()
        tables, offers = [], []
        for name, (columns, policy) in zip(BASES, valued, strict=True):
            table = pd.DataFrame({"policy": name, "basis": BASES[name], "note": ""} | columns)
            table, merit = table.reindex(columns=COLUMNS), columns.get("merit", np.nan)
            best = int(np.argmax(merit))
            table["chosen"] = (table.index == best) & (table["more_profit_low"] > 0)
            table["credited"] = table["chosen"] & table["credited"].eq(True)
            if policy and table["credited"].any():
                table["credited"] &= self._beats_lot(name, policy.at(best))
            verdict = winner(table["credited"].any(), (table["more_profit_high"] < 0).all())
            row = table.assign(verdict=str(verdict), merit=merit).iloc[best]
            tables.append(table)
            offers.append(Offer(name, row, row["basis"], policy and policy.at(best)))
        return pd.concat(tables, ignore_index=True), offers

    def _beats_lot(self, name: str, policy: Policy) -> bool:
        """The model alone has its pick of all cases, so all that have an outcome take part."""
        assert policy.cutoff is not None
        among, options = policy.among if name == "veto" else None, self.policies.options
        lot = Lot.of(self.policies.cases, among, in_money=True, with_trial=name == "replace")
        return lot.lead(policy.cutoff).is_clear(options.level, LOOKS * options.scores_tried).item()

    def _veto(self) -> Valued:
        cases, veto = self.policies.cases, self.policies.veto
        if why_not := veto.why_not_followed if veto else self.policies.why_no_veto:
            return {"note": [why_not]}, None
        return self._removing(Removal.of(cases, SHARES, cases.log.veto_group))

    def _removing(self, removal: Removal) -> Valued:
        valuation, policy = self.valuation, removal.by_score
        tally = removal.tally(valuation.values(valuation.cases.accepted))
        rival = removal.tightening
        credited = rival is None or valuation.more(tally, policy, rival.policy).low > 0
        gain = valuation.more(tally, policy)
        columns = self._columns(tally, policy, gain) | {
            "merit": valuation.merit(tally, policy, gain)
        }
        return columns | {"removed_share": removal.shares, "credited": credited}, policy

    def _replacing(self) -> Valued:
        """Its limits are its bounds, or a trial's if those are narrower."""
        valuation, cases, money = self.valuation, self.valuation.cases, self.valuation.money
        if lacking := int(np.sum(np.isnan(money.earns + money.costs) & ~cases.accepted)):
            need = f"It needs both `earns` and `costs` for {count(lacking, 'rejected case')}."
            return {"note": [need]}, None
        values = valuation.values(np.ones(len(cases), bool))
        amounts = np.unique(cases.ranking.whole_ties(RATES * cases.ranking.size))
        everyone = Policy(1.0, cases.ranking.cutoff(amounts))
        bounded = replace(everyone, among=cases.log.lenient_group if cases.log.has_people else None)
        whole = Tally(cases, [bounded], values=values)
        ways = {"bounds": (whole, bounded)}
        if cases.log.trial:
            ways["trial"] = Tally(cases, [everyone], values=valuation.by_trial(values)), everyone
        gains = {basis: valuation.more(*way) for basis, way in ways.items()}
        basis = min(gains, key=lambda name: np.sum(gains[name].high - gains[name].low))
        policy, gain = ways[basis][1], gains[basis]

        credited = gain.low > 0
        if credited.any():
            credited &= gain.low > self._best_tightening()
        estimate = gain if basis == "trial" else self._best_estimate(whole, everyone, gain)
        columns = self._columns(whole, everyone, gain._replace(value=estimate.value))
        limits = {"estimate_low": estimate.low, "estimate_high": estimate.high}
        columns["merit"] = valuation.merit(*ways[basis], gain)
        return columns | limits | {"credited": credited, "basis": basis}, policy

    def _best_tightening(self) -> float:
        """The most that the incumbent alone would add, at any cut-off below today's."""
        valuation, cases = self.valuation, self.valuation.cases
        if (rival := tightening(cases.log, ANY_SHARE)) is None:
            return -np.inf
        tally = rival.tally(cases, [], values=valuation.values(cases.accepted))
        return float(valuation.expected(tally, rival.policy).max())

    def _best_estimate(self, tally: Tally, policy: Policy, bounds: Gain) -> Gain:
        valuation, fit = self.valuation, self.valuation.fit
        if fit is None and not valuation.cases.accepted.all():
            return Gain()
        added = [mean._replace(of="expected") for mean in tally.added(policy, PEOPLE)]
        z = critical_value(valuation.confidence, tally.size()[1])
        sampling = valuation.total * z * np.sqrt(tally.variance(added))
        below, above = np.hypot(sampling, self._doubt(fit, policy) if fit else np.zeros((2, 1)))
        value = valuation.expected(tally, policy)
        return Gain(*np.clip([value, value - below, value + above], bounds.low, bounds.high))

    def _doubt(self, fit: SelectionFit, policy: Policy) -> tuple[np.ndarray, np.ndarray]:
        """The drawn error in rejects' risk, times what their failure would take."""
        assert policy.cutoff is not None
        cases, money, cells = self.valuation.cases, self.valuation.money, fit.draws.cells
        score = self.valuation.fitted_score
        band = np.searchsorted(cells.cases.score[cells.edges[1:-1]], score, "right")
        stake = np.where(cases.accepted, 0, money.earns + money.costs)
        ends = np.searchsorted(cases.score, policy.cutoff.score, "right")
        runs = pairwise([0, *ends])
        by_run = [sums_by(band[a:b], stake[a:b], len(cells.band_share)) for a, b in runs]
        stakes = np.cumsum(by_run, axis=0).T

        def profit(logs: Completed) -> np.ndarray:
            return -logs.rejected_failures / np.maximum(logs.rejected, 1e-300) @ stakes

        return fit.draws.margins(profit, self.valuation.confidence)

    def _columns(self, tally: Tally, policy: Policy, gain: Gain) -> dict[str, Any]:
        assert policy.cutoff is not None
        return {
            "cutoff": self.policies.score.converted(policy.cutoff.score),
            "share_at_cutoff": policy.cutoff.fraction,
            "acceptance_rate": tally.acceptance_rate(policy),
            **gain.columns("more_profit"),
        }
