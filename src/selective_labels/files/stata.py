"""Stata's files, with value labels in place of their codes."""

from collections import Counter
from pathlib import Path

import pandas as pd


def read_stata(path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table, and a note for each column in which codes share a label, as pandas forbids."""
    with pd.read_stata(path, iterator=True, convert_categoricals=False) as reader:
        frame, label_sets = reader.read(), reader.value_labels()
        # pandas has no public way to tell which set a column uses.
        set_names = reader._lbllist  # noqa: SLF001
    notes = {}
    for name, set_name in zip(list(frame), set_names, strict=True):
        if set_name not in label_sets:
            continue
        coded = pd.Categorical(frame[name], ordered=True)
        labels = {code: label_sets[set_name].get(code, code) for code in coded.categories}
        uses = Counter(labels.values())
        for code, label in labels.items():
            if uses[label] > 1:
                labels[code] = f"{label} ({code:.15g})"
                notes[name] = (
                    f"In {name!r}, codes that share a label were kept apart, as in "
                    f"{labels[code]!r}."
                )
        frame[name] = coded.rename_categories(list(labels.values()))
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), notes
