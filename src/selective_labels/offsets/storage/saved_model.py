"""A fitted model as it is saved: one model, or a premium's frequency and severity."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from selective_labels.core.errors import InputError, require_choice
from selective_labels.core.settings import Column, as_list
from selective_labels.core.storable import Storable, StoredNotes, require
from selective_labels.core.text import answer, folded, spelled
from selective_labels.files.table import Table
from selective_labels.offsets.families import Family
from selective_labels.offsets.model import Model
from selective_labels.offsets.observations import read_imposed, read_offsets
from selective_labels.offsets.options import ModelOptions
from selective_labels.offsets.preparation import read_features
from selective_labels.offsets.profiles import Profile
from selective_labels.offsets.storage.files import (
    FORMAT_VERSION,
    Content,
    migrate,
    read_file,
    write_file,
)
from selective_labels.offsets.tariffs.reading import RECORDED, Tariff
from selective_labels.offsets.tariffs.scorecards import figures_of, score, scorecard
from selective_labels.offsets.tariffs.terms import Reading, amounts, terms_of
from selective_labels.offsets.tariffs.writing import (
    UNNAMED_EVENT,
    joint_tariff,
    tariff,
    why_no_tariff,
)
from selective_labels.terms.categories import Category
from selective_labels.terms.doubts import Doubt, flags_of, refuse_any
from selective_labels.terms.features import Feature
from selective_labels.terms.numbers import Rank

PARTS = ("frequency", "severity")


def as_classes(values: Iterable[Any]) -> list[str | int]:
    """A file's values as a model's classes. 1, 1.0 and 1,0 are all the number 1."""
    labels = map(spelled, values)
    return [int(label[0]) if re.fullmatch(r"[01]([.,]0+)?", label) else label for label in labels]


class Saved(Storable):
    """One model, or the two whose product is a premium."""

    format_version: int = FORMAT_VERSION
    notes: StoredNotes
    source: Tariff | None = Field(None, exclude=True)  # what it was read from. A file keeps none

    @property
    @abstractmethod
    def parts(self) -> list["SavedModel"]: ...

    @abstractmethod
    def doubts(self, table: Table) -> list[Doubt]: ...

    @abstractmethod
    def tariff(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def profile(self) -> Profile | None:
        """None in a tariff, or in a model that was saved without one."""

    @property
    def counts_repeats(self) -> bool:
        """Whether it was trained with weights that are numbers of like cases."""
        first = self.parts[0]
        return bool(first.options.frequency_weights or (first.profile and first.profile.repeats))

    @classmethod
    def rebuilt(cls, content: Content) -> Self:
        """From the plain data of a file or a pickle, in any format."""
        migrate(content)
        saved = cls.model_validate(content, context="saved")
        for options, family in ((part.options, part.model.family) for part in saved.parts):
            name = options.named_family or family.name
            asked = Family.named(name, options.power, options.binary_link)
            require(family == asked, f"its options ask for {asked}, not {family}")
        return saved

    def write(self, path: str | Path) -> None:
        if any(part.options.has_own_learner for part in self.parts):
            raise InputError(
                "A model with a learner of your own can't be saved: a saved model is JSON, and "
                "holds no code. Use pickle or joblib, and load only pickles that you trust."
            )
        write_file(json.loads(self.model_dump_json()), path)

    def flags(self, table: Table) -> pd.Series:
        """What is unfamiliar about each row, or else an empty text."""
        return flags_of(self.doubts(table), table.frame.index)

    def placed(self, table: Table) -> tuple[list[Feature], np.ndarray, np.ndarray, list[Doubt]]:
        """Each feature once, their `x`, the margins for one unit of exposure, and any doubts."""
        features: dict[str, Feature] = {}
        columns, margin, doubts = list[np.ndarray](), np.zeros(len(table)), list[Doubt]()
        for part in self.parts:
            x, offset = part.inputs(table, True, per_exposure=True, doubts=(own := list[Doubt]()))
            margin += part.model.margin(x) + offset
            doubts += [doubt for doubt in own if doubt.column not in features]
            columns += [
                x[:, i] for i, f in enumerate(part.model.features) if f.name not in features
            ]
            features |= {f.name: f for f in part.model.features if f.name not in features}
        return (
            list(features.values()),
            np.reshape(columns, (len(columns), len(table))).T,
            margin,
            doubts,
        )

    def why_no_tariff(self) -> str | None:
        return next(filter(None, (why_no_tariff(part.model) for part in self.parts)), None)

    def why_no_scorecard(self) -> str | None:
        if not (family := self.parts[0].model.family).has_points:
            has = family.name if family.link == "logit" else f"the {family.link} link"
            return (
                "This model has no scorecard: points measure log-odds, so they need a binary "
                f"target and the logit link, not {has}."
            )
        if (cause := self.why_no_tariff()) or self.parts[0].failure_is_named:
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
        first, source = self.parts[0], self.source
        own = source.scorecard() if source and not scale else None
        card = scorecard(self.tariff(), **scale) if own is None else own
        if source:
            card, event = card.join(source.filled(RECORDED)), source.event or 1
        else:  # a tariff that was saved has nothing to tell of its training
            card = card if first.from_tariff else card.join(figures_of(card, first.model))
            event = (first.classes or [0, 1])[1]
        return card.assign(event=as_classes([event])[0])

    def points(self, table: Table, reasons: int = 0, with_offset: bool = True) -> pd.DataFrame:
        return score(self.scorecard(), self._readings(), table, reasons, with_offset)

    def sql(self, dialect: str | None = None, output: str = "prediction") -> str:
        """It names each column as the model's own data did, stray spaces and all."""
        from selective_labels.offsets.tariffs.sql import to_sql  # loads sqlglot

        require_choice("output", output, ["prediction", "points"])
        first, rows = self.parts[0], self.scorecard() if output == "points" else self.tariff()
        header = [*first.header, *map(str, first.columns or [])]
        spellings = {folded(name): name for name in header}

        def spelling(name: str) -> str:
            return name if name in header else spellings.get(folded(name), name)

        for side in rows.columns.intersection(["feature", "other_feature"]):
            rows[side] = rows[side].map(spelling, na_action="ignore")
        readings = {spelling(name): reading for name, reading in self._readings().items()}
        return to_sql(rows, readings, first.pricing_options, dialect, output == "points")

    def _readings(self) -> dict[str, Reading]:
        """What the model knows of its columns, and its table does not say."""
        features = [feature for part in self.parts for feature in part.model.features]
        readings: dict[str, Reading] = {f.name: f.reading for f in features}
        return readings | {f.name: "listed" for f in features if isinstance(f, Rank)}


