"""The options of an offset model, shared by Python, the command and config.yaml."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from selective_labels.core.errors import InputError, require_choice
from selective_labels.core.settings import Column, Columns, as_list, holds_mapping, refuse_overlap
from selective_labels.core.text import folded
from selective_labels.offsets.families import FAMILY_OF_METRIC, Family, FamilyName
from selective_labels.offsets.learners.registry import check_learner
from selective_labels.terms.caps import NO_CAP
from selective_labels.terms.options import AUTO, TermOptions

T = TypeVar("T")


def _without_numpy(given: Any) -> Any:
    if isinstance(given, dict):
        return {key: _without_numpy(value) for key, value in given.items()}
    return given.item() if isinstance(given, np.generic) else given


# A grid search hands over NumPy numbers, which could not be saved as JSON.
Plain = Annotated[T, BeforeValidator(_without_numpy)]


class ModelOptions(TermOptions):
    """`OffsetRegressor` documents each option."""

    learner: Any = "glm"  # a name, or from Python a scikit-learn regressor
    learner_params: Plain[dict[str, Any]] = Field({})
    family: str | None = None
    metric: str | None = None
    power: float | None = Field(None, gt=1, lt=2)
    link: Literal["logit", "cloglog"] | None = None
    offset: Columns = Field([])
    exposure: Column | None = None
    drop_zero_exposure: bool = False
    weight_by_exposure: bool | None = None
    frequency_weights: bool | None = None
    features: Columns | None = None
    ignore: Columns = Field([])
    base_levels: Plain[dict[Column, Any]] = Field({})
    credibility: Literal["auto"] | Columns = AUTO
    stage_one_features: Columns = Field([])
    stage_one_learner: Any = "glm"
    stage_one_params: Plain[dict[str, Any]] = Field({})
    stage_one_score: Column | None = None
    seed: int = Field(0, ge=0, lt=2**31)

    @field_validator("offset", "exposure", mode="before")
    @classmethod
    def _refuse_relativities(cls, given: Any) -> Any:
        if holds_mapping(given):
            raise ValueError(
                "This takes column names. A table of fixed relativities goes under `fixed`."
            )
        return given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for learner, params in (
            (self.learner, self.learner_params),
            (self.stage_one_learner, self.stage_one_params),
        ):
            check_learner(learner, params)
            if self.credible_columns and learner == "glm" and params.get("l1_ratio"):
                raise ValueError("`credibility` can't be combined with an l1_ratio. Give one.")
            stops = params.get("early_stopping_rounds")
            if params.get("validation_group") is not None and not (stops or self.automatic_bands):
                raise ValueError(
                    "A validation_group would need early_stopping_rounds or automatic `bands`."
                )
        if self.family is not None:
            require_choice("family", self.family, get_args(FamilyName))
        if self.metric is not None:
            require_choice("metric", self.metric, FAMILY_OF_METRIC)
            if self.family not in (None, implied := FAMILY_OF_METRIC[self.metric]):
                raise ValueError(f"The metric {self.metric} means {implied}, not {self.family}.")
        if self.power is not None and self.named_family != "tweedie":
            raise ValueError("`power` applies to the family tweedie only.")
        if self.weight_by_exposure and self.exposure is None:
            raise ValueError("`weight_by_exposure` needs `exposure`.")
        if self.counts_trials and self.exposure is None:
            raise ValueError("The family binomial needs `exposure`: each row's number of trials.")
        if self.counts_trials and self.cap_of(self.exposure) != NO_CAP:
            raise ValueError("A number of trials can't be capped. Take it out of `caps`.")
        if self.link is not None and self.named_family != "binary":
            raise ValueError("`link` applies to the family binary only.")
        if not self.stage_one_features and (
            self.stage_one_learner != "glm" or self.stage_one_params
        ):
            raise ValueError("Stage one needs `stage_one_features` to be fitted on.")
        as_features = [*(self.features or []), *self.shaped_columns, *self.stage_one_features]
        refuse_overlap(self.offset, "an offset", [self.exposure], "the exposure")
        refuse_overlap(self.offset, "an offset", [self.stage_one_score], "stage one's score")
        others = [*self.offset, self.exposure, self.stage_one_score]
        refuse_overlap(self.fixed, "given fixed factors", others, "an offset, exposure or score")
        refuse_overlap(self.fixed, "given fixed factors", self.ignore, "to be ignored")
        refuse_overlap(as_features, "a feature", self.fixed, "given fixed factors")
        refuse_overlap(as_features, "a feature", self.fixed_columns, "an offset or the exposure")
        refuse_overlap(as_features, "a feature", self.ignore, "to be ignored")
        score = [self.stage_one_score]
        refuse_overlap(self.categorical, "a category", score, "stage one's score")
        refuse_overlap(self.shaped_columns, "a term of its own", score, "stage one's score")
        return self

    @property
    def named_family(self) -> Any:
        """The family, if any option settles it."""
        implied = "tweedie" if self.power else "binary" if self.link else None
        return self.family or FAMILY_OF_METRIC.get(self.metric or "") or implied

    @property
    def counts_trials(self) -> bool:
        """Whether the exposure multiplies a chance, and so is no offset."""
        return self.family == "binomial"

    @property
    def has_glm(self) -> bool:
        first = self.stage_one_learner if self.stage_one_features else None
        return "glm" in (first, self.learner)

    @property
    def credible_columns(self) -> list[Column]:
        """Those that `credibility` names."""
        return [] if isinstance(self.credibility, str) else self.credibility

    @property
    def validation_group(self) -> Column | None:
        """The column whose groups early stopping and automatic bands keep whole."""
        named = (p.get("validation_group") for p in (self.learner_params, self.stage_one_params))
        columns = {column for column in named if column is not None}
        if len(columns) > 1:
            raise InputError("The two stages must have the same validation_group.")
        return next(iter(columns), None)

    def stopping_by(self, group: Column | None) -> dict[str, dict[str, Any]]:
        """The settings to change so that `group` is the `validation_group`, unless there is one."""
        if group is None or self.validation_group is not None:
            return {}
        stages = [
            ("learner_params", self.learner, self.learner_params),
            ("stage_one_params", self.stage_one_learner, self.stage_one_params),
        ]
        if self.automatic_bands and isinstance(self.learner, str):
            return {"learner_params": self.learner_params | {"validation_group": group}}
        return {
            option: params | {"validation_group": group}
            for option, learner, params in stages
            if isinstance(learner, str) and params.get("early_stopping_rounds")
        }

    def weights_by_exposure(self, family: Family) -> bool:
        if self.weight_by_exposure is not None:
            return self.weight_by_exposure
        return self.exposure is not None and family.name in ("tweedie", "gamma")

    def without_exposure_cap(self) -> Self:
        """A row that a floor kept in the fit is not refused for having no exposure."""
        if self.exposure is None:
            return self
        caps = {
            name: cap for name, cap in self.caps.items() if folded(name) != folded(self.exposure)
        }
        floor = self.cap_of(self.exposure)[0] or 0
        allows_zero = self.drop_zero_exposure or floor > 0
        return self.model_copy(update={"caps": caps, "drop_zero_exposure": allows_zero})

    @property
    def has_own_learner(self) -> bool:
        return not (isinstance(self.learner, str) and isinstance(self.stage_one_learner, str))

    @property
    def binary_link(self) -> Literal["logit", "cloglog"]:
        return self.link or ("logit" if self.exposure is None or self.counts_trials else "cloglog")

    @property
    def fixed_columns(self) -> list[Column]:
        """The offsets, the columns with fixed factors, then the exposure."""
        return [*self.offset, *self.fixed, *([] if self.exposure is None else [self.exposure])]

    @property
    def given_columns(self) -> list[Column]:
        """Those whose effect is not learned: the fixed columns, and stage one's score."""
        return self.fixed_columns + ([] if self.stage_one_score is None else [self.stage_one_score])

    @property
    def named_columns(self) -> list[Column]:
        """Those that an option asks the model to use."""
        features = [*(self.features or []), *self.shaped_columns, *self.stage_one_features]
        return self.given_columns + features + as_list(self.validation_group)

    def ignoring(self, columns: Iterable[Column]) -> list[Column]:
        """`ignore`, and those of `columns` that no option asks for."""
        named = set(map(folded, self.named_columns))
        return self.ignore + [column for column in columns if folded(column) not in named]
