"""The options that say which term each column becomes."""

import os
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations, pairwise
from math import isfinite
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainSerializer,
    SerializeAsAny,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from selective_labels.core.errors import InputError
from selective_labels.core.settings import Column, Columns, Settings, as_list, refuse_overlap
from selective_labels.core.text import folded, spelled
from selective_labels.terms.caps import NO_CAP, Cap
from selective_labels.terms.categories import Band, Category
from selective_labels.terms.features import Feature
from selective_labels.terms.levels import MISSING_LEVEL
from selective_labels.terms.lookup import read_factors
from selective_labels.terms.numbers import Log, Number, Rank, Spline

AUTO: Literal["auto"] = "auto"
Edge = Annotated[float, Field(allow_inf_nan=True)]
Codes = Annotated[list[float], BeforeValidator(as_list), AfterValidator(lambda c: sorted(set(c)))]


class TermOption(NamedTuple):
    term: type[Feature]
    role: str  # for a message: the column is ...
    help: str  # of its flag
    setting: str | None = None  # the term's field that takes what the option maps a column to
    form: str = "COLUMN"  # of the flag's value


TERMS = {
    "categorical": TermOption(Category, "a category", "Numbers that are categories."),
    "bands": TermOption(
        Band,
        "banded",
        "A band includes its lower edge. COLUMN=auto learns them.",
        "edges",
        "COLUMN=EDGE,...",
    ),
    "logs": TermOption(Log, "a logarithm", "Take its logarithm."),
    "splines": TermOption(
        Spline, "a spline", "A smooth curve, flat beyond the data.", "asked", "COLUMN[=KNOT,...]"
    ),
    "ranks": TermOption(
        Rank, "ranked", "Take these levels as 1, 2, 3 and so on.", "order", "COLUMN=LEVEL,..."
    ),
}


def _as_cap(given: Any) -> Any:
    if len(ends := as_list(given)) != 2:
        raise InputError(
            f"A cap has two ends, the lowest and the highest, not {given!r}. Either may be None."
        )
    is_open = [isinstance(end, float) and abs(end) == float("inf") for end in ends]
    return [None if open_ else end for end, open_ in zip(ends, is_open, strict=True)]


def _check_cap(cap: Cap) -> Cap:
    if cap[0] is not None and cap[1] is not None and cap[0] >= cap[1]:
        raise InputError(f"The lower end, {cap[0]:g}, must be below the upper, {cap[1]:g}.")
    return cap


def _check_rising(edges: list[float]) -> list[float]:
    if not all(map(isfinite, edges)):
        raise InputError("Give only the inner edges, as finite numbers. Both ends are open.")
    for low, high in pairwise(edges):
        if low >= high:
            raise InputError(f"The edges must rise, with no repeat, but {high:g} follows {low:g}.")
    return edges


def _check_some(edges: list[float]) -> list[float]:
    if not edges:
        raise InputError("Bands need at least one edge.")
    return edges


def _edges_or_auto(given: Any, as_edges: Any) -> Any:
    words = [folded(item) for item in as_list(given) if isinstance(item, str)]
    if AUTO in words and len(as_list(given)) > 1:
        raise InputError(f"Give either the edges or {AUTO!r}, not both.")
    return AUTO if AUTO in words else as_edges(given)


def _as_groups(given: Any) -> dict[str, list[str]]:
    if not isinstance(given, Mapping) or not given:
        raise InputError("Name each merged level and list its own, as in {'north': ['N1', 'N2']}.")
    names = _level_names(given)
    if "" in names:
        raise InputError("A merged level needs a name.")
    groups = dict(zip(names, (_level_names(as_list(own)) for own in given.values()), strict=True))
    _level_names(level for own in groups.values() for level in own)  # none is in two groups
    return groups


def _level_names(given: Iterable[Any]) -> list[str]:
    levels = [MISSING_LEVEL if level is None else spelled(level) for level in given]
    keys = [folded(level) for level in levels]
    if not levels:
        raise InputError("It lists no levels.")
    if len(set(keys)) < len(keys):
        twice = next(level for level in levels if keys.count(folded(level)) > 1)
        raise InputError(f"The level {twice!r} is listed twice.")
    return levels


def _as_factors(name: Column, rows: list[tuple[Any, Any]]) -> dict[str, float]:
    factors = {}
    for level, (_, given) in zip(_level_names(level for level, _ in rows), rows, strict=True):
        try:
            factors[level] = float(given)
        except (TypeError, ValueError):
            factors[level] = float("nan")
        if not 0 < factors[level] < float("inf"):
            raise InputError(
                f"The factor for level {level!r} of {name!r} is {spelled(given)}, but must be a "
                "positive number. It multiplies the prediction, so 1 means no change."
            )
    return factors


def _as_knots(given: Any) -> Any:
    return given if isinstance(given, Mapping) else {name: [] for name in as_list(given)}


def _as_pairs(given: Any) -> Any:
    pairs = [as_list(pair) for pair in as_list(given)]
    if any(len(pair) != 2 or folded(pair[0]) == folded(pair[1]) for pair in pairs):
        raise InputError("Each interaction is a pair of different columns, as in [['age', 'sex']].")
    return list({frozenset(map(folded, pair)): pair for pair in pairs}.values())


