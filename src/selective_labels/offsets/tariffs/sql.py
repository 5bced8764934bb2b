"""A tariff as one SQL expression, in what SQLite and DuckDB have in common."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from selective_labels.core.text import BLANKS, MISSING, answer, folded, spelled
from selective_labels.offsets.options import ModelOptions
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
    "logit": "(1e0 / (1e0 + EXP(-({margin}))))",
    "cloglog": "(1e0 - EXP(-EXP({margin}){exposure}))",
}


def to_sql(tariff: pd.DataFrame, readings: Mapping[str, Reading], options: ModelOptions) -> str:
    """It is NULL wherever `predict` would refuse the row, or the table."""
    terms = terms_of(tariff, readings)
    effects = [_term(term) for term in terms if term.role != "exposure"]
    exposures = [term.sides[0] for term in terms if term.role == "exposure"]
    columns = dict.fromkeys(side.column for term in terms for side in term.sides)
    if columns:
        absent = "\n    OR ".join(map(_is_absent, columns))
        effects.append(f"CASE WHEN {absent}\n    THEN NULL ELSE {ZERO} END")
    return MEANS[tariff["link"].iloc[0]].format(
        margin="\n  " + "\n  + ".join(effects) + "\n",
        exposure="".join(f" * {_exposure(side, options.drop_zero_exposure)}" for side in exposures),
    )


def _is_absent(column: str) -> str:
    """SQLite takes a quoted name that is no column for text, which keeps its letter case."""
    swapped = re.sub("[A-Za-z]", lambda letter: letter[0].swapcase(), column)
    echoes = [f"{_text(name)} = {_literal(name)}" for name in dict.fromkeys([column, swapped])]
    return " AND ".join([f"TYPEOF({_name(column)}) = 'text'", *echoes])


def _term(term: TariffTerm) -> str:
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


def _level_keys(side: Side) -> tuple[str, str, list[list[str]]]:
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
        keeps_zeros = any(re.fullmatch(r"[-\d]*\.0+", level) for level in levels)
        key = _without_final_zeros(side.column, key, of_whole_text=not keeps_zeros)
    return _is_gap(side.column, blanks), key, list(map(_texts, spellings))


def _codes(side: Side, effects: Sequence[str]) -> list[str]:
    return [
        f"WHEN {_capped(side) if code in side.shape.cap else _value(side)} = {_number(code)} "
        f"THEN {effect}"
        for code, effect in zip(side.shape.codes, effects, strict=True)
    ]


def _numbers(side: Side, effects: Sequence[str], role: str) -> list[str]:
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


def _with_yes_and_no(side: Side) -> str:
    """A column of 1 and 0 may come as the text TRUE and FALSE, which neither database casts."""
    words = [word for pair in WORD_PAIRS[:2] + LETTER_PAIRS for word in sorted(pair)]
    no, yes = clipped(np.array([0, 1]), side.shape.cap)
    branches = (f"WHEN '{w}' THEN {_number(yes if answer(w) == '1' else no)}" for w in words)
    return f"CASE {_key(side.column)} {' '.join(branches)} ELSE {_capped(side)} END"


def _cubic(effects: Sequence[str], beyond: str) -> str:
    return " + ".join([effects[0], *(f"{effects[p]} * POWER({beyond}, {p})" for p in POWERS[1:])])


def _exposure(side: Side, allows_zero: bool) -> str:
    usable = f"{_value(side)} >= 0" + ("" if allows_zero else f" AND {_capped(side)} > 0")
    return f"CASE WHEN {_is_gap(side.column)} THEN NULL WHEN {usable} THEN {_capped(side)} END"


def _capped(side: Side) -> str:
    value = _value(side)
    ends = [(sign, end) for sign, end in zip("<>", side.shape.cap, strict=True) if end is not None]
    branches = "".join(f"WHEN {value} {sign} {_number(e)} THEN {_number(e)} " for sign, e in ends)
    return f"CASE {branches}ELSE {value} END" if ends else value


def _value(side: Side) -> str:
    """A FLOAT is read as `as_written` reads it: widened, its 0.7 would miss an edge of 0.7."""
    kind, cap, edges, codes = side.shape
    double = f"CAST({_name(side.column)} AS DOUBLE PRECISION)"
    levels = [as_number(level) for level in side.levels if kind == "level"]
    marks = [mark for mark in (*cap, *edges, *codes, *levels) if mark is not None]
    if kind in ("band", "level") and all(in_single(mark) == mark for mark in marks):
        return double
    single = f"CAST({_text(side.column)} AS DOUBLE PRECISION)"
    if long := [mark for mark in marks if shortest_in_single(mark) not in marks]:
        branches = " ".join(f"WHEN {_number(in_single(m))} THEN {_number(m)}" for m in long)
        single = f"CASE {double} {branches} ELSE {single} END"
    return f"CASE WHEN TYPEOF({_name(side.column)}) = 'FLOAT' THEN {single} ELSE {double} END"


def _is_gap(column: str, blanks: Iterable[str] = MISSING | {"none"}) -> str:
    """NaN is no NULL in DuckDB, and SQLite would take an empty text for 0."""
    return f"{_key(column)} IN ({', '.join(_texts(sorted(blanks)))})"


def _key(column: str, spaced: bool = False) -> str:
    """The column as text, as near to `folded` as SQL comes."""
    text = _text(column)
    if spaced:  # a no-break space, and runs of up to four
        text = f"REPLACE(REPLACE(REPLACE({text}, '\u00a0', ' '), '  ', ' '), '  ', ' ')"
    return f"COALESCE(LOWER(TRIM({text}, {SPACES})), '')"


def _without_final_zeros(column: str, key: str, of_whole_text: bool) -> str:
    """A DECIMAL prints 36 as 36.00, and 0.5 as 0.50 or .50. Such text is 36 too, but not 0.5."""
    kind, text = f"TYPEOF({_name(column)})", f"TRIM({_text(column)}, {SPACES})"
    tests = [f"{kind} LIKE 'DECIMAL%' AND {text} LIKE '%.%'"]
    if of_whole_text:
        rest = f"RTRIM(LTRIM({text}, '-0123456789'), '0')"
        tests.append(f"{kind} IN ('text', 'VARCHAR') AND {text} LIKE '%.%0' AND {rest} = '.'")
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


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _text(column: str) -> str:
    return f"CAST({_name(column)} AS VARCHAR)"


def _name(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def _number(value: float | np.ndarray) -> str:
    """With an exponent, or DuckDB would take it for a decimal of fixed width."""
    text = repr(float(value) + 0.0).removesuffix(".0")
    return text if "e" in text else f"{text}e0"
