"""A digest of the code that a stage imports, blind to comments, docstrings and layout."""

import ast
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from vlmcal.digests import digest
from vlmcal.locations import PACKAGE

# A stage gets its slice of the study as params, so a new key or default is no reason to rerun.
LEFT_OUT = ("vlmcal.study.schema", "vlmcal.study.model", "vlmcal.study.prompts")


def code_digest(modules: Iterable[str]) -> str:
    return digest({module: _read(module)[0] for module in imported_by(modules)})


def imported_by(modules: Iterable[str]) -> set[str]:
    """These modules and all of the package that they import. `__init__` files hold no logic."""
    found: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and module not in LEFT_OUT:
            found.add(module)
            waiting += _read(module)[1]
    return found


def source_digest(source: str) -> str:
    return digest(ast.unparse(_WithoutDocstrings().visit(ast.parse(source))))


def _file(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _read(module: str) -> tuple[str, list[str]]:
    source = _file(module).read_text(encoding="utf-8")
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return source_digest(source), [
        n for n in names if n.startswith("vlmcal.") and _file(n).is_file()
    ]


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