class SavedModel(Saved):
    options: ModelOptions
    family_reason: str
    classes: list[Any] | None
    model: Model
    columns: list[Column] | None = None  # of the X that it was fitted on, if fitted from Python
    header: list[str] = Field([])  # of the file that it came from, as spelled there
    event: Any = None  # as `OffsetClassifier` was given it
    failure_is_named: bool = False  # if not, the second class is only the later in the alphabet
    from_tariff: bool = False

    @model_validator(mode="before")
    @classmethod
    def _name_failure(cls, given: Content) -> Content:
        """An event names it, and so does a second class that is true, 1 or yes."""
        if given.get("from_tariff") and "failure_is_named" in given:  # its classes are 0 and 1
            return given
        classes = given.get("classes")
        is_named = given.get("event") is not None or (classes and answer(classes[1]) == "1")
        return given | {"failure_is_named": True} if is_named else given

    @property
    def parts(self) -> list["SavedModel"]:
        return [self]

    @property
    def profile(self) -> Profile | None:
        return self.model.profile

    def among(self, applicants: Table, weight: np.ndarray) -> Self:
        """With the shares of these rows, which need no outcome. Failure rates stay as they are."""
        assert self.profile is not None
        features, x, margin, doubts = self.placed(table := applicants.aside())
        profile = Profile.of(features, x, margin, weight, doubts, self.counts_repeats)
        if self.profile.card:
            profile = profile.model_copy(update={"card": self.profile.card})
            profile = profile.with_card(features, x, weight, None)
            profile = profile.with_shares(dict(self._own_shares(table, weight)))
        return self.model_copy(update={"model": self.model.model_copy(update={"profile": profile})})

    def _own_shares(self, table: Table, weight: np.ndarray) -> Iterator[tuple[str, Any]]:
        """Of the rows that `x` can't tell apart: merged levels, and fixed factors."""
        joined = {f.name for f in self.model.features if isinstance(f, Category) and f.joined}
        if not (joined or self.options.fixed):
            return
        for term in terms_of(self.tariff(), self._readings()):
            if term.role == "fixed" or (term.role == "fitted" and term.name in joined):
                met = weight @ amounts(side := term.sides[0], table)
                yield term.name, dict(zip(side.levels, (met / met.sum()).tolist(), strict=True))

    @property
    def pricing_options(self) -> ModelOptions:
        """A cap on the exposure cleans the data to fit and check on. A quote is for its whole term.

        A model that was read from a tariff obeys every cap in it.
        """
        return self.options if self.from_tariff else self.options.without_exposure_cap()

    def columns_read(self, with_offset: bool, per_exposure: bool) -> tuple[list[str], list[str]]:
        """The columns that a prediction reads as names, and those that it reads as numbers."""
        options, features = self.options, self.model.features
        names = [feature.name for feature in features if feature.reads_names]
        numbers = [feature.name for feature in features if not feature.reads_names]
        if with_offset:
            names += map(str, options.fixed)
            numbers += map(str, options.offset)
            numbers += [] if per_exposure else map(str, as_list(options.exposure))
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

    def doubts(self, table: Table) -> list[Doubt]:
        doubts: list[Doubt] = []
        read_features(table.aside(), self.model, doubts)
        return doubts

    def predict(
        self, table: Table, with_offset: bool, per_exposure: bool = False, strict: bool = False
    ) -> np.ndarray:
        doubts: list[Doubt] = []
        x, offset = self.inputs(table, with_offset, per_exposure, doubts)
        if strict:
            refuse_any(doubts, table.frame.index)
        mean = self.model.family.mean(self.model.margin(x) + offset)
        if self.options.counts_trials and with_offset and not per_exposure:
            mean = mean * table.aside().numbers(self.options.exposure)
        if not (finite := np.isfinite(mean)).all():
            raise InputError(
                f"The prediction for row {table.frame.index[np.argmin(finite)]} overflows. "
                "Check that its offsets and features are on the same scale as in training."
            )
        return mean

    def summary(self) -> str:
        options, family = self.options, self.model.family
        stages = [f"the score {name!r}" for name in as_list(options.stage_one_score)]
        stages += self.model.describe_stages(options)
        fixed = [f"the offset {name!r}" for name in options.offset]
        fixed += [f"fixed factors for {name!r}" for name in options.fixed]
        fixed += [f"the exposure {name!r}" for name in as_list(options.exposure)]
        event = f" It predicts the chance of {self.classes[1]!r}." if self.classes else ""
        return (
            f"Model: {', then '.join(stages)}, with {' and '.join(fixed) or 'no offset'}.{event}\n"
            f"Family: {family}, because {self.family_reason}. For another, name a "
            f"{'link' if family.name == 'binary' else 'family or a metric'}."
        )

    def tariff(self) -> pd.DataFrame:
        rows = self.source.table() if self.source else tariff(self.model, self.pricing_options)
        if self.classes and not self.failure_is_named:  # or, once loaded, it would give points
            event = self.source.event if self.source else self.classes[1]
            rows.insert(len(rows.columns) - 1, UNNAMED_EVENT, event)
        return rows


