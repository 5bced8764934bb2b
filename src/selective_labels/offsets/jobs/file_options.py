"""What a file needs besides a model's options. `selective-labels offsets fit --help` has each."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from selective_labels.core.errors import InputError, suggestion
from selective_labels.core.settings import Column, as_list, refuse_overlap
from selective_labels.core.text import folded
from selective_labels.offsets.assessment.holdout import HoldoutOptions
from selective_labels.offsets.options import ModelOptions
from selective_labels.terms.caps import NO_CAP
from selective_labels.terms.options import AUTO, TERMS

MODEL_KEYS = set(ModelOptions.model_fields)
NOT_FOR_SEVERITY: dict[str, Any] = {
    **dict.fromkeys(["family", "metric", "power", "exposure", "stage_one_score"]),
    **dict.fromkeys(["weight_by_exposure", "frequency_weights"]),
    **{"offset": [], "fixed": {}, "drop_zero_exposure": False},
    **{"stage_one_features": [], "stage_one_learner": "glm", "stage_one_params": {}},
}
LEARNER_KEYS = {"learner", "stage_one_learner", "stage_one_features"}
SHAPES = (*TERMS, "fixed")  # a column has one at most
BY_COLUMN = (*SHAPES, "merge", "caps", "codes", "base_levels")


def _as_rivals(given: Any) -> Any:
    """A bare name is a learner's."""
    named = given if isinstance(given, Mapping) else {str(name): name for name in as_list(given)}
    return {name: {"learner": v} if isinstance(v, str) else v for name, v in named.items()}


class FileOptions(ModelOptions, HoldoutOptions):
    keeps_paths: ClassVar[bool] = True

    target: Column
    event: Any = None
    weight: Column | None = None
    versus: Annotated[dict[str, dict[str, Any]], BeforeValidator(_as_rivals)] = Field({})
    claims: Column | None = None
    severity: dict[str, Any] = Field({})
    claims_file: str | None = None
    policy_id: Column | None = None
    claim_cap: float | None = Field(None, gt=0)
    missing_amounts: Literal["zero", "unknown"] | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        refuse_overlap(self.own_inputs, "an input", [self.target], "the target")
        if self.event is not None and self.named_family not in (None, "binary"):
            raise ValueError("`event` applies to the family binary only.")
        return self

    @model_validator(mode="after")
    def _check_premium(self) -> Self:
        if (self.claims_file is None) != (self.policy_id is None):
            raise ValueError("`claims_file` and `policy_id`, a column of both files, go together.")
        if self.claim_cap is not None and self.claims_file is None:
            raise ValueError("`claim_cap` needs `claims_file`, which has each claim's own amount.")
        if self.claims is None:
            for key in ("severity", "claims_file", "missing_amounts"):
                if getattr(self, key):
                    raise ValueError(f"`{key}` needs `claims`, the column for their number.")
        elif self.named_family not in (None, "poisson") or self.event is not None:
            raise ValueError(
                "With `claims`, the family is the frequency's, which is poisson. For the "
                'severity\'s, give for example `severity={"family": "tweedie"}`.'
            )
        elif self.claim_cap is not None and self.for_severity().cap_of(self.target) != NO_CAP:
            raise ValueError(f"`claim_cap` and `caps` both cap {self.target!r}. Give one of them.")
        self.variants()  # which checks each
        return self

    @property
    def inputs(self) -> list[Column]:
        """The columns that any of the models names."""
        return [*self.own_inputs, *(c for each in self.variants() for c in each.own_inputs)]

    @property
    def files(self) -> list[str]:
        """Those that are read beside the data."""
        tables = [path for each in (self, *self.variants()) for path in each.fixed_files]
        return [*dict.fromkeys(tables), *as_list(self.claims_file)]

    @property
    def own_inputs(self) -> list[Column]:
        roles = [self.weight, self.claims, self.policy_id, *self.holdout_columns]
        return [*self.named_columns, *(column for column in roles if column is not None)]

    def variants(self) -> list["FileOptions"]:
        """The options of the other models that these imply."""
        rivals = list(self.rivals().values())
        own = [] if self.claims is None else [self.for_frequency(), self.for_severity()]
        return [*own, *rivals, *(each for rival in rivals for each in rival.variants())]

    def for_model(self) -> ModelOptions:
        """A column with another role is no feature, unless an option names it as one."""
        roles = [self.target, self.weight, self.policy_id, *self.holdout_columns]
        ignore = self.ignoring(column for column in roles if column is not None)
        options = self.with_fixed_files_read(self.encoding, self.decimal)
        shared = options.model_dump(include=MODEL_KEYS)
        return ModelOptions.checked(
            shared | {"ignore": ignore} | self.stopping_by(self.holdout_group)
        )

    def for_frequency(self) -> "FileOptions":
        options = varied(self._without_premium(), {"ignore": [self.target]}, str(self.claims))
        return FileOptions.checked(options | {"target": self.claims})

    def for_severity(self) -> "FileOptions":
        """The frequency's learner and terms, but none of its offsets, and then `severity`."""
        shared = self._without_premium() | NOT_FOR_SEVERITY
        shared["ignore"] += [self.claims, *self.given_columns]
        if self.features is not None:
            shared["features"] = self.stage_one_features + self.features
        return self._varied("`severity`", shared, self.severity, MODEL_KEYS)

    def rivals(self) -> dict[str, "FileOptions"]:
        return {name: self._rival(name, changes) for name, changes in self.versus.items()}

    def _rival(self, name: str, changes: dict[str, Any]) -> "FileOptions":
        options = self._without({"versus"})
        if self.claims is not None and changes.get("claims", self.claims) is None:
            options = self._without_premium() | {"family": "tweedie", "metric": None}
            options["ignore"] += [self.claims]
        allowed = MODEL_KEYS | ({"claims", "severity"} if self.claims is not None else set())
        return self._varied(f"`versus` {name!r}", options, changes, allowed)

    def _without_premium(self) -> dict[str, Any]:
        premium = {"claims", "severity", "claims_file", "policy_id", "missing_amounts", "versus"}
        premium.add("claim_cap")
        return self._without(premium) | {"ignore": self.ignore + as_list(self.policy_id)}

    def _without(self, keys: set[str]) -> dict[str, Any]:
        """Nor with what a subclass adds, such as the config's path."""
        return self.model_dump(include=set(FileOptions.model_fields) - keys)

    def _varied(
        self, where: str, options: dict[str, Any], changes: dict[str, Any], allowed: set[str]
    ) -> "FileOptions":
        changes = {key.replace("-", "_"): value for key, value in changes.items()}
        try:
            for key in changes:
                if key not in allowed:
                    raise InputError(f"{key!r} can't be set. {suggestion(key, sorted(allowed))}")
            return FileOptions.checked(varied(options, changes, self.target))
        except InputError as error:
            raise InputError(f"In {where}: {error}") from None