Edges = Annotated[list[Edge], BeforeValidator(as_list), AfterValidator(_check_rising)]
SomeEdges = Annotated[Edges, AfterValidator(_check_some)]
# A list of edges or "auto". As a union, each fault would be reported once for either type.
Bands = Annotated[
    Any,
    GetPydanticSchema(lambda _, schema_of: schema_of(SomeEdges)),
    WrapValidator(_edges_or_auto),
    PlainSerializer(lambda bands: bands),
]
Groups = Annotated[dict[str, list[str]], BeforeValidator(_as_groups)]
CheckedCap = Annotated[Cap, BeforeValidator(_as_cap), AfterValidator(_check_cap)]
Order = Annotated[list[str], BeforeValidator(lambda given: _level_names(as_list(given)))]


class TermOptions(Settings):
    categorical: Columns = Field([])
    caps: dict[Column, CheckedCap] = Field({})
    bands: dict[Column, Bands] = Field({})
    logs: Columns = Field([])
    splines: Annotated[dict[Column, Edges], BeforeValidator(_as_knots)] = Field({})
    ranks: dict[Column, Order] = Field({})
    interactions: Annotated[list[tuple[Column, Column]], BeforeValidator(_as_pairs)] = Field([])
    fixed: dict[Column, Any] = Field({})  # each level's factor
    merge: dict[Column, Groups] = Field({})
    min_level_share: float | None = Field(None, gt=0, le=0.5)
    codes: dict[Column, Codes] = Field({})

    keeps_paths: ClassVar[bool] = False  # in `fixed`, rather than reading them at once

    @field_validator("fixed")
    @classmethod
    def _as_tables(cls, given: dict[Column, Any], info: ValidationInfo) -> dict[Column, Any]:
        tables: dict[Column, Any] = {}
        for name, table in given.items():
            if hasattr(table, "items"):
                tables[name] = _as_factors(name, list(table.items()))
            elif not isinstance(table, str | os.PathLike) or info.context == "saved":
                raise InputError(f"{name!r} needs a factor for each level, or a file of them.")
            elif cls.keeps_paths:
                tables[name] = os.fspath(table)
            else:
                tables[name] = _as_factors(name, read_factors(os.fspath(table), name))
        return tables

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        roles = {term.role: getattr(self, option) for option, term in TERMS.items()}
        roles["given fixed factors"] = self.fixed
        for (role, names), (other_role, others) in combinations(roles.items(), 2):
            refuse_overlap(others, other_role, names, role)
        for role, names in list(roles.items())[1:]:  # merging makes a category
            refuse_overlap(self.merge, "merged", names, role)
        refuse_overlap(self.caps, "capped", self.ranks, "ranked")
        uncapped = [n for n in (*self.categorical, *self.merge) if self.cap_of(n) == NO_CAP]
        levelled = [*uncapped, *self.ranks, *self.fixed]
        refuse_overlap(self.codes, "given `codes`", levelled, "read as levels, not as amounts")
        for column, codes in self.codes.items():
            if ends := set(codes) & set(self.cap_of(column)):
                raise ValueError(
                    f"The code {spelled(min(ends))} of {column!r} is an end of its cap, so amounts "
                    "beyond it would be taken for the code. Move the cap."
                )
        return self

    @property
    def shaped_columns(self) -> list[Column]:
        """Those that these options need to be features."""
        crossed = [name for pair in self.interactions for name in pair]
        return [*self.given_kinds, *crossed, *self.codes]

    @property
    def given_kinds(self) -> list[Column]:
        """The features whose kind these options settle."""
        return [*self.merge, *(column for option in TERMS for column in getattr(self, option))]

    def drafts(self, name_of: Callable[[Column], str]) -> dict[str, Feature]:
        """Those features, before they have learned anything."""
        drafts: list[Feature] = [Category(name=name_of(column)) for column in self.merge]
        for option, (term, _, _, setting, _) in TERMS.items():
            for column in (given := getattr(self, option)):
                own = {setting: [] if given[column] == AUTO else given[column]} if setting else {}
                drafts.append(term.model_validate({"name": name_of(column), **own}))
        return {draft.name: draft for draft in drafts}

    @property
    def automatic_bands(self) -> list[Column]:
        return [column for column, edges in self.bands.items() if edges == AUTO]

    @property
    def fixed_files(self) -> list[str]:
        return [table for table in self.fixed.values() if isinstance(table, str)]

    def with_fixed_files_read(self, encoding: str, decimal: str | None) -> Self:
        tables = {
            name: _as_factors(name, read_factors(table, name, encoding, decimal))
            for name, table in self.fixed.items()
            if isinstance(table, str)
        }
        return self.model_copy(update={"fixed": self.fixed | tables})

    def cap_of(self, column: object) -> Cap:
        return next((cap for n, cap in self.caps.items() if folded(n) == folded(column)), NO_CAP)


def as_feature(given: Any) -> Any:
    terms: list[type[Feature]] = [Number, *(option.term for option in TERMS.values())]
    by_kind = {term.model_fields["kind"].default: term for term in terms}
    return given if isinstance(given, Feature) else by_kind[given["kind"]].model_validate(given)


SavedFeature = Annotated[SerializeAsAny[Feature], BeforeValidator(as_feature)]
