"""Digests of the code that a job runs, blind to comments, docstrings and layout.

Imports are followed by reading the source, through `__init__` files and relative imports. What the
registry loads by name is not followed, so a job names the extensions that it uses.
"""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

import vlmcal
from vlmcal import registry
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.locations import PACKAGE

# A job gets its slice of the study as params, so a new key or default is no reason to rerun. The
# package's own `__init__` only points to other modules, which are followed where they are used.
LEFT_OUT = {
    "vlmcal",
    *(f"vlmcal.study.{name}" for name in ("schema", "methods", "model", "dataset", "decisions")),
}
BY_NAME = {"import_module", "__import__"}
BY_FILE = {"spec_from_file_location", "SourceFileLoader", "run_path", "run_module", "exec"}
Definition = ast.ClassDef | ast.FunctionDef


class _Module(NamedTuple):
    digest: str
    imports: frozenset[str]  # all that may be the name of a module
    unfollowed: tuple[str, ...]  # how a plug-in loads code that no reading of it can find


def code_digest(modules: Iterable[str], extensions: Iterable[registry.Registered] = ()) -> str:
    """The digest of some of vlmcal's modules and some extensions, with all that they import."""
    modules, plugins = set(modules), {}
    for entry in extensions:
        if entry.is_built_in:
            modules.add(entry.given.__module__)
            continue
        own = _plugin_modules(entry)
        modules.update(name for module in own.values() for name in module.imports)
        plugins[f"{entry.kind} {entry.name}"] = plugin_digest(entry)
    return digest({name: _own_module(name).digest for name in imported_by(modules)} | plugins)


def plugin_digest(entry: registry.Registered) -> str:
    """The digest of a plug-in's own code, without vlmcal's and without any other package's."""
    return digest(sorted(module.digest for module in _plugin_modules(entry).values()))


def plugin_files(entry: registry.Registered) -> list[Path]:
    """The files that a plug-in's digest covers."""
    return list(_plugin_modules(entry))


def unfollowed_loads(entry: registry.Registered) -> list[str]:
    """The places where a plug-in loads code that its digest may not cover."""
    modules = _plugin_modules(entry).items()
    return [f"{file}, {place}" for file, module in modules for place in module.unfollowed]


def imported_by(modules: Iterable[str]) -> set[str]:
    """Those of these modules that are vlmcal's, and all of vlmcal that they import."""
    found: set[str] = set()
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name not in found and name not in LEFT_OUT and _own_file(name):
            found.add(name)
            waiting += [name.rpartition(".")[0], *_own_module(name).imports]
    return found


def source_digest(source: str) -> str:
    return _describe(ast.parse(source), "").digest


@cache
def _own_file(name: str) -> Path | None:
    return _file(name, PACKAGE.parent) if name.startswith("vlmcal.") else None


@cache
def _own_module(name: str) -> _Module:
    file = _own_file(name)
    assert file is not None
    return _describe(ast.parse(file.read_bytes()), _package_of(name, file))


def _file(name: str, root: Path) -> Path | None:
    path = root.joinpath(*name.split("."))
    return next((f for f in (path / "__init__.py", Path(f"{path}.py")) if f.is_file()), None)


def _package_of(name: str, file: Path) -> str:
    return name if file.stem == "__init__" else name.rpartition(".")[0]


@cache
def _plugin_modules(entry: registry.Registered) -> dict[Path, _Module]:
    """The plug-in's module, and what that imports from its package or its import folders."""
    name, file = entry.given.__module__, Path(entry.file)
    if not file.is_file():
        raise InputError(f"{entry} has no source file to record. Put it in a plug-in file.")
    package = _package_of(name, file) if sys.modules[name].__package__ else ""
    root = file.parents[package.count(".") + 1] if package else file.parent
    roots = [root, *registry.import_folders(file)]
    is_installed = entry.source is not None and entry.source.package is not None
    top = name.partition(".")[0]

    tree = _without_other_extensions(ast.parse(registry.loaded_source(file)), entry.given.__name__)
    found = {file.resolve(): _describe(tree, package, is_plugin=True)}
    waiting = [package, *found[file.resolve()].imports]
    while waiting:
        other = waiting.pop()
        is_own = other.partition(".")[0] == top or not (is_installed or _own_file(other))
        for path in (_file(other, folder) for folder in roots if other and is_own):
            if path and (path := path.resolve()) not in found:
                helper = ast.parse(path.read_bytes())
                found[path] = _describe(helper, _package_of(other, path), is_plugin=True)
                waiting += [other.rpartition(".")[0], *found[path].imports]
    return found


