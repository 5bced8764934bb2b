"""What is accepted today and under the advice: in all, as the base of a gain, and by subgroup."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from selective_labels.audit.policies.offer import Offer
from selective_labels.audit.scored import Scored
from selective_labels.decision_log.cases import Cases
from selective_labels.decision_log.leniency import LenientGroup


class Totals(NamedTuple):
    """NaN for what the log does not give."""

    cases: float
    amount: float
    failures: float
    profit: float


class SideBySide(NamedTuple):
    judged: float  # the cases, accepted or not
    today: Totals
    advised: Totals | None = None
    before_veto: Totals | None = None


@dataclass(frozen=True)
class Effects:
    scored: Scored
    offer: Offer | None  # the one advised

    def side_by_side(self, estimates_hold: bool) -> SideBySide:
        cases, offer = self.scored.cases, self.offer
        risk = cases.expected_failed
        today = _totals(cases, cases.accepted, risk)
        if offer is None:
            return SideBySide(cases.counts.sum(), today)
        among = offer.stand_ins
        before = _totals(cases, cases.accepted, risk, among) if among else None
        if offer.name == "replace" and not cases.accepted.all():
            is_estimated = estimates_hold and self.scored.by_risk.best.selection
            risk = self.scored.risks[0] if is_estimated else np.full(len(cases), np.nan)
        advised = _totals(cases, offer.keeps(cases), risk, among)
        if "more_profit" in offer.row and (offer.basis != "bounds" or estimates_hold):
            advised = advised._replace(profit=today.profit + offer.row["more_profit"])
        return SideBySide(cases.counts.sum(), today, advised, before)

    def on_groups(self, groups: pd.DataFrame) -> pd.DataFrame:
        """That table, with what the advice does to each subgroup's acceptance."""
        offer, confidence, rows = self.offer, self.scored.confidence, []
        for *_, members in self.scored.cases.subgroups() if len(groups) else ():
            change = offer.effect_on(members, confidence)[0] if offer else np.nan
            share = _accepted_share(members, offer) if offer else np.nan
            rows.append((change, share, _accepted_share(members, None)))
        ratios = ["impact_ratio", "impact_ratio_today"]
        table = pd.DataFrame(rows, columns=["acceptance_change", *ratios], dtype=float)
        table[ratios] /= table[ratios].groupby(groups["column"]).transform("max")
        return groups.join(table)


def _accepted_share(members: Cases, offer: Offer | None) -> float:
    """Of these cases, whatever their amounts. With no offer, under today's decisions."""
    weight = members.counts
    if offer and offer.stand_ins:
        weight = weight * offer.stand_ins.weight[members.part]
    kept = offer.keeps(members) if offer else members.accepted
    return weight @ kept / weight.sum() if weight.any() else np.nan


def _totals(
    cases: Cases, kept: np.ndarray, risk: np.ndarray, among: LenientGroup | None = None
) -> Totals:
    """A group's cases are scaled to stand for all."""
    part = among.weight[cases.part] if among else None
    taken = np.flatnonzero(kept if part is None else kept * part > 0)

    def shares(weight: np.ndarray | None) -> np.ndarray:
        scale = 1.0 if part is None else part[taken] / np.average(part, weights=weight)
        return kept[taken] * scale

    by_count, by_amount = shares(cases.count) * cases.counts[taken], shares(cases.weight)
    profit = cases.money.profit(risk)[taken] if cases.money else None
    return Totals(
        cases=by_count.sum(),
        amount=np.nan if cases.log.decisions.amount is None else by_amount @ cases.weights[taken],
        failures=by_count @ risk[taken],
        profit=np.nan if profit is None else by_amount @ profit,
    )
