"""A tariff as one SQL expression, in what SQLite and DuckDB have in common."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.tariffs.terms import GAP, POWERS, Reading, Side, Term, terms_of
from selective_labels.tables.text import BLANKS, MISSING, answer, folded, spelled
from selective_labels.terms.caps import NO_CAP
from selective_labels.terms.levels import (
    LETTER_PAIRS,
    LOOSE_MISSING,
    MISSING_LEVEL,
    WORD_PAIRS,
    as_number,
)

ZERO = "0e0"
# From the margin, and the exposure as a factor.
MEANS = {
    "identity": "({margin})",
    "log": "(EXP({margin}){exposure})",
    "logit": "(1e0 / (1e0 + EXP(-({margin}))))",
    "cloglog": "(1e0 - EXP(-EXP({margin}){exposure}))",
}


def to_sql(tariff: pd.DataFrame, readings: Mapping[str, Reading], options: ModelOptions) -> str:
    """It is NULL wherever `predict` would refuse the row."""
    terms = terms_of(tariff, readings)
    effects = [_term(term) for term in terms if term.role != "exposure"]
    exposures = [term.sides[0] for term in terms if term.role == "exposure"]
    return MEANS[tariff["link"].iloc[0]].format(
        margin="\n  " + "\n  + ".join(effects) + "\n",
        exposure="".join(f" * {_exposure(side, options.drop_zero_exposure)}" for side in exposures),
    )


def _term(term: Term) -> str:
    grid = term.grid(term.rows["coefficient"])
    if not term.sides:
        return _number(grid)
    first, *second = term.sides
    effects = [_inner(second[0], row) for row in grid] if second else list(map(_number, grid))
    return "\n    ".join(_case(first, effects, term.role))


def _inner(side: Side, effects: np.ndarray) -> str:
    """An interaction's second side gives the effect of each piece of its first."""
    if not effects.any():
        return ZERO
    return " ".join(_case(side, list(map(_number, effects)), "interaction"))


def _case(side: Side, effects: Sequence[str], role: str) -> list[str]:
    """The lines of the sum of effect × amount over the side's pieces."""
    unmet = "NULL" if side.reading == "listed" or role in ("offset", "score") else ZERO
    gap = unmet
    if GAP in side.pieces:
        *effects, gap = effects
    if side.shape.kind != "level":
        branches = _numbers(side, effects, role)
        return [
            f"CASE WHEN {_is_gap(side.column)} THEN {gap}",
            *branches[:-1],
            f"{branches[-1]} END",
        ]
    is_gap, key, keys = _level_keys(side)
    pairs = zip(keys, effects, strict=True)
    branches = [" ".join(f"WHEN {each} THEN {effect}" for each in own) for own, effect in pairs]
    look_up = [f"CASE {key}", *branches, f"ELSE {unmet} END"] if branches else [unmet]
    if gap == unmet and side.shape.cap == NO_CAP:
        return look_up
    return [f"CASE WHEN {is_gap} THEN {gap} ELSE", *look_up[:-1], f"{look_up[-1]} END"]


def _level_keys(side: Side) -> tuple[str, str, list[list[str]]]:
    """The test for a gap, what to look up, and the values of that which stand for each level."""
    levels = [piece.level for piece in side.pieces if piece != GAP]
    if side.shape.cap != NO_CAP:
        return _is_gap(side.column), _capped(side), [[_number(float(level))] for level in levels]
    blanks = {*BLANKS, MISSING_LEVEL, *(LOOSE_MISSING if side.reading == "loose" else ())}
    key = _key(side.column, spaced=any(" " in level for level in levels))
    spellings = _spellings(levels, by_value=side.reading == "listed")
    return _is_gap(side.column, blanks), key, list(map(_texts, spellings))


def _numbers(side: Side, effects: Sequence[str], role: str) -> list[str]:
    kind, _, edges = side.shape
    value = _capped(side)
    if kind == "number":
        return [f"ELSE {effects[0]} * {value}"]
    if kind == "log":
        # A score is checked before its cap, and a feature after.
        checked = _value(side.column) if role == "score" else value
        return [f"WHEN {checked} > 0 THEN {effects[0]} * LN({value})"]
    if kind == "spline":
        each = len(POWERS)
        effects = [
            _cubic(effects[each * i : each * (i + 1)], f"({value} - {_number(start)})")
            for i, (start, _) in enumerate(pairwise(edges))
        ]
        edges = edges[1:-1]
    under = zip(edges, effects, strict=False)
    return [
        *(f"WHEN {value} < {_number(e)} THEN {effect}" for e, effect in under),
        f"ELSE {effects[-1]}",
    ]