def _without_other_extensions(tree: ast.Module, own: str) -> ast.Module:
    """The file, less its other registered classes and the definitions that only they use."""
    definitions = [node for node in tree.body if isinstance(node, Definition)]
    others = [node for node in definitions if node.name != own and _is_registered(node)]
    theirs = _reached_from(others, [n for n in definitions if not n.decorator_list])
    kept = _reached_from(
        [n for n in tree.body if n not in theirs or _is_named(n, own)], definitions
    )
    return ast.Module([node for node in tree.body if node in kept], [])


def _is_named(node: ast.stmt, name: str) -> bool:
    return isinstance(node, Definition) and node.name == name


def _is_registered(node: Definition) -> bool:
    calls = (ast.unparse(own.func) for own in node.decorator_list if isinstance(own, ast.Call))
    return any(call.split(".")[-2:-1] == ["register"] for call in calls)


def _reached_from(start: Iterable[ast.stmt], definitions: list[Definition]) -> list[ast.stmt]:
    """These statements, and the definitions that they name, directly or through others."""
    reached = list(start)
    for statement in reached:  # which grows as it is read
        nodes = list(ast.walk(statement))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        names |= {node.value for node in nodes if isinstance(node, ast.Constant)}  # type: ignore[misc]
        reached += [node for node in definitions if node.name in names and node not in reached]
    return reached


def _describe(tree: ast.Module, package: str, *, is_plugin: bool = False) -> _Module:
    running = _WhatRuns().visit(tree)
    unfollowed = tuple(_unfollowed(running)) if is_plugin else ()
    return _Module(digest(ast.unparse(running)), frozenset(_imports(running, package)), unfollowed)


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (_member(module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "vlmcal":
            yield _member("vlmcal", node.attr)
        elif name := _imported_by_call(node):
            yield name


def _called(node: ast.AST) -> str | None:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _imported_by_call(node: ast.AST) -> str | None:
    """The module of a call such as `import_module("helper")`, which spells out its whole name."""
    if not (isinstance(node, ast.Call) and _called(node) in BY_NAME and node.args):
        return None
    name = getattr(node.args[0], "value", None)
    return name if isinstance(name, str) and not name.startswith(".") else None


def _unfollowed(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _called(node) in BY_NAME | BY_FILE:
            if not _imported_by_call(node):
                yield f"line {node.lineno}: {_called(node)}"
        elif isinstance(node, ast.FunctionDef):  # which may run only after the file is loaded
            attributes = (own for own in ast.walk(node) if isinstance(own, ast.Attribute))
            paths = (own for own in attributes if own.attr == "path")
            yield from (
                f"line {own.lineno}: sys.path" for own in paths if ast.unparse(own) == "sys.path"
            )


def _member(module: str, name: str) -> str:
    """What `from module import name` may load. One of vlmcal's exports loads its own module."""
    return f"{module}.{vlmcal.EXPORTS.get(name, name) if module == 'vlmcal' else name}"


class _WhatRuns(ast.NodeTransformer):
    """Drops docstrings, and the imports that only a type checker reads."""

    def visit(self, node: ast.AST) -> Any:
        # An expression holds no statement, and expressions are most of a tree.
        return node if isinstance(node, ast.expr) else super().visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        is_for_types = getattr(node.test, "id", None) == "TYPE_CHECKING"
        return node.orelse if is_for_types else self.generic_visit(node)
