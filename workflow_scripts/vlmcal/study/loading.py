"""Read and check a study file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from vlmcal.data.tables import read_text
from vlmcal.errors import InputError, bullets
from vlmcal.study.schema import Study
from vlmcal.study.section import Section

Settings = TypeVar("Settings", bound=Section)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert, so `no` and `007` keep their meaning."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key '{key.value}' appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def load_study(path: Path, overrides: Mapping[str, Any] | None = None) -> Study:
    return load_settings(Study, path, "study", overrides)


def load_settings(
    schema: type[Settings], path: Path, what: str, overrides: Mapping[str, Any] | None = None
) -> Settings:
    try:
        given = yaml.load(read_text(path), Loader=_TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(given, dict):
        fields = schema.model_fields
        keys = [name for name, field in fields.items() if field.is_required()] or list(fields)
        raise InputError(f"{path}: a {what} needs keys such as {', '.join(map(repr, keys[:3]))}.")
    try:
        return schema.model_validate(_merged(given, overrides or {}))
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()]
        raise InputError(f"{path} is not a valid {what}:{bullets(problems)}") from None


def data_roots(study: Study, study_folder: Path) -> list[Path]:
    """Where data is looked for, in order."""
    if study.data_root is not None:
        return [(study_folder / Path(study.data_root).expanduser()).resolve()]
    shared = os.environ.get("VLMCAL_DATA")
    return [Path(shared).expanduser().resolve(), study_folder] if shared else [study_folder]


def _merged(given: Any, overrides: Any) -> Any:
    if not (isinstance(given, dict) and isinstance(overrides, Mapping)):
        return overrides
    return given | {key: _merged(given.get(key), value) for key, value in overrides.items()}


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "missing":
        cause = "this key is required."
    elif problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"expected settings such as {{key: value}}, not {problem['input']!r}."
    else:
        cause = f"{problem['msg']}, not {problem['input']!r}."
    return f"{key}: {cause}" if key else cause
