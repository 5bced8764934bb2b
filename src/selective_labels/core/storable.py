"""The base of everything in a saved model. A change to any subclass's fields changes the format."""

from typing import Annotated

import numpy as np
from pydantic import ConfigDict, PlainSerializer, PlainValidator

from selective_labels.core.notes import Note, Notes
from selective_labels.core.settings import GainsFields

Array = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.array(values, dtype=float, order="C")),
    PlainSerializer(lambda values: values.tolist()),
]
StoredNotes = Annotated[
    Notes,
    PlainValidator(lambda notes: Notes(n if isinstance(n, Note) else Note(**n) for n in notes)),
    PlainSerializer(lambda notes: [{"text": str(note), **vars(note)} for note in notes]),
]


class Storable(GainsFields):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Damage(ValueError):
    """A saved model is not as it was written."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Damage(otherwise)
