"""The base of every validated group of settings."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)

from selective_labels.core.errors import InputError, suggestion
from selective_labels.core.text import folded


def as_list(given: Any) -> list[Any]:
    """Nothing, one value or several, as a list."""
    if given is None:
        return []
    # Some scikit-learn ensembles can be iterated over.
    single = isinstance(given, str) or hasattr(given, "fit") or not isinstance(given, Iterable)
    return [given] if single else list(given)


def holds_mapping(given: Any) -> bool:
    items = given if isinstance(given, list | tuple) else [given]
    return any(isinstance(item, Mapping) for item in items)


def _as_columns(given: Any) -> list[Any]:
    if holds_mapping(given):
        raise ValueError("This takes column names, not a mapping, whose values would be ignored.")
    return as_list(given)


def _not_yes_or_no(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError(
            f"{given} is no column. In a config, put a name such as off or no in quotes."
        )
    return given


Column = Annotated[str | int, BeforeValidator(_not_yes_or_no)]
Columns = Annotated[
    list[Column],
    BeforeValidator(_as_columns),
    AfterValidator(lambda names: list(dict.fromkeys(names))),
]


def refuse_overlap(names: Iterable[Any], role: str, others: Iterable[Any], other_role: str) -> None:
    taken = {folded(other) for other in others if other is not None}
    for name in names:
        if folded(name) in taken:
            raise ValueError(f"Column {name!r} can't be {role}: it is {other_role}.")


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"Unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Validate, and raise an `InputError` with one line for each fault."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError("\n".join(_describe(fault) for fault in error.errors())) from None


def _describe(fault: Any) -> str:
    where = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "value_error":
        what = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        what = "This key is required."
    else:
        what = f"{fault['msg']}, not {fault['input']!r}."
    return f"{where}: {what}" if where else what
