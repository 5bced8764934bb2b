"""The features whose points fall furthest below their average over all applicants."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from selective_labels.core.errors import listing
from selective_labels.core.notes import Notes
from selective_labels.offsets.tariffs.terms import SLOPES, Side, TariffTerm, identity

ROUNDING = 1e-6  # of points
SHARES_WITHIN = 0.02  # of 1, since a spreadsheet may save them rounded
# For a feature that the card says too little about.
LACKS = {
    "no_shares": "The reasons for {} are measured against the base level, and not against the "
    "average applicant, since no shares of applicants are recorded. Fit the model again, or fill "
    "the scorecard's column 'share'.",
    "shares_differ": "The scorecard's shares of {} don't add up to 1, so the reasons may be off. "
    "Give each row its share of all applicants.",
    "no_reason": "No reason can name {}, since a slope has no base level. Fit the model again, or "
    "give its row of the scorecard the applicants' average, in the column 'average_amount'.",
}


class Scored(NamedTuple):
    """A term's points for each case."""

    term: TariffTerm
    grid: np.ndarray  # each row's points, or points per unit
    amounts: Mapping[str, Any]  # for each side's column, cases × pieces
    points: np.ndarray

    def shortfall(self, side: Side, average: np.ndarray) -> np.ndarray:
        """What each case would gain if this side's pieces had their `average` amounts."""
        first, *second = self.term.sides
        if not second:
            return average @ self.grid - self.points
        if side is first:
            return self.amounts[second[0].column] @ (average @ self.grid) - self.points
        return self.amounts[first.column] @ (self.grid @ average) - self.points


def reasons_of(scored: Sequence[Scored], most: int, cases: int, notes: Notes) -> dict[str, Any]:
    """A tie goes to the feature that comes first. One at or above its average is no reason."""
    costs = dict(_costs([each for each in scored if each.term.role != "offset"], notes))
    names = np.array([*costs, *[""] * most], dtype=object)
    lost = np.zeros((cases, len(names)))
    for place, cost in enumerate(costs.values()):
        lost[:, place] = np.round(cost / ROUNDING)
    order = np.argsort(-lost, axis=1, kind="stable")[:, :most]
    reasons = np.where(np.take_along_axis(lost, order, axis=1) > 0, names[order], "")
    return {f"reason_{place + 1}": reasons[:, place] for place in range(most)}


def _costs(scored: list[Scored], notes: Notes) -> Iterator[tuple[str, np.ndarray]]:
    """An interaction counts for both its features, with the other as the case has it."""
    lacking: dict[str, list[str]] = {}
    for column in dict.fromkeys(column for each in scored for column in each.amounts):
        uses = [(e, side) for e in scored for side in e.term.sides if side.column == column]
        known = _recorded([each.term for each, _ in uses])
        averages, lacks = zip(*(_average(side, known) for _, side in uses), strict=True)
        for code in dict.fromkeys(filter(None, lacks)):
            lacking.setdefault(code, []).append(column)
        if "no_reason" not in lacks:
            gains = zip(uses, averages, strict=True)
            yield column, np.sum([e.shortfall(side, mean) for (e, side), mean in gains], axis=0)
    for code, columns in lacking.items():
        notes.add(code, LACKS[code].format(listing(columns)))


def _recorded(terms: list[TariffTerm]) -> dict[tuple, float]:
    """Each piece's average amount over the applicants, which for a level or band is its share."""
    known: dict[tuple, float] = {}
    for term in (term for term in terms if len(term.sides) == 1):
        values = term.rows["average_amount"].where(
            term.rows["kind"].isin(SLOPES), term.rows["share"]
        )
        known |= zip(map(identity, term.sides[0].pieces), term.grid(values), strict=True)
    return known


def _average(side: Side, known: Mapping[tuple, float]) -> tuple[np.ndarray, str | None]:
    """The pieces' average amounts, and what of `LACKS` applies. A base level has no amount."""
    given = np.array([known.get(identity(piece), np.nan) for piece in side.pieces])
    average = np.nan_to_num(given)
    if side.shape.kind in ("number", "log") and np.isnan(given[0]):
        return average, "no_reason"
    if side.shape.kind in SLOPES:
        return average, "no_shares" if np.isnan(given[-1]) else None
    if not (total := average.sum()):
        return average, "no_shares"
    return average / total, "shares_differ" if abs(total - 1) > SHARES_WITHIN else None
