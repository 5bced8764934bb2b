"""A frequency model and a severity model, saved as one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from selective_labels.core.errors import InputError
from selective_labels.core.settings import Column
from selective_labels.files.table import Table
from selective_labels.offsets.storage.files import read_file
from selective_labels.offsets.storage.saved_model import Saved, SavedModel
from selective_labels.offsets.tariffs.writing import joint_tariff
from selective_labels.terms.doubts import Doubt, refuse_any

PARTS = ("frequency", "severity")


class SavedPremium(Saved):
    claims: Column
    frequency: SavedModel
    severity: SavedModel

    @property
    def parts(self) -> list[SavedModel]:
        return [self.frequency, self.severity]

    def columns_read(self, with_offset: bool, per_exposure: bool) -> tuple[list[str], list[str]]:
        often, dear = (part.columns_read(with_offset, per_exposure) for part in self.parts)
        names = list(dict.fromkeys(often[0] + dear[0]))
        return names, [name for name in dict.fromkeys(often[1] + dear[1]) if name not in names]

    def predict(
        self, table: Table, with_offset: bool, per_exposure: bool = False, strict: bool = False
    ) -> np.ndarray:
        if strict:
            refuse_any(self.doubts(table), table.frame.index)
        premium = np.ones(len(table))
        for name, part in zip(PARTS, self.parts, strict=True):
            with speaking_for(name.capitalize(), table) as rows:
                premium *= part.predict(rows, with_offset, per_exposure)
        return premium

    def summary(self) -> str:
        often, dear = (
            part.summary().splitlines()[0].removeprefix("Model: ") for part in self.parts
        )
        return (
            f"Model: the frequency of {self.claims!r}, times the severity of a claim.\n"
            f"Frequency, {self.frequency.model.family}: {often}\n"
            f"Severity, {self.severity.model.family}: {dear}"
        )

    def tariff(self) -> pd.DataFrame:
        parts = zip(PARTS, self.parts, strict=True)
        return joint_tariff({name: (part.model, part.pricing_options) for name, part in parts})

    def doubts(self, table: Table) -> list[Doubt]:
        """Each row's problem once, though both parts may have it."""
        often, dear = (part.doubts(table) for part in self.parts)
        known = {(doubt.column, doubt.problem): doubt.rows for doubt in often}
        for doubt in dear:
            rows = doubt.rows & ~known.get((doubt.column, doubt.problem), np.False_)
            if rows.any():
                often.append(doubt._replace(rows=rows, found=f"Severity: {doubt.found}"))
        return often


def read_saved(path: str | Path) -> SavedModel | SavedPremium:
    """Whichever kind of model the file holds."""
    return read_file(
        path,
        lambda content: (SavedPremium if "frequency" in content else SavedModel).rebuilt(content),
    )


@contextmanager
def speaking_for(part: str, table: Table) -> Iterator[Table]:
    """The same rows, but each error or new note about them names the part that it comes from."""
    rows = table.aside()
    try:
        yield rows
    except InputError as error:
        raise InputError(f"{part}: {error}") from None
    new = [note for note in rows.notes if not any(note in old for old in table.notes)]
    table.notes += [note.led_by(f"{part}:") for note in new]