def varied(
    options: Mapping[str, Any], changes: Mapping[str, Any], target: Column
) -> dict[str, Any]:
    """Terms, `ignore` and a learner's settings are added to, and other options are replaced.

    An empty value clears an option. A column that stops being a feature loses its terms.
    """
    new = dict(options) | {key: value for key, value in changes.items() if key not in BY_COLUMN}
    if new["learner"] == options["learner"] and isinstance(changes.get("learner_params"), Mapping):
        new["learner_params"] = options["learner_params"] | changes["learner_params"]
    elif new["learner"] != options["learner"]:
        new["learner_params"] = changes.get("learner_params", {})
    if "family" in changes or "metric" in changes:
        new |= {key: changes.get(key) for key in ("family", "metric", "power", "link")}

    reshaped = _keys(*(changes.get(key) for key in SHAPES))
    merged = _keys(changes.get("merge"))
    wanted = reshaped | merged | _keys(changes.get("features"), changes.get("stage_one_features"))
    new["ignore"] = [c for c in options["ignore"] if folded(c) not in wanted]
    new["ignore"] += as_list(changes.get("ignore"))
    imposed = _keys(new.get("offset"), new.get("exposure"), changes.get("fixed"))
    gone = imposed | _keys(new["ignore"], new.get("stage_one_score"), target)
    if "stage_one_features" not in changes:
        first = as_list(options.get("stage_one_features"))
        new["stage_one_features"] = [c for c in first if folded(c) not in gone]
    if "features" not in changes and options["features"] is not None:
        new["features"] = [c for c in options["features"] if folded(c) not in gone]
    listed = None if new["features"] is None else _keys(new["features"], new["stage_one_features"])

    def is_feature(column: Column) -> bool:
        return folded(column) not in gone and (listed is None or folded(column) in listed)

    def stays(key: str, column: Column) -> bool:
        if key in SHAPES[1:] and folded(column) in merged:  # merging makes it a category
            return False
        if key == "codes":  # they outlast a new shape, unless that reads levels
            levelled = _keys(*(changes.get(each) for each in ("categorical", "merge", "ranks")))
            return is_feature(column) and folded(column) not in levelled
        if key == "caps":
            return is_feature(column) or folded(column) in imposed | _keys(target, options["fixed"])
        if key == "merge" and folded(column) in _keys(changes.get("categorical")):
            return is_feature(column)
        return folded(column) not in reshaped and (key == "fixed" or is_feature(column))

    for key in BY_COLUMN:
        kept = [column for column in options[key] if stays(key, column)]
        inherited = {c: options[key][c] for c in kept} if isinstance(options[key], dict) else kept
        new[key] = _joined(key, inherited, changes[key]) if key in changes else inherited
    if "credibility" not in changes and (named := options["credibility"]) and named != AUTO:
        numbers = _keys(*(changes.get(key) for key in ("logs", "splines", "ranks")))
        new["credibility"] = [
            c for c in named if is_feature(c) and folded(c) not in numbers
        ] or AUTO
        earlier = new.get("stage_one_learner") if new["stage_one_features"] else None
        if changes.keys() & LEARNER_KEYS and "glm" not in (earlier, new["learner"]):
            new["credibility"] = AUTO
    if "interactions" not in changes:
        new["interactions"] = [p for p in options["interactions"] if all(map(is_feature, p))]
    return new


def shared_terms(rival: ModelOptions, first: ModelOptions) -> dict[str, list[Column]]:
    """For each option that reshapes a feature, the columns that it names in both models."""
    no_features = _keys(rival.given_columns, rival.ignore)
    shared = {
        key: [
            c
            for c in getattr(rival, key)
            if c in getattr(first, key) and folded(c) not in no_features
        ]
        for key in (*TERMS, "merge", "caps")
    }
    return {key: columns for key, columns in shared.items() if columns}


def _joined(key: str, inherited: Any, given: Any) -> Any:
    if not given:
        return type(inherited)()
    if isinstance(inherited, list):
        return inherited + as_list(given)
    if key == "splines" and not isinstance(given, Mapping):
        given = {column: [] for column in as_list(given)}
    return inherited | dict(given) if isinstance(given, Mapping) else given  # refused later


def _keys(*options: Any) -> set[str]:
    return {folded(column) for option in options for column in as_list(option)}
