"""The base of everything in a saved model. A change to any subclass's fields changes the format."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from selective_labels.core.notes import Note, Notes


class Storable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def plain(value: Any) -> Any:
    """Each record of ours as a dictionary of its fields. Estimators and arrays stay as they are."""
    if isinstance(value, Note):
        return {"text": str(value), **vars(value)}
    if type(value) in (list, Notes):
        return list(map(plain, value))
    if type(value) is dict:
        return {key: plain(item) for key, item in value.items()}
    if type(value) is pd.DataFrame:
        types = {name: str(kind) for name, kind in value.dtypes.items()}
        return {"columns": value.to_dict("list"), "index": value.index.tolist(), "types": types}
    if type(value).__module__.startswith("selective_labels.") and not hasattr(value, "get_params"):
        return {name: plain(item) for name, item in vars(value).items() if name[0] != "_"}
    return value


def as_notes(notes: Iterable[Any]) -> Notes:
    return Notes(note if isinstance(note, Note) else Note(**note) for note in notes)


def _as_frame(stored: dict[str, Any]) -> pd.DataFrame:
    index = pd.Index(stored["index"], dtype=int)
    return pd.DataFrame(stored["columns"], index).astype(stored["types"])


Array = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.array(values, dtype=float, order="C")),
    PlainSerializer(lambda values: values.tolist()),
]
StoredNotes = Annotated[Notes, PlainValidator(as_notes), PlainSerializer(plain)]
StoredFrame = Annotated[pd.DataFrame, PlainValidator(_as_frame), PlainSerializer(plain)]


class Damage(ValueError):
    """A saved model is not as it was written."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Damage(otherwise)
