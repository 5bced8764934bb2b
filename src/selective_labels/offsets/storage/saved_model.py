"""A fitted model with all that it needs to predict."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from selective_labels.core.errors import InputError
from selective_labels.core.notes import Note, Notes
from selective_labels.core.settings import Column
from selective_labels.core.storable import StoredNotes, require
from selective_labels.core.text import spelled
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import read_imposed, read_offsets
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.preparation import read_features
from selective_labels.offsets.storage.files import SavedFile
from selective_labels.offsets.storage.migrations import Content, coded_notes, migrate
from selective_labels.offsets.tariffs.writing import tariff, why_no_tariff
from selective_labels.terms.doubts import Doubt, flags_of, refuse_any


def as_classes(values: Iterable[Any]) -> list[str | int]:
    """A file's values as a model's classes. 1, 1.0 and 1,0 are all the number 1."""
    labels = map(spelled, values)
    return [int(label[0]) if re.fullmatch(r"[01]([.,]0+)?", label) else label for label in labels]


class SavedModel(SavedFile):
    options: ModelOptions
    family_reason: str
    classes: list[Any] | None
    notes: StoredNotes
    model: Model
    columns: list[Column] | None = None  # of the X that it was fitted on, if fitted from Python
    header: list[str] = Field([])  # of the file that it came from, as spelled there
    event: Any = None  # as `OffsetClassifier` was given it

    def __setstate__(self, state: dict[Any, Any]) -> None:
        if not isinstance(notes := state["__dict__"]["notes"], Notes):
            state["__dict__"]["notes"] = Notes(Note(**note) for note in coded_notes(notes))
        super().__setstate__(state)

    @property
    def parts(self) -> list["SavedModel"]:
        return [self]

    @property
    def pricing_options(self) -> ModelOptions:
        """A cap on the exposure cleans the data to fit and check on. A quote is for its whole term.

        A model that was read from a tariff, as its `family_reason` says, obeys every cap in it.
        """
        is_tariff = "the tariff" in self.family_reason
        return self.options if is_tariff else self.options.without_exposure_cap()

    def columns_read(self, with_offset: bool, per_exposure: bool) -> tuple[list[str], list[str]]:
        """The columns that a prediction reads as names, and those that it reads as numbers."""
        options, features = self.options, self.model.features
        names = [feature.name for feature in features if feature.reads_names]
        numbers = [feature.name for feature in features if not feature.reads_names]
        if with_offset:
            names += map(str, options.fixed)
            numbers += map(str, options.offset)
            numbers += [str(options.exposure)] * (options.exposure is not None and not per_exposure)
        return names, numbers

    def inputs(
        self,
        table: Table,
        with_offset: bool,
        per_exposure: bool = False,
        doubts: list[Doubt] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features, and the total offset. `per_exposure` leaves only the exposure out of it."""
        offset = np.zeros(len(table))
        if with_offset and per_exposure:
            offset = sum(read_imposed(table, self.options), offset)
        elif with_offset:
            offset = read_offsets(table, self.pricing_options)[0].sum(axis=1)
        elif per_exposure:
            raise InputError(
                "`per_exposure=True` keeps the offsets and fixed factors, and `with_offset=False` "
                "drops them. Give one or the other."
            )
        return read_features(table, self.model, doubts), offset

    def flags(self, table: Table) -> pd.Series:
        """What is unfamiliar about each row, or else an empty text."""
        doubts: list[Doubt] = []
        read_features(table.aside(), self.model, doubts)
        return flags_of(doubts, table.frame.index)

    def predict(
        self, table: Table, with_offset: bool, per_exposure: bool = False, strict: bool = False
    ) -> np.ndarray:
        doubts: list[Doubt] = []
        x, offset = self.inputs(table, with_offset, per_exposure, doubts)
        if strict:
            refuse_any(doubts, table.frame.index)
        with np.errstate(over="ignore"):
            mean = self.model.family.mean(self.model.margin(x) + offset)
        if not (finite := np.isfinite(mean)).all():
            raise InputError(
                f"The prediction for row {table.frame.index[np.argmin(finite)]} overflows. "
                "Check that its offsets and features are on the same scale as in training."
            )
        return mean

    def summary(self) -> str:
        options, family = self.options, self.model.family
        stages = [f"the score {options.stage_one_score!r}"] * (options.stage_one_score is not None)
        stages += self.model.describe_stages(options)
        fixed = [f"the offset {name!r}" for name in options.offset]
        fixed += [f"fixed factors for {name!r}" for name in options.fixed]
        fixed += [f"the exposure {options.exposure!r}"] * (options.exposure is not None)
        event = f" It predicts the chance of {self.classes[1]!r}." if self.classes else ""
        return (
            f"Model: {', then '.join(stages)}, with {' and '.join(fixed) or 'no offset'}.{event}\n"
            f"Family: {family}, because {self.family_reason}. For another, name a "
            f"{'link' if family.name == 'binary' else 'family or a metric'}."
        )

    def why_no_tariff(self) -> str | None:
        return why_no_tariff(self.model)

    def tariff(self) -> pd.DataFrame:
        return tariff(self.model, self.pricing_options)

    @classmethod
    def _migrate(cls, content: Content) -> None:
        migrate(content)

    def _content(self) -> Content:
        if self.options.has_own_learner:
            raise InputError(
                "A model with a learner of your own can't be saved: a saved model is JSON, and "
                "holds no code. Use pickle or joblib, and load only pickles that you trust."
            )
        return super()._content()

    def _check(self) -> None:
        options, family = self.options, self.model.family
        asked = Family.named(
            options.named_family or family.name, options.power, options.binary_link
        )
        require(family == asked, f"its options ask for {asked}, not {family}")
