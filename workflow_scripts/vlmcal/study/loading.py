"""Read and check a study file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import yaml
from pydantic import ValidationError

from vlmcal import registry
from vlmcal.data.text import read_text, refuse_if_larger
from vlmcal.errors import InputError, bullets
from vlmcal.paths import with_home
from vlmcal.study.section import Section, describe_problem

if TYPE_CHECKING:
    from vlmcal.study.schema import Study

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


def load_study(path: Path, overrides: Mapping[str, Any] | None = None) -> "Study":
    """Read a study. This runs the plug-in files that it names."""
    from vlmcal.study.schema import Study  # which imports the built-ins, and so takes a while

    given = written_study(path, overrides)
    try:
        registry.load_files(
            _checked(_Plugins, {"plugins": given.get("plugins", [])}, path, "study").plugins,
            path.parent,
        )
    except registry.PluginError as error:
        raise InputError(f"{path}, plugins: {error}") from None
    return _checked(Study, given, path, "study")


def written_study(path: Path, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A study's keys as they are written, unchecked and without defaults."""
    given = _read_mapping(path, "study", ["name", "models", "datasets"])
    return dict(_merged(given, overrides or {}))


def study_name(path: Path) -> str:
    """The name that a study file gives, without checking the rest or running its plug-ins."""
    return str(_read_mapping(path, "study", ["name", "models", "datasets"]).get("name"))


def load_settings(schema: type[Settings], path: Path, what: str) -> Settings:
    return _checked(schema, _read_mapping(path, what, list(schema.model_fields)), path, what)


class _Plugins(Section):
    plugins: list[str]


def _read_mapping(path: Path, what: str, keys: list[str]) -> dict[str, Any]:
    refuse_if_larger(path, MOST_BYTES)
    try:
        given = yaml.load(read_text(path), Loader=_TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(given, dict):
        raise InputError(f"{path}: a {what} needs keys such as {', '.join(map(repr, keys[:3]))}.")
    return given


def _checked(schema: type[Settings], given: dict[str, Any], path: Path, what: str) -> Settings:
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        problems = [describe_problem(problem) for problem in error.errors()]
        raise InputError(f"{path} is not a valid {what}:{bullets(problems)}") from None


def data_roots(study: "Study", study_folder: Path) -> list[Path]:
    """Where data is looked for, in order."""
    if study.data_root is not None:
        return [(study_folder / with_home(study.data_root)).resolve()]
    shared = os.environ.get("VLMCAL_DATA")
    return [with_home(shared).resolve(), study_folder] if shared else [study_folder]


def _merged(given: Any, overrides: Any) -> Any:
    if not (isinstance(given, dict) and isinstance(overrides, Mapping)):
        return overrides
    return given | {key: _merged(given.get(key), value) for key, value in overrides.items()}
