"""All that a program or a study file can rely on, in the vlmcal that is imported."""

import inspect

import typer

import vlmcal
from vlmcal.cli.app import app
from vlmcal.study.schema import Study


def describe(served):
    """`served` is a decider's web application."""
    schema = Study.model_json_schema()
    return {
        "exports": dict(exports()),
        "commands": dict(commands(typer.main.get_command(app), "vlmcal")),
        "study": sorted(set(study_keys(schema, schema["$defs"], ""))),
        "routes": sorted(
            f"{method} {route.path}"
            for route in served.routes
            for method in getattr(route, "methods", None) or ["GET"]
        ),
    }


def exports():
    """Each function and public method, with its arguments in order."""
    for name in vlmcal.__all__:
        exported = getattr(vlmcal, name)
        if inspect.ismodule(exported):
            yield from (
                (f"{name}.{own}", arguments(getattr(exported, own))) for own in exported.__all__
            )
            continue
        if inspect.isclass(exported) and issubclass(exported, Warning):
            yield name, []
            continue
        yield name, arguments(exported)
        for method, function in inspect.getmembers(exported, inspect.isroutine):
            if not method.startswith("_"):
                yield f"{name}.{method}", arguments(function)


def arguments(function):
    """A name that starts with * can be given by keyword only."""
    return [
        "*" * (own.kind is own.KEYWORD_ONLY)
        + name
        + ("" if own.default is own.empty else f"={own.default!r}")
        for name, own in inspect.signature(function).parameters.items()
    ]


def commands(command, words):
    """Each command's flags, and its arguments by position. Those that are required end in !."""
    if hasattr(command, "commands"):
        for name, own in command.commands.items():
            yield from commands(own, f"{words} {name}")
        return
    positional = [own for own in command.params if own.param_type_name == "argument"]
    names = [(f"argument {n}", own) for n, own in enumerate(positional, 1)]
    names += [(flag, own) for own in command.params if own not in positional for flag in own.opts]
    yield words, [name + "!" * own.required for name, own in names]


def study_keys(schema, definitions, key):
    """Each dotted key, and each word that a key takes from a fixed list."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    yield from (f"{key}: {word}" for word in schema.get("enum", ()))
    for name, own in schema.get("properties", {}).items():
        yield (dotted := f"{key}.{name}".lstrip("."))
        yield from study_keys(own, definitions, dotted)
    named = [schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    for own in named:
        if isinstance(own, dict):
            yield from study_keys(own, definitions, f"{key}.*")
    for own in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from study_keys(own, definitions, key)
