"""Credibility: some of a GLM's levels are pulled toward their feature's average effect.

A pulled level's distance from that average has a normal prior. That is a quadratic penalty, whose
strength is the rows' dispersion over the prior's variance.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from selective_labels.core.errors import listing
from selective_labels.core.notes import Notes
from selective_labels.offsets.learners.problem import Problem
from selective_labels.offsets.learners.separation import level_groups, one_sided
from selective_labels.terms.categories import Band
from selective_labels.terms.combinations import Relation
from selective_labels.terms.design import Design
from selective_labels.terms.features import Feature

# The priors' standard deviations, on the link's scale.
NO_SPREAD = 1e-3  # where levels differ no more than chance
THIN_SPREAD = 0.2  # about six points
ONE_SIDED_SPREAD = 1.0
VARIANCES = np.geomspace(NO_SPREAD**2, 1e4, 500)  # that are tried, 5% apart
# In a scorecard, a level is too thin to judge if it is under both of these.
FEWEST_EVENTS = 5
LEAST_SHARE = 0.05


class Pull(NamedTuple):
    """Some levels of one term, which share a prior."""

    term: str
    levels: list[str]
    spread: float | None  # None if it is to be learned
    cells: np.ndarray  # each merged row's level
    blocks: list[tuple[np.ndarray, np.ndarray]]  # the design's columns, and the penalty among them
    columns: np.ndarray  # those that are left with no standard error


class Unseen(NamedTuple):
    """The levels of a shrunk feature that have no row. Their effect is the prior's mean."""

    columns: np.ndarray  # of the design: a row for each of the feature's own, in all its terms
    marked: np.ndarray  # those rows that are these levels'
    average: np.ndarray  # each row's weight in the mean
    crossed: np.ndarray  # marks the columns that are another feature's levels, and not slopes


@dataclass(frozen=True)
class Shrinkage:
    problem: Problem
    row: np.ndarray  # each of the problem's rows' place among the merged ones
    size: int  # of the design
    pulls: list[Pull]
    unseen: list[Unseen]

    @classmethod
    def of(
        cls, problem: Problem, merged: Problem, row: np.ndarray, runaways: Sequence[Relation]
    ) -> Self:
        """`runaways` are combinations of levels that an earlier fit could not keep finite."""
        design = Design(problem.features)
        pulls = [] if problem.credible is None else list(_pulls(design, problem, merged, row))
        pulls += [_combination(design, each, len(merged.y)) for each in runaways]
        # A district is learned before its zones, which would otherwise take its effect.
        pulls.sort(key=lambda pull: len(pull.levels))
        return cls(problem, row, design.size, pulls, list(_unseen(design, problem, merged)))

    @property
    def shrunk(self) -> np.ndarray:
        """Marks the design's columns."""
        columns = [column for pull in self.pulls for column in pull.columns]
        return np.isin(np.arange(self.size), columns + self._idle)

    @property
    def _idle(self) -> list[int]:
        """The design's columns that belong to levels with no row."""
        return [column for each in self.unseen for column in each.columns[each.marked].flat]

    def with_priors(self, coefficients: np.ndarray) -> np.ndarray:
        """With the average effect for each level that has no row. Numbers must be centred."""
        filled = coefficients.copy()
        for columns, marked, average, crossed in self.unseen:
            effects = np.pad(filled[columns], [(1, 0), (0, 0)])  # the base's come first
            shares = np.append(1 - average.sum(), average).clip(0)
            found = shares @ effects
            found[0] = self._mean_effect(effects[:, 0], shares)
            for pair in np.flatnonzero(crossed):
                found[pair] = self._mean_effect(effects[:, 0] + effects[:, pair], shares) - found[0]
            filled[columns[marked]] = found
        return filled

    def _mean_effect(self, effects: np.ndarray, shares: np.ndarray) -> float:
        """That which gives the levels' mean prediction. The mean of their logs would underprice."""
        family, mean = self.problem.family, np.average(self.problem.y, weights=self.problem.weight)
        rest = family.balancing_intercept(np.full(len(effects), mean), effects, shares)
        return float(family.link_function(mean)) - rest

    def penalty(self, strengths: np.ndarray | float = 1) -> np.ndarray | None:
        """The matrix P, where b'Pb is added to the problem's deviance."""
        if not (self.pulls or self.unseen):
            return None
        matrix = np.zeros((self.size, self.size))
        matrix[self._idle, self._idle] = 1  # holds them at 0, out of the way of the others
        for pull, strength in zip(self.pulls, strengths * np.ones(len(self.pulls)), strict=True):
            for columns, block in pull.blocks:
                matrix[np.ix_(columns, columns)] += strength * block
        return matrix

    def learn(self, fit: Callable[[np.ndarray], np.ndarray], notes: Notes) -> np.ndarray:
        """Each pull's strength. `fit` gives the merged rows' margins under some strengths."""
        strengths = np.array([(pull.spread or NO_SPREAD) ** -2 for pull in self.pulls])
        margin = None
        for place, pull in enumerate(self.pulls):
            margin = fit(strengths)[self.row] if margin is None else margin
            totals = _Totals.of(self.problem, margin, pull.cells[self.row])
            spread = pull.spread or totals.spread(self.problem.family.link)
            strengths[place] = totals.dispersion / spread**2
            if pull.spread is None:
                notes.add("credibility", _learned(pull, totals.credibility(spread)), pull.term)
                margin = None
        self._note_few(notes)
        return strengths

    def _note_few(self, notes: Notes) -> None:
        only = ", or only events" if self.problem.family.is_chance else ""
        for spread, code, cause in (
            (THIN_SPREAD, "thin_levels", "have too few cases to judge, and were held near"),
            (ONE_SIDED_SPREAD, "levels_shrunk", f"have no events{only}, and were shrunk toward"),
        ):
            pulls = (pull for pull in self.pulls if pull.spread == spread)
            if levels := [f"{pull.term}: {level}" for pull in pulls for level in pull.levels]:
                notes.add(
                    code,
                    f"These levels {cause} their feature's average: {listing(levels, most=30)}.",
                )


