"""How a model's training rows fell along each feature and its prediction.

A scorecard's shares come from this, and later rows are held against it to see what has shifted.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from selective_labels.core.keys import sums_by
from selective_labels.core.storable import Storable
from selective_labels.offsets.learners.problem import is_whole
from selective_labels.offsets.tariffs.terms import SLOPES, amount, piece_key
from selective_labels.terms.categories import Band, Levelled
from selective_labels.terms.doubts import Doubt
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import MISSING_LEVEL, UNSEEN_LEVEL, code_level
from selective_labels.terms.numbers import Number, Rank

DECILES = np.arange(1, 10) / 10

ByFeature = dict[str, dict[str, float]]  # and then by `piece_key`


class Cells(NamedTuple):
    names: list[str]
    places: np.ndarray  # each row's

    @classmethod
    def of_numbers(cls, values: np.ndarray, cuts: list[float], codes: Sequence[float] = ()) -> Self:
        places = np.zeros(len(values), np.min_scalar_type(len(cuts) + len(codes) + 3))
        for cut in cuts:
            places += values > cut
        for place, code in enumerate(codes, len(cuts) + 1):
            places[values == code] = place
        places[np.isnan(values)] = len(cuts) + len(codes) + 1
        ranges = [f"range {place}" for place in range(len(cuts) + 1)]
        return cls([*ranges, *map(code_level, codes), MISSING_LEVEL], places)

    @classmethod
    def of(cls, feature: Feature, x: np.ndarray, cuts: list[float], doubts: list[Doubt]) -> Self:
        """A value that is only priced as the base level, or as the median, is kept apart."""
        if feature.levels:
            names, places = feature.levels, x.astype(np.intp)
        elif isinstance(feature, Rank):
            names = [*feature.order, MISSING_LEVEL]
            places = np.nan_to_num(x - 1, nan=len(feature.order)).astype(np.intp)
        else:
            names, places = cls.of_numbers(x, cuts, feature.codes)
        apart = {"unseen level": UNSEEN_LEVEL, "gap": MISSING_LEVEL}
        if isinstance(feature, Band) and not feature.edges:  # its one band can show no other shift
            apart["out of range"] = "(out of range)"
        for doubt in doubts:
            if (name := apart.get(doubt.problem)) and doubt.column == feature.name:
                names = names if name in names else [*names, name]
                places[doubt.rows] = names.index(name)
        return cls(names, places)

    def totals(self, weight: np.ndarray) -> np.ndarray:
        return sums_by(self.places, weight, len(self.names))

    def shares(self, weight: np.ndarray) -> dict[str, float]:
        totals = self.totals(weight)
        return dict(zip(self.names, (totals / totals.sum()).tolist(), strict=True))


class Distribution(Storable):
    cuts: list[float] = Field([])  # of a number, at about its deciles
    shares: dict[str, float]


class Profile(Storable):
    rows: int  # as `effective_rows` counts them
    repeats: bool = False  # whether a weight was a number of like cases
    features: dict[str, Distribution]
    prediction: Distribution  # on the link's scale, for one unit of exposure
    card: dict[str, ByFeature] = Field({})  # a scorecard's columns of figures

    @classmethod
    def of(
        cls,
        features: Sequence[Feature],
        x: np.ndarray,
        margin: np.ndarray,
        weight: np.ndarray,
        doubts: list[Doubt],
        repeats: bool,
    ) -> Self:
        found = {}
        for feature, values in zip(features, x.T, strict=True):
            cuts = [] if feature.levels else _cuts(feature.without_codes(values))
            shares = Cells.of(feature, values, cuts, doubts).shares(weight)
            found[feature.name] = Distribution(cuts=cuts, shares=shares)
        cuts = _cuts(margin)
        prediction = Distribution(cuts=cuts, shares=Cells.of_numbers(margin, cuts).shares(weight))
        rows = round(effective_rows(weight, repeats))
        return cls(rows=rows, repeats=repeats, features=found, prediction=prediction)

    def with_card(
        self, features: Sequence[Feature], x: np.ndarray, weight: np.ndarray, y: np.ndarray | None
    ) -> Self:
        """With each row's share of these cases and, if their outcomes are given, its evidence."""
        card: dict[str, ByFeature] = {}
        failed = None if y is None else weight * y
        for feature, values in zip(features, x.T, strict=True):
            cells = Cells.of(feature, values, self.features[feature.name].cuts, [])
            cases, places = cells.totals(weight), _places(feature, cells.names)
            figures = {"share": cases / cases.sum()}
            if failed is not None:
                figures |= _evidence(cells.totals(failed), cases, weight.mean())
            for name, own in figures.items():
                known = {key: float(own[i]) for key, i in places.items() if i >= 0}
                if name == "information_value":
                    known = dict.fromkeys(places, float(own.sum()))
                card.setdefault(name, {})[feature.name] = {
                    key: value for key, value in known.items() if np.isfinite(value)
                }
            if isinstance(feature, Number):
                averages = _average_amounts(feature, values, weight)
                card.setdefault("average_amount", {})[feature.name] = averages
        return self.model_copy(update={"card": self.card | card})

    def with_shares(self, shares: Mapping[str, dict[str, float]]) -> Self:
        card = self.card | {"share": {**self.card.get("share", {}), **shares}}
        return self.model_copy(update={"card": card})


def effective_rows(weight: np.ndarray, repeats: bool) -> float:
    """How many single cases would give shares as sure: all those counted, or else Kish's number."""
    total = weight.sum()
    return float(total if repeats and is_whole(weight) else total**2 / (weight @ weight))


def _cuts(values: np.ndarray) -> list[float]:
    """Each lies just beside a value, so that rounding moves no row across it."""
    known = np.sort(values)
    known = known[: np.searchsorted(known, np.nan)]
    if not len(known):
        return []
    marks = known[(DECILES * len(known)).astype(int)]
    step = 1e-4 * ((marks[-1] - marks[0]) or (known[-1] - known[0]) or abs(marks[0]) or 1)
    common = marks[1:][np.diff(marks) < step]  # such a value has a cell to itself
    cuts = np.sort(np.append(marks + step, common - step))
    return cuts[np.diff(cuts, prepend=-np.inf) > step / 2].tolist()


def _places(feature: Feature, names: list[str]) -> dict[str, int]:
    """The cell of each of its rows in a tariff, or −1 for a slope or a curve."""
    if isinstance(feature, Levelled):
        return {piece_key(piece): place for piece, place in feature.placed_pieces()}
    return {
        piece_key(piece): -1 if piece.kind in SLOPES else names.index(piece.level)
        for piece in feature.pieces()[0]
    }


def _evidence(failures: np.ndarray, cases: np.ndarray, one_case: float) -> dict[str, np.ndarray]:
    """Of each cell. One that has no failure, or no success, is given half of one."""
    with np.errstate(invalid="ignore", divide="ignore"):
        bad, good = (
            np.where(n > 1e-9 * one_case, n, one_case / 2) / n.sum()
            for n in (failures, cases - failures)
        )
        woe = np.where(cases > 0, np.log(good / bad), np.nan)
        rate = failures / cases
    return {
        "failure_rate": rate,
        "woe": woe,
        "information_value": np.nan_to_num((good - bad) * woe),
    }


def _average_amounts(feature: Number, x: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    ordinary, total = feature.without_codes(x), weight.sum()
    pieces = (piece for piece in feature.pieces()[0] if piece.kind in SLOPES)
    return {piece_key(p): float(weight @ amount(p, x, ordinary) / total) for p in pieces}
