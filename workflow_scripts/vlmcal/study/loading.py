"""Read and check a study file."""

import os
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from vlmcal.data.text import read_text, refuse_if_larger
from vlmcal.errors import InputError, bullets
from vlmcal.paths import with_home
from vlmcal.study.schema import Study
from vlmcal.study.section import Section

MOST_BYTES, MOST_DEPTH, MOST_VALUES = 1_000_000, 30, 200_000
Settings = TypeVar("Settings", bound=Section)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to convert, so `no` and `007` keep their meaning."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._shapes: dict[int, tuple[int, int]] = {}  # each node's depth and count of values

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Aliases count as all that they stand for, which can grow tenfold with each line."""
        mark, self._depth = self.get_mark(), self._depth + 1
        node: Any = super().compose_node(parent, index) if self._depth <= MOST_DEPTH else None
        self._depth -= 1
        if node is not None and id(node) not in self._shapes:
            parts = [] if isinstance(node, yaml.ScalarNode) else node.value
            parts = (
                [n for pair in parts for n in pair] if isinstance(node, yaml.MappingNode) else parts
            )
            shapes = [(0, 0), *(self._shapes[id(part)] for part in parts)]
            self._shapes[id(node)] = 1 + max(shapes)[0], 1 + sum(count for _, count in shapes)
        depth, count = self._shapes.get(id(node), (MOST_DEPTH + 1, 0))
        if depth > MOST_DEPTH or count > MOST_VALUES or node.end_mark is None:  # or holds itself
            problem = f"the limits are {MOST_DEPTH} levels of nesting and {MOST_VALUES:,} values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return node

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
    refuse_if_larger(path, MOST_BYTES)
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
        problems = [describe_problem(problem) for problem in error.errors()]
        raise InputError(f"{path} is not a valid {what}:{bullets(problems)}") from None


def data_roots(study: Study, study_folder: Path) -> list[Path]:
    """Where data is looked for, in order."""
    if study.data_root is not None:
        return [(study_folder / with_home(study.data_root)).resolve()]
    shared = os.environ.get("VLMCAL_DATA")
    return [with_home(shared).resolve(), study_folder] if shared else [study_folder]


def _merged(given: Any, overrides: Any) -> Any:
    if not (isinstance(given, dict) and isinstance(overrides, Mapping)):
        return overrides
    return given | {key: _merged(given.get(key), value) for key, value in overrides.items()}


def describe_problem(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    given = reprlib.repr(problem["input"])
    if problem["type"] == "missing":
        cause = "this key is required."
    elif problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"expected settings such as {{key: value}}, not {given}."
    else:
        cause = f"{problem['msg']}, not {given}."
    return f"{key}: {cause}" if key else cause
