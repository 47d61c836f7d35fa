"""The study file's JSON Schema, for editors."""

import json
from typing import Any

from vlmcal.study.schema import Study
from vlmcal.study.section import ANY_NAME

Schema = dict[str, Any]


def study_schema() -> Schema:
    """A study without `plugins` or `imports` may name only built-ins, so that a typo shows."""
    schema = Study.model_json_schema()
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "if": {"anyOf": [{"required": ["plugins"]}, {"required": ["imports"]}]},
        "else": _built_ins_only(schema, schema["$defs"]),
    }


def _built_ins_only(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    """The parts of `schema` that lead to the name of an extension, closed to other names."""
    if "$ref" in schema:
        return _built_ins_only(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    options = schema.get("anyOf", [])
    if ANY_NAME in options:
        return {"if": {"type": "string"}, "then": options[0]}
    closed: Schema = {}
    for option in options:
        closed |= _built_ins_only(option, definitions)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            closed[key] = _built_ins_only(schema[key], definitions)
    properties = schema.get("properties", {})
    if named := {
        key: part for key in properties if (part := _built_ins_only(properties[key], definitions))
    }:
        closed["properties"] = named
    return {key: part for key, part in closed.items() if part}


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=1))
