"""The base of everything in a saved model. A change to any subclass's fields changes the format."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

Array = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.array(values, dtype=float, order="C")),
    PlainSerializer(lambda values: values.tolist()),
]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
