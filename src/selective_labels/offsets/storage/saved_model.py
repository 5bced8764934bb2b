"""A fitted model with all that it needs to predict. It is saved as JSON, with no code or pickle."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selective_labels.errors import InputError
from selective_labels.folders import write_text
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import read_imposed, read_offsets
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.preparation import read_features
from selective_labels.offsets.storage.integrity import check_model
from selective_labels.offsets.storage.migrations import FORMAT_VERSION, Content, migrate
from selective_labels.offsets.storage.storable import Damage, Storable, require
from selective_labels.offsets.terms.doubts import Doubt, flags_of, refuse_any
from selective_labels.tables.table import Table


class SavedModel(Storable):
    format_version: int = FORMAT_VERSION
    options: ModelOptions
    family_reason: str
    classes: list[Any] | None
    notes: list[str]
    model: Model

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
            offset = read_offsets(table, self.options)[0].sum(axis=1)
        elif per_exposure:
            raise InputError(
                "`per_exposure=True` keeps the offsets and fixed factors, and `with_offset=False` "
                "drops them. Give one or the other."
            )
        return read_features(table, self.model, doubts), offset

    def flags(self, table: Table) -> pd.Series:
        """What is unfamiliar about each row, or else an empty text."""
        doubts: list[Doubt] = []
        read_features(replace(table, notes=[]), self.model, doubts)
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

    def write(self, path: str | Path) -> None:
        content = self._content()
        content["checksum"] = _checksum(content)
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
        write_text(text + "\n", _file(path))

    @classmethod
    def read(cls, path: str | Path) -> "SavedModel":
        if not (file := _file(path)).is_file():
            raise InputError(f"There is no saved model at {str(file)!r}.")
        text = file.read_bytes()
        try:
            content = json.loads(text)
            version = content["format_version"]
            require(type(version) is int and version >= 1, "it has no valid format version")
            if version <= FORMAT_VERSION:
                return cls._whole(content)
        except (ImportError, MemoryError):
            raise
        except Exception as error:  # each library has errors of its own for what it can't read
            cause = f": {error}" if isinstance(error, Damage) else ""
            raise InputError(
                f"{str(file)!r} is damaged, or is not a saved model{cause}. Restore it from a "
                "copy, or fit the model again."
            ) from error
        raise InputError(
            f"{str(file)!r} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade selective-labels."
        )

    @classmethod
    def _whole(cls, content: Content) -> "SavedModel":
        if content["format_version"] > 1:
            stated = content.pop("checksum", None)
            require(stated == _checksum(content), "it has changed since it was saved")
        migrate(content)
        saved = cls.model_validate(content, context="saved")
        # Validation fills in defaults and converts types, either of which would hide damage.
        require(saved._content() == content, "a key is missing, or a value is of the wrong kind")
        check_model(saved.model, saved.options, saved.classes)
        return saved

    def _content(self) -> Content:
        if self.options.has_own_learner:
            raise InputError(
                "A model with a learner of your own can't be saved: a saved model is JSON, and "
                "holds no code. Use pickle or joblib, and load only pickles that you trust."
            )
        return json.loads(self.model_dump_json())


def _checksum(content: Content) -> str:
    """Of the values alone, so that indenting the file, or writing 1.0 as 1, does no harm."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _file(path: str | Path) -> Path:
    return Path(path) if Path(path).suffix == ".json" else Path(path, "model.json")
