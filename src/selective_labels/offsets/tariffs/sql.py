"""A tariff as one SQL expression.

It is written in what SQLite and DuckDB have in common. sqlglot quotes its names and levels, and
translates it for any other database.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
from sqlglot import Dialects, ErrorLevel, UnsupportedError, exp, parse_one

from selective_labels.core.errors import InputError, require_choice
from selective_labels.core.text import BLANKS, MISSING, answer, folded, spelled
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.tariffs.scorecards import is_sloped, points_of
from selective_labels.offsets.tariffs.terms import GAP, POWERS, Reading, Side, TariffTerm, terms_of
from selective_labels.terms.caps import NO_CAP, clipped
from selective_labels.terms.levels import (
    LETTER_PAIRS,
    LOOSE_MISSING,
    MISSING_LEVEL,
    WORD_PAIRS,
    as_number,
)
from selective_labels.terms.precision import in_single, shortest_in_single

ZERO = "0e0"
PLAIN_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?"  # 007 and 1,5 are names
SPACES = "' \u00a0'"  # and the no-break space
# From the margin, and the exposure as a factor.
MEANS = {
    "identity": "({margin})",
    "log": "(EXP({margin}){exposure})",
    "logit": "(1e0 / (1e0 + EXP(-({margin}))){exposure})",
    "cloglog": "(1e0 - EXP(-EXP({margin}){exposure}))",
}
POINTS = "CAST(({margin}) AS BIGINT)"
FACTORS = ("exposure", "trials")  # roles

NATIVE = (None, "sqlite", "duckdb")  # the dialects that need no translation
# Tests of a column's type, in the dialects where they are known.
TYPES: dict[str | None, dict[str, str]] = {
    **{
        dialect: {
            "single": "TYPEOF({}) = 'FLOAT'",
            "decimal": "TYPEOF({}) LIKE 'DECIMAL%'",
            "text": "TYPEOF({}) IN ('text', 'VARCHAR')",
        }
        for dialect in NATIVE
    },
    "postgres": {
        "single": "CAST(PG_TYPEOF({}) AS TEXT) = 'real'",
        "decimal": "CAST(PG_TYPEOF({}) AS TEXT) = 'numeric'",
        "text": "CAST(PG_TYPEOF({}) AS TEXT) IN ('text', 'character varying', 'character')",
    },
}


@dataclass(frozen=True)
class SqlSide(Side):
    dialect: str | None


def to_sql(
    rows: pd.DataFrame,
    readings: Mapping[str, Reading],
    options: ModelOptions,
    dialect: str | None = None,
    in_points: bool = False,
) -> str:
    """It is NULL wherever `predict` would refuse the row, or the table."""
    if dialect is not None:
        require_choice("dialect", dialect, filter(None, (known.value for known in Dialects)))
    terms = [
        (term, [SqlSide(**vars(side), dialect=dialect) for side in term.sides])
        for term in terms_of(rows, readings)
    ]
    factors = [sides[0] for term, sides in terms if term.role in FACTORS]
    effects = [_term(term, sides, in_points) for term, sides in terms if term.role not in FACTORS]
    columns = dict.fromkeys(side.column for _, sides in terms for side in sides)
    if columns and dialect in NATIVE:
        absent = "\n    OR ".join(map(_is_absent, columns))
        effects.append(f"CASE WHEN {absent}\n    THEN NULL ELSE {ZERO} END")
    margin = "\n  " + "\n  + ".join(effects) + "\n"
    text = (POINTS if in_points else MEANS[rows["link"].iloc[0]]).format(
        margin=margin if dialect in NATIVE else f"CAST({margin} AS DOUBLE PRECISION)",
        exposure="".join(f" * {_exposure(side, options.drop_zero_exposure)}" for side in factors),
    )
    if dialect in NATIVE:
        return text
    try:
        return parse_one(text).sql(dialect, copy=False, unsupported_level=ErrorLevel.RAISE)
    except UnsupportedError as error:
        raise InputError(f"This model can't be written in {dialect}: {error}") from None


def _is_absent(column: str) -> str:
    """SQLite takes a quoted name that is no column for text, which keeps its letter case."""
    swapped = re.sub("[A-Za-z]", lambda letter: letter[0].swapcase(), column)
    echoes = [f"{_text(name)} = {_literal(name)}" for name in dict.fromkeys([column, swapped])]
    return " AND ".join([f"TYPEOF({_name(column)}) = 'text'", *echoes])


def _term(term: TariffTerm, sides: list[SqlSide], in_points: bool) -> str:
    grid = points_of(term) if in_points else term.grid(term.rows["coefficient"])
    if not sides:
        return _number(grid)
    first, *second = sides
    effects = [_inner(second[0], row) for row in grid] if second else list(map(_number, grid))
    total = "\n    ".join(_case(first, effects, term.role))
    if in_points and is_sloped(term.rows).any():
        # A half goes to the even number, as in `points`. Databases differ on ROUND.
        return f"FLOOR(({total}) / 2 + 25e-2)\n    + CEIL(({total}) / 2 - 25e-2)"
    return total


def _inner(side: SqlSide, effects: np.ndarray) -> str:
    """An interaction's second side gives the effect of each piece of its first."""
    if not effects.any():
        return ZERO
    return " ".join(_case(side, list(map(_number, effects)), "interaction"))