def _learned(pull: Pull, credibility: np.ndarray) -> str:
    return (
        f"The {len(pull.levels):,} levels of {pull.term!r} were shrunk toward their mean. A "
        f"level's own experience counts for {credibility.min():.0%} to {credibility.max():.0%}, "
        "by its size."
    )


class _Totals(NamedTuple):
    """Of each level. For counts, the first two are actual less expected, and expected."""

    excess: np.ndarray
    information: np.ndarray
    dispersion: float  # of rows within a level

    @classmethod
    def of(cls, problem: Problem, margin: np.ndarray, cells: np.ndarray) -> Self:
        slope, curvature = problem.family.derivatives(problem.y, margin + problem.offset)
        excess, information = -slope * problem.weight, curvature * problem.weight
        totals = np.bincount(cells, excess), np.bincount(cells, information)
        share = information / totals[1][cells]
        squares = np.sum((excess - share * totals[0][cells]) ** 2 / problem.copies)
        due = information @ (1 - share / problem.copies)
        found = [squares / due] if due > 1e-9 * information.sum() else []
        if problem.family.fixed_dispersion:
            found.append(problem.weight_unit * np.average(problem.case_weight, weights=information))
        seen = totals[1] > 0
        return cls(totals[0][seen], totals[1][seen], max(*found, 1e-9) if found else 1)

    def spread(self, link: str) -> float:
        """Of the levels' true effects: Bühlmann and Straub's model, by restricted likelihood.

        It is taken a standard error low. That costs little where levels differ, and where they
        don't, it spares them most of what chance would put down to them.
        """
        step, noise = self.excess / self.information, self.dispersion / self.information

        def loss(variance: float) -> float:
            weight = 1 / (variance + noise)
            squares = weight @ (step - np.average(step, weights=weight)) ** 2
            return squares - np.log(weight).sum() + np.log(weight.sum())

        losses = np.array([loss(variance) for variance in VARIANCES])
        variance = VARIANCES[np.argmax(losses <= losses.min() + 1)]
        # Under the log link, that is the variance of the relativities, and not of their logarithms.
        return float(np.sqrt(np.log1p(variance) if link == "log" else variance))

    def credibility(self, spread: float) -> np.ndarray:
        return self.information / (self.information + self.dispersion / spread**2)


def _pulls(design: Design, problem: Problem, merged: Problem, row: np.ndarray) -> Iterator[Pull]:
    events = _events(problem, row)
    pulled = {}  # for a column of `x`, its merged rows that are
    for column, (feature, x) in enumerate(zip(design.features, merged.x.T, strict=True)):
        if not (feature.levels or feature.has_gaps or feature.codes):
            continue
        names, cells = level_groups(feature, x)
        if feature.name in (problem.credible or ()) and _shows_noise(merged, cells):
            seen = np.bincount(cells, minlength=len(names)) > 0
            pulled[column] = seen[cells]
            yield _pull(design, column, x, seen, None, 1 / np.bincount(cells)[cells])
            continue
        free = names != ""
        if isinstance(feature, Band) and feature.monotone:  # the average may lie out of order
            free[: feature.ordinary_levels] = False
        thin = _thin(events, cells, len(names)) & free
        extreme = one_sided(merged, cells, len(names)) & free & ~thin
        # If no row is left, the feature tells the target, and has no average to go by.
        if (thin | extreme).any() and not (rows := (thin | extreme)[cells]).all():
            pulled[column] = rows
            for marked, spread in ((thin, THIN_SPREAD), (extreme, ONE_SIDED_SPREAD)):
                if marked.any():
                    yield _pull(design, column, x, marked, spread, merged.weight * ~rows)
    yield from _pairs(design, merged, pulled)