class SavedPremium(Saved):
    claims: Column
    frequency: SavedModel
    severity: SavedModel
    policies: Profile | None = None  # the severity's own is of the claims
    claim_cap: float | None = None  # on each claim that the severity was fitted to
    loading: float = 1  # on every price, for what that cap took off

    @property
    def profile(self) -> Profile | None:
        return self.policies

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
        premium = np.full(len(table), float(self.loading))
        for name, part in zip(PARTS, self.parts, strict=True):
            with speaking_for(name.capitalize(), table) as rows:
                premium *= part.predict(rows, with_offset, per_exposure)
        return premium

    def summary(self) -> str:
        often, dear = (
            part.summary().splitlines()[0].removeprefix("Model: ") for part in self.parts
        )
        loaded = "" if self.claim_cap is None else f", times a loading of {self.loading:.4f}"
        return (
            f"Model: the frequency of {self.claims!r}, times the severity of a claim{loaded}.\n"
            f"Frequency, {self.frequency.model.family}: {often}\n"
            f"Severity, {self.severity.model.family}: {dear}"
        )

    def tariff(self) -> pd.DataFrame:
        parts = zip(PARTS, self.parts, strict=True)
        models = {name: (part.model, part.pricing_options) for name, part in parts}
        return joint_tariff(models, None if self.claim_cap is None else self.loading)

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