def _cubic(effects: Sequence[str], beyond: str) -> str:
    return " + ".join([effects[0], *(f"{effects[p]} * POWER({beyond}, {p})" for p in POWERS[1:])])


def _exposure(side: Side, allows_zero: bool) -> str:
    usable = f"{_value(side.column)} >= 0" + f" AND {_capped(side)} > 0" * (not allows_zero)
    return f"CASE WHEN {_is_gap(side.column)} THEN NULL WHEN {usable} THEN {_capped(side)} END"


def _capped(side: Side) -> str:
    value = _value(side.column)
    ends = [(sign, end) for sign, end in zip("<>", side.shape.cap, strict=True) if end is not None]
    branches = "".join(f"WHEN {value} {sign} {_number(e)} THEN {_number(e)} " for sign, e in ends)
    return f"CASE {branches}ELSE {value} END" if ends else value


def _value(column: str) -> str:
    return f"CAST({_name(column)} AS DOUBLE PRECISION)"


def _is_gap(column: str, blanks: Iterable[str] = MISSING | {"none"}) -> str:
    """NaN is no NULL in DuckDB, and SQLite would take an empty text for 0."""
    return f"{_key(column)} IN ({', '.join(_texts(sorted(blanks)))})"


def _key(column: str, spaced: bool = False) -> str:
    """The column as text, as near to `folded` as SQL comes."""
    text = f"CAST({_name(column)} AS VARCHAR)"
    if spaced:  # a no-break space, and runs of up to four
        text = f"REPLACE(REPLACE(REPLACE({text}, '\u00a0', ' '), '  ', ' '), '  ', ' ')"
    return f"COALESCE(LOWER(TRIM({text})), '')"


def _spellings(levels: Sequence[str], by_value: bool) -> list[list[str]]:
    """For each level, the texts that stand for it. `by_value`, 0.5 also stands for 0.50."""
    known = set(map(folded, levels))
    answers = [word for pair in WORD_PAIRS + LETTER_PAIRS for word in sorted(pair)]
    if known not in WORD_PAIRS + LETTER_PAIRS:
        answers = []
    elif known not in WORD_PAIRS[:2]:  # as `exact_key` has it: letters may be initials
        answers = answers[: 2 * len(WORD_PAIRS)]
    found = []
    for level in levels:
        others = _as_printed(level, by_value)
        for word in (word for word in answers if answer(word) == answer(level)):
            others += [word, *_as_printed(word)]
        own = [level, folded(level), level.lower(), level.upper(), level.title()]
        own = [name for name in own if folded(name) == folded(level)]
        own += [unicodedata.normalize("NFD", name) for name in own]
        found.append(own + [name for name in others if name not in known])
    return found


def _as_printed(level: str, by_value: bool = False) -> list[str]:
    """How the databases print a level that is a plain number, if its column holds floats."""
    number = as_number(level)
    if number is None or not (by_value or spelled(number) in (level, answer(level))):
        return []
    digits, _, power = f"{number:.15g}".partition("e")
    in_sqlite = digits + ".0" * ("." not in digits) + f"e{power}" * bool(power)
    return [spelled(number), repr(number), in_sqlite]


def _texts(texts: Iterable[str]) -> list[str]:
    """SQLite lowers only A to Z, so the database itself lowers any other capital."""
    literals = []
    for text in texts:
        text = "".join(letter.lower() if letter.isascii() else letter for letter in text)
        literal = "'" + text.replace("'", "''") + "'"
        literals.append(literal if text == text.lower() else f"LOWER({literal})")
    return list(dict.fromkeys(literals))


def _name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _number(value: float | np.ndarray) -> str:
    """With an exponent, or DuckDB would take it for a decimal of fixed width."""
    text = repr(float(value) + 0.0).removesuffix(".0")
    return text if "e" in text else f"{text}e0"