def _unseen(design: Design, problem: Problem, merged: Problem) -> Iterator[Unseen]:
    places = design.split(np.arange(design.size))
    for column, feature in enumerate(design.features):
        if feature.name not in (problem.credible or ()):
            continue
        seen = np.bincount(feature.groups(merged.x[:, column]), minlength=len(feature.levels)) > 0
        if seen[feature.free].all():
            continue
        columns, crossed = [places[column][:, None]], [False]
        for term, at in zip(design.interactions, places[len(design.features) :], strict=True):
            if column in term.columns:
                columns.append(term.grid(at) if column == term.columns[0] else term.grid(at).T)
                crossed += [bool(term.first.levels and term.second.levels)] * columns[-1].shape[1]
        seen, levels = seen[feature.free], seen.sum()
        yield Unseen(np.hstack(columns), ~seen, seen / levels, np.array(crossed))


def _shows_noise(merged: Problem, cells: np.ndarray) -> bool:
    """With one amount for each level, noise can't be told from a real difference."""
    levels = int(np.count_nonzero(np.bincount(cells)))
    return levels > 1 and (merged.family.fixed_dispersion or merged.copies.sum() > levels)


def _events(problem: Problem, row: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """For a scorecard, each merged row's cases, and those of the rarer class."""
    if not problem.family.has_points:
        return None
    # Among weights of 1, a smaller one is part of a case, as when its outcome is a chance.
    cases = problem.copies * (problem.case_weight if problem.case_weight.max() == 1 else 1)
    rarer = problem.y if cases @ problem.y < cases.sum() / 2 else 1 - problem.y
    return np.bincount(row, cases), np.bincount(row, cases * rarer)


def _thin(events: tuple[np.ndarray, np.ndarray] | None, cells: np.ndarray, size: int) -> np.ndarray:
    if events is None:
        return np.zeros(size, dtype=bool)
    cases, seen = (np.bincount(cells, values, size) for values in events)
    share = cases / cases.sum()
    few = np.maximum(seen, share * seen.sum()) < FEWEST_EVENTS
    return few & (share > 0) & (share < LEAST_SHARE)


def _pull(
    design: Design,
    column: int,
    x: np.ndarray,
    marked: np.ndarray,
    spread: float | None,
    weight: np.ndarray,
) -> Pull:
    """`weight` is each row's in the average. A level's interactions are held as it is."""
    feature = design.features[column]
    names, cells = level_groups(feature, x)
    example = np.empty(len(names))
    example[cells] = x
    contrasts = feature.basis(example[marked]) - _mean_basis(feature, x, weight)
    block = contrasts.T @ contrasts
    places = design.split(np.arange(design.size))
    blocks = [(places[column], block)]
    own = np.isin(feature.labels, names[marked])[feature.free]
    columns = [places[column][own]]
    for term, at in zip(design.interactions, places[len(design.features) :], strict=True):
        if column in term.columns:
            other = np.ones(len(at) // len(own), dtype=bool)
            order = 1 if column == term.columns[0] else -1
            blocks.append((at, np.kron(*[block, np.diag(other)][::order])))
            columns.append(at[np.kron(*[own, other][::order])])
    return Pull(feature.name, names[marked].tolist(), spread, cells, blocks, np.hstack(columns))


def _mean_basis(feature: Feature, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return feature.basis(x).T @ weight / weight.sum()


def _combination(design: Design, direction: Relation, rows: int) -> Pull:
    columns, weights = np.array(list(direction)), np.array(list(direction.values()))
    name = " with ".join(filter(None, dict.fromkeys(design.owners[columns])))
    blocks, cells = [(columns, np.outer(weights, weights))], np.zeros(rows, np.intp)
    return Pull(name, ["a combination"], ONE_SIDED_SPREAD, cells, blocks, columns[columns > 0])


def _pairs(design: Design, merged: Problem, pulled: dict[int, np.ndarray]) -> Iterator[Pull]:
    """A pair of levels with no finite estimate is pulled toward what its two levels imply."""
    places = design.split(np.arange(design.size))[len(design.features) :]
    for term, at in zip(design.interactions, places, strict=True):
        if not (term.first.levels and term.second.levels):
            continue
        first, second = merged.x[:, term.columns].T.astype(np.intp)
        cells = first * (width := len(term.second.levels)) + second
        marked = one_sided(merged, cells, len(term.first.levels) * width)
        for column in pulled.keys() & term.columns:
            marked[cells[pulled[column]]] = False
        if not marked.any() or marked[cells].all():
            continue
        i, j = np.divmod(np.flatnonzero(marked), width)
        left = term.first.basis(i) - _mean_basis(term.first, first, merged.weight)
        right = term.second.basis(j) - _mean_basis(term.second, second, merged.weight)
        contrasts = (left[:, :, None] * right[:, None, :]).reshape(len(i), -1)
        pairs = zip(i, j, strict=True)
        names = [f"{term.first.levels[a]} * {term.second.levels[b]}" for a, b in pairs]
        yield Pull(term.name, names, ONE_SIDED_SPREAD, cells, [(at, contrasts.T @ contrasts)], at)
