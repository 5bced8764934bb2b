"""A model that was fitted, or read from a tariff, with what its table can give."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from selective_labels.core.errors import InputError, prefixed
from selective_labels.core.text import answer, folded
from selective_labels.files.table import Table
from selective_labels.offsets.storage.saved_model import SavedModel
from selective_labels.offsets.storage.saved_premium import SavedPremium, read_saved
from selective_labels.offsets.tariffs import scorecards
from selective_labels.offsets.tariffs.building import model_of
from selective_labels.offsets.tariffs.reading import Tariff, open_tariff
from selective_labels.offsets.tariffs.scorecards import score
from selective_labels.offsets.tariffs.sql import to_sql
from selective_labels.offsets.tariffs.terms import Reading
from selective_labels.terms.numbers import Rank

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".parquet", ".feather")
# A stored model shows only in these words whether its failure was named.
FROM_CLASSES = "the target has two classes"  # the family's reason, where no event was asked for


@dataclass(frozen=True)
class ModelInUse:
    saved: SavedModel | SavedPremium
    source: Tariff | None = None  # if the model was read from one

    def tariff(self) -> pd.DataFrame:
        return self.saved.tariff() if self.source is None else self.source.table()

    def why_no_scorecard(self) -> str | None:
        saved = self.saved.parts[0]
        if (cause := scorecards.why_no_scorecard(saved.model)) or _knows_failure(saved):
            return cause
        return (
            "Points fall as the chance of failure rises, and nothing says which class is the "
            'failure. Fit the model again and name it, as in `event="bad"`, or with `failure` for '
            "a decision log."
        )

    def scorecard(self, **scale: float) -> pd.DataFrame:
        """A scorecard that was read keeps its own points, unless a scale is asked for."""
        if cause := self.why_no_scorecard():
            raise InputError(cause)
        if self.source is not None and not scale and (own := self.source.scorecard()) is not None:
            return own
        return scorecards.scorecard(self.tariff(), self.saved.parts[0].model, **scale)

    def points(self, table: Table, reasons: int = 0, with_offset: bool = True) -> pd.DataFrame:
        return score(self.scorecard(), self._readings(), table, reasons, with_offset)

    def sql(self) -> str:
        """It names each column as the model's own data did, stray spaces and all."""
        first, tariff = self.saved.parts[0], self.tariff()
        header = [*first.header, *map(str, first.columns or [])]
        spellings = {folded(name): name for name in header}

        def spelling(name: str) -> str:
            return name if name in header else spellings.get(folded(name), name)

        for side in tariff.columns.intersection(["feature", "other_feature"]):
            tariff[side] = tariff[side].map(spelling, na_action="ignore")
        readings = {spelling(name): reading for name, reading in self._readings().items()}
        return to_sql(tariff, readings, first.pricing_options)

    def _readings(self) -> dict[str, Reading]:
        """What the model knows of its columns, and its table does not say."""
        features = [feature for part in self.saved.parts for feature in part.model.features]
        readings: dict[str, Reading] = {f.name: f.reading for f in features}
        return readings | {f.name: "listed" for f in features if isinstance(f, Rank)}


def _knows_failure(saved: SavedModel) -> bool:
    """Whether the second class is the failure by more than its place in the alphabet."""
    if saved.event is not None or saved.classes is None or answer(saved.classes[1]) == "1":
        return True
    if saved.notes.coded("for_all_cases", "not_corrected"):
        return not saved.notes.coded("presumed_failure")
    return saved.family_reason != FROM_CLASSES


def open_model(
    path: str | Path, selected: bool = True, encoding: str = "utf-8", decimal: str | None = None
) -> ModelInUse:
    """A saved model, or a tariff's file."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() not in TABLE_SUFFIXES:
        return ModelInUse(read_saved(path))
    with prefixed(f"The tariff {str(path)!r} can't be used."):
        source = Tariff.read(open_tariff(path, encoding, decimal), selected)
        saved = model_of(source)
    return ModelInUse(saved, replace(source, notes=saved.notes))
