"""Find numbers such as 999999999 or −1 that stand for "unknown", and are not amounts."""

from collections.abc import Mapping, Sequence

import numpy as np

from selective_labels.core.errors import InputError, count
from selective_labels.core.notes import Note, Notes
from selective_labels.core.text import spelled
from selective_labels.terms.features import Feature

_NINES = [10.0**digits - less for digits in range(2, 16) for less in (1, 2, 3, 4)]
_RUNS = [float(digit * length) for digit in "78" for length in range(3, 16)]
_CUSTOMARY = [*_NINES, *_RUNS, 99.9, 999.9, 9999.9, 999.99, 9999.99, 99999.99, 999999.99]
USUAL_CODES = np.array([*_CUSTOMARY, *np.negative(_CUSTOMARY)])
CODES_BELOW_ZERO = np.arange(-9, 0)  # in a column that has no other negative values
MOST_VALUES = 200_000
PILE = 5  # rows; also how many times its neighbour's rows make a value stand out
FEWEST_ORDINARY_VALUES = 10  # fewer give no sense of the usual spacing
SAME_ROWS = 0.9  # of a code's rows, which another column must share to have that code too


def special_codes(values: np.ndarray) -> list[float]:
    """Values that stand apart from the rest of a column in a way that measurements don't."""
    distinct, uses = np.unique(_thinned(values), return_counts=True)
    customary = np.isin(distinct, USUAL_CODES)
    small = np.isin(distinct, CODES_BELOW_ZERO)
    if np.all(distinct[~customary & ~small] >= 0):
        customary |= small
    high = _codes_at_the_top(distinct, uses, customary)
    low = _codes_at_the_top(-distinct[::-1], uses[::-1], customary[::-1])[::-1]
    return distinct[high | low].tolist()


def codes_among(
    columns: Mapping[str, np.ndarray], declared: Mapping[str, Sequence[float]]
) -> dict[str, list[float]]:
    """Each column's codes: those that were declared for it, or else those that are found.

    A case with no record has one code in many columns, though it may stand apart in only some.
    """
    own = {n: declared[n] if n in declared else special_codes(v) for n, v in columns.items()}
    found = {name: set(codes) for name, codes in own.items()}
    for name, codes in own.items():
        for code in filter(None, codes):  # many columns are 0 together, and mean it
            rows = np.flatnonzero(columns[name] == code)
            for other in columns.keys() - declared.keys():
                if code not in found[other] and _mostly_in(columns[other], code, rows):
                    found[other].add(code)
    return {name: sorted(codes) for name, codes in found.items()}


def _mostly_in(values: np.ndarray, code: float, rows: np.ndarray) -> bool:
    """Whether nearly all these rows hold the code, few others do, and there are amounts too."""
    shared = np.count_nonzero(values[rows] == code)
    if shared < max(PILE, SAME_ROWS * len(rows)):
        return False
    holders = np.count_nonzero(values == code)
    return bool(holders < min(2 * shared, np.count_nonzero(~np.isnan(values))))


def special_code_note(name: str, values: np.ndarray) -> Note | None:
    """A sentence that names the column, its codes and the remedy, if it has any."""
    if not (codes := special_codes(values)):
        return None
    coded = np.isin(values, codes)
    rest = values[~coded & np.isfinite(values)]
    return Note(
        "code_as_amount",
        f"{name!r} holds {', '.join(f'{code:.15g}' for code in codes)} in "
        f"{count(int(coded.sum()), 'row')}, while its other values run from "
        f"{rest.min():.6g} to {rest.max():.6g}. That looks like a special code, and it "
        "was taken as an amount. If it is a code, leave those cells empty.",
        name,
    )


def _thinned(values: np.ndarray) -> np.ndarray:
    """The finite values or, of a long column, evenly spaced ones from the least to the greatest."""
    ordered = np.sort(values)
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    if len(ordered) <= MOST_VALUES:
        return ordered
    return ordered[np.linspace(0, len(ordered) - 1, MOST_VALUES).astype(int)]


def _codes_at_the_top(distinct: np.ndarray, uses: np.ndarray, customary: np.ndarray) -> np.ndarray:
    found = np.zeros(len(distinct), dtype=bool)
    ordinary = np.flatnonzero(~customary)
    if len(ordinary) > FEWEST_ORDINARY_VALUES:
        # A value of any look is a code if many rows share it, ten ranges away from the rest.
        lowest, below, top = distinct[ordinary[[0, -2, -1]]]
        if uses[ordinary[-1]] >= PILE and top - below > 10 * (below - lowest):
            found[ordinary[-1]], ordinary = True, ordinary[:-1]
    if len(ordinary) < 2:
        return found

    values, beyond = distinct[ordinary], slice(ordinary[-1] + 1, None)
    gap = distinct[beyond].min(initial=np.inf) - values[-1]
    striking = (uses[beyond] >= PILE) | (np.abs(distinct[beyond]) > 9)  # a lone −3 is not
    found[beyond] |= (gap > values[-1] - values[0]) & striking
    found[beyond] |= (gap > PILE * np.diff(values[-6:]).max()) & (uses[beyond] >= PILE)
    if len(ordinary) >= FEWEST_ORDINARY_VALUES:
        # In a long tail, a code may lie among real values. It shows as a pile.
        tail = ordinary[np.searchsorted(np.cumsum(uses[ordinary]), 0.95 * uses[ordinary].sum())]
        for place in tail + np.flatnonzero(customary[tail:]):
            after = np.searchsorted(ordinary, place)
            neighbours = uses[ordinary[max(after - 3, 0) : after + 3]]
            found[place] |= uses[place] > PILE * neighbours.max()
    return found


def with_codes(
    drafts: Mapping[str, Feature],
    numbers: Mapping[str, np.ndarray],
    declared: Mapping[str, list[float]],
    notes: Notes,
) -> dict[str, Feature]:
    """The drafts with their codes. `numbers` has, uncapped, each column that holds amounts."""
    for name in declared.keys() - numbers.keys():
        raise InputError(f"`codes` names {name!r}, which is a category: each value is a level.")
    coded = dict(drafts)
    for name, codes in codes_among(numbers, declared).items():
        coded[name] = drafts[name].with_codes(codes, values := numbers[name], name in declared)
        if declared.get(name) and (others := special_codes(values[~np.isin(values, codes)])):
            notes.add(
                "undeclared_code",
                f"In {name!r}, what looks like a special code was taken as an amount, since "
                f"`codes` does not list it: {_listed(others)}.",
                name,
            )
    if found := [f for name, f in coded.items() if f.codes and name not in declared]:
        each = "; ".join(f"{_listed(feature.codes)} in {feature.name!r}" for feature in found)
        notes.add(
            "special_codes",
            f"What looks like a special code has a level of its own: {each}. To say otherwise, "
            "give the column's `codes`, or an empty list.",
        )
    return coded


def _listed(codes: list[float]) -> str:
    return ", ".join(map(spelled, codes))