def _case(side: SqlSide, effects: Sequence[str], role: str) -> list[str]:
    """The lines of the sum of effect × amount over the side's pieces."""
    unmet = "NULL" if side.reading == "listed" or role in ("offset", "score") else ZERO
    if (place := side.unlisted) >= 0:
        unmet, effects = effects[place], [*effects[:place], *effects[place + 1 :]]
        side = replace(side, pieces=side.pieces[:place] + side.pieces[place + 1 :])
    gap = unmet
    if GAP in side.pieces:
        *effects, gap = effects
    if side.shape.kind != "level":
        ordinary = len(effects) - len(side.shape.codes)
        branches = [*_codes(side, effects[ordinary:]), *_numbers(side, effects[:ordinary], role)]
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


def _level_keys(side: SqlSide) -> tuple[str, str, list[list[str]]]:
    """The test for a gap, what to look up, and the values of that which stand for each level."""
    levels = [piece.level for piece in side.pieces if piece.kind == "level"]
    if side.shape.cap != NO_CAP:
        key, codes = _capped(side), list(map(_number, side.shape.codes))
        if codes:
            value = _value(side)
            key = f"CASE WHEN {value} IN ({', '.join(codes)}) THEN {value} ELSE {key} END"
        numbers = [_number(float(level)) for level in levels]
        return _is_gap(side.column), key, [[number] for number in numbers + codes]
    blanks = {*BLANKS, MISSING_LEVEL, *(LOOSE_MISSING if side.reading == "loose" else ())}
    key = _key(side.column, spaced=any(" " in level for level in levels))
    spellings = _spellings(levels, by_value=side.reading == "listed")
    if any(re.fullmatch(PLAIN_NUMBER, name) for own in spellings for name in own):
        key = _without_final_zeros(side, key)
    return _is_gap(side.column, blanks), key, list(map(_texts, spellings))


def _codes(side: SqlSide, effects: Sequence[str]) -> list[str]:
    return [
        f"WHEN {_capped(side) if code in side.shape.cap else _value(side)} = {_number(code)} "
        f"THEN {effect}"
        for code, effect in zip(side.shape.codes, effects, strict=True)
    ]


def _numbers(side: SqlSide, effects: Sequence[str], role: str) -> list[str]:
    kind, _, edges, _ = side.shape
    value = _capped(side)
    if role != "offset" and kind in ("number", "band") and all(0 < edge <= 1 for edge in edges):
        value = _with_yes_and_no(side)
    if kind == "number":
        return [f"ELSE {effects[0]} * {value}"]
    if kind == "log":
        # A score is checked before its cap, and a feature after.
        checked = _value(side) if role == "score" else value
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


def _with_yes_and_no(side: SqlSide) -> str:
    """A column of 1 and 0 may come as the text TRUE and FALSE, which neither database casts."""
    words = [word for pair in WORD_PAIRS[:2] + LETTER_PAIRS for word in sorted(pair)]
    no, yes = clipped(np.array([0, 1]), side.shape.cap)
    branches = (f"WHEN '{w}' THEN {_number(yes if answer(w) == '1' else no)}" for w in words)
    return f"CASE {_key(side.column)} {' '.join(branches)} ELSE {_capped(side)} END"


def _cubic(effects: Sequence[str], beyond: str) -> str:
    return " + ".join([effects[0], *(f"{effects[p]} * POWER({beyond}, {p})" for p in POWERS[1:])])


def _exposure(side: SqlSide, allows_zero: bool) -> str:
    usable = f"{_value(side)} >= 0" + ("" if allows_zero else f" AND {_capped(side)} > 0")
    return f"CASE WHEN {_is_gap(side.column)} THEN NULL WHEN {usable} THEN {_capped(side)} END"


def _capped(side: SqlSide) -> str:
    value = _value(side)
    ends = [(sign, end) for sign, end in zip("<>", side.shape.cap, strict=True) if end is not None]
    branches = "".join(f"WHEN {value} {sign} {_number(e)} THEN {_number(e)} " for sign, e in ends)
    return f"CASE {branches}ELSE {value} END" if ends else value


