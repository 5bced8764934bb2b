"""The config's JSON schema, for editors. `make schema` writes it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from selective_labels.core.settings import as_list
from selective_labels.studies.config import Config
from selective_labels.studies.fields import switched_on

NULL = {"type": "null"}


class _AsTyped(GenerateJsonSchema):
    """pydantic describes a value as our validators leave it. A config holds it as it was typed."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return super().model_schema(schema) | {"additionalProperties": False}

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        tidy, function = self.generate_inner(schema["schema"]), schema["function"]["function"]
        if hasattr(function, "__self__"):  # a model's own, which sees to its keys
            return tidy
        if function is switched_on:
            entry = {"anyOf": [tidy["additionalProperties"], NULL]}
            return {"anyOf": [tidy | {"additionalProperties": entry}, NULL]}
        if function is as_list:
            return {"anyOf": [tidy, tidy["items"], NULL]}
        return self.function_wrap_schema(schema)

    def function_wrap_schema(self, schema: Any) -> dict[str, Any]:
        """Other spellings are taken too, which only the pipeline can check."""
        return {"anyOf": [self.generate_inner(schema["schema"]), {}]}


def schema_text() -> str:
    schema = {"$schema": _AsTyped.schema_dialect} | Config.model_json_schema(
        schema_generator=_AsTyped
    )
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
