"""Names that a spreadsheet would change: it opens 01 as 1, and 1-2 as a date."""

import re

import pandas as pd

NAMES = ["feature", "level", "other_feature", "other_level"]

_WHOLE = r"0|-?[1-9]\d{0,10}"  # longer ones are shown, and saved, as 1.23E+11
_IN_NUMBERS = r"e|t|[ap]m?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"


def spare_of(column: str) -> str:
    return f"{column}_as_text"


def with_spares(table: pd.DataFrame) -> pd.DataFrame:
    """Beside each column with such names, a copy of them in brackets, which stays text."""
    table = table.copy()
    for column in table.columns.intersection(NAMES):
        if (fragile := table[column].map(_is_fragile).astype(bool)).any():
            spare = "[" + table[column].where(fragile) + "]"
            table.insert(table.columns.get_loc(column) + 1, spare_of(column), spare)
    return table


def _is_fragile(name: object) -> bool:
    if not isinstance(name, str) or re.fullmatch(_WHOLE, name):
        return False
    if re.fullmatch(r"-\S+ (to <\S+|and over)", name):  # a band's label, which is never read
        return False
    if name.startswith(tuple("=+-@'#")):
        return True
    words = re.findall(r"[^\W\d_]+", name.lower())
    return bool(re.search(r"\d", name)) and all(re.fullmatch(_IN_NUMBERS, word) for word in words)