def _value(side: SqlSide) -> str:
    """A FLOAT is read as `as_written` reads it: widened, its 0.7 would miss an edge of 0.7."""
    kind, cap, edges, codes = side.shape
    double = f"CAST({_name(side.column)} AS DOUBLE PRECISION)"
    if side.dialect not in TYPES:
        return double
    single = printed = f"CAST({_text(side.column)} AS DOUBLE PRECISION)"
    levels = [as_number(level) for level in side.levels if kind == "level"]
    marks = [mark for mark in (*cap, *edges, *codes, *levels) if mark is not None]
    if side.dialect == "postgres":  # it prints every number in full, and casts no BOOLEAN to one
        double = printed
    elif kind in ("band", "level") and all(in_single(mark) == mark for mark in marks):
        return double
    if long := [mark for mark in marks if shortest_in_single(mark) not in marks]:
        rounded = shortest_in_single if double == printed else in_single
        branches = " ".join(f"WHEN {_number(rounded(m))} THEN {_number(m)}" for m in long)
        single = f"CASE {double} {branches} ELSE {single} END"
    if single == double:
        return double
    return f"CASE WHEN {_has_type(side, 'single')} THEN {single} ELSE {double} END"


def _has_type(side: SqlSide, kind: str) -> str:
    return TYPES[side.dialect][kind].format(_name(side.column))


def _is_gap(column: str, blanks: Iterable[str] = MISSING | {"none"}) -> str:
    """NaN is no NULL in DuckDB, and SQLite would take an empty text for 0."""
    return f"{_key(column)} IN ({', '.join(_texts(sorted(blanks)))})"


def _key(column: str, spaced: bool = False) -> str:
    """The column as text, as near to `folded` as SQL comes."""
    text = _text(column)
    if spaced:  # a no-break space, and runs of up to four
        text = f"REPLACE(REPLACE(REPLACE({text}, '\u00a0', ' '), '  ', ' '), '  ', ' ')"
    return f"COALESCE(LOWER(TRIM({text}, {SPACES})), '')"


def _without_final_zeros(side: SqlSide, key: str) -> str:
    """A DECIMAL prints 36 as 36.00, and 0.5 as 0.50 or .50. Such text is 36 too, but not 0.5."""
    text = f"TRIM({_text(side.column)}, {SPACES})"
    if side.dialect in TYPES:
        tests = [f"{_has_type(side, 'decimal')} AND {text} LIKE '%.%'"]
        if not any(re.fullmatch(r"[-\d]*\.0+", level) for level in side.levels):
            rest = f"RTRIM(LTRIM({text}, '-0123456789'), '0')"
            tests.append(f"{_has_type(side, 'text')} AND {text} LIKE '%.%0' AND {rest} = '.'")
    else:  # any number loses them, unless a level is spelled so
        own = _texts(level for level in side.levels if re.fullmatch(r".*\..*0", level))
        others = f" AND {key} NOT IN ({', '.join(own)})" if own else ""
        first = ", ".join(_texts("-.0123456789"))
        tests = [f"{text} LIKE '%.%0' AND SUBSTRING({text}, 1, 1) IN ({first}){others}"]
    short = f"COALESCE(NULLIF(RTRIM(RTRIM({text}, '0'), '.'), ''), '0')"
    return f"CASE WHEN {' OR '.join(tests)} THEN {short} ELSE {key} END"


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
    """How the databases print a level that is a plain number, if its column holds numbers."""
    number = as_number(level)
    if number is None:
        return []
    is_plain = re.fullmatch(PLAIN_NUMBER, level) and abs(number) < 2**53
    if not (by_value or is_plain or spelled(number) in (level, answer(level))):
        return []
    in_sqlite = re.sub(r"^(-?\d+)(?=e|$)", r"\1.0", f"{number:.15g}")
    prints = [spelled(number), repr(number), in_sqlite]
    if abs(number) >= 1e15:  # as PostgreSQL has it
        prints.append(np.format_float_scientific(number, trim="-"))
    if not number.is_integer():
        decimal = np.format_float_positional(number)
        prints += [decimal, re.sub(r"^(-?)0\.", r"\1.", decimal), repr(shortest_in_single(number))]
    return prints


def _texts(texts: Iterable[str]) -> list[str]:
    """SQLite lowers only A to Z, so the database itself lowers any other capital."""
    literals = []
    for text in texts:
        text = "".join(letter.lower() if letter.isascii() else letter for letter in text)
        literals.append(_literal(text) if text == text.lower() else f"LOWER({_literal(text)})")
    return list(dict.fromkeys(literals))


@lru_cache
def _literal(text: str) -> str:
    return exp.Literal.string(text).sql()


def _text(column: str) -> str:
    return f"CAST({_name(column)} AS VARCHAR)"


@lru_cache
def _name(column: str) -> str:
    return exp.to_identifier(column, quoted=True).sql()


def _number(value: float | np.ndarray) -> str:
    """With an exponent, or DuckDB would take it for a decimal of fixed width."""
    text = repr(float(value) + 0.0).removesuffix(".0")
    return text if "e" in text else f"{text}e0"
