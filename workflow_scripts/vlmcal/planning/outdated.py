"""Why the study, as it stands now, would run a finished job otherwise."""

import json
from collections.abc import Callable, Container
from pathlib import PurePosixPath

from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.provenance.sidecar import Record

GONE = "the study no longer makes it"
_WORDS = {"content": "the data", "files": "the imported files"}
_WORDS |= {"overrides": "the overrides", "checks": "the checks of the judge", "draw": "the sample"}


def why_outdated(record: Record, plan: Plan) -> str | None:
    """Compare one job's settings, code and choice of inputs. It opens no file."""
    rule, wildcards = record["rule"], record["wildcards"]
    known: dict[str, Container[str]] = {
        "model": plan.study.all_models,
        "dataset": plan.study.datasets,
        "name": plan.imports,
        "table": plan.results.tables,
        "figure": plan.results.figures,
    }
    if any(name not in known[key] for key, name in wildcards.items() if key in known):
        return GONE
    try:
        now = describe_job(plan, rule, wildcards)
        raw, frames = _raw_inputs(plan, rule, wildcards), _frame_inputs(plan, rule, wildcards)
    except (KeyError, IndexError, ValueError):  # its section has left the study
        return GONE
    read = {role: list(files) for role, files in record["inputs"].items()}
    # A raw output is known by its name alone, wherever the store lies.
    if any(_stems(read.get(role, [])) != _stems(_once(files)) for role, files in raw.items()):
        return "the model or its requests have changed"
    before, after = record["params"], now["params"]
    # As text, because the order of a mapping can decide the order of a table's rows.
    changed = [k for k in before | after if json.dumps(before.get(k)) != json.dumps(after.get(k))]
    if changed:
        return f"{', '.join(_WORDS.get(key, key) for key in changed)} changed for {rule}"
    if any(read.get(role, []) != _once(files) for role, files in frames.items()):
        return f"{rule} would now read other files"
    for own in now["plugins"]:
        if own["digest"] not in [was["digest"] for was in record.get("plugins", ())]:
            return f"the code of the {own['kind']} '{own['name']}' changed"
    return f"the code of {rule} changed" if now["code_digest"] != record["code_digest"] else None


def planned_inputs(plan: Plan, rule: str, wildcards: dict[str, str]) -> dict[str, list[str]]:
    """The inputs that the study chooses for a job, each as often as the job is handed it."""
    return _raw_inputs(plan, rule, wildcards) | _frame_inputs(plan, rule, wildcards)


def _raw_inputs(plan: Plan, rule: str, wildcards: dict[str, str]) -> dict[str, list[str]]:
    """The model outputs that a rule reads, by role, as `rules/` wires them."""
    by_rule: dict[str, tuple[str, str, dict[str, str]]] = {
        "parse": ("outputs", "scores", wildcards),
        "features": ("outputs", "scores", wildcards | {"rule": "readout"}),
        "states": ("outputs", "scores", wildcards | {"rule": "sample"}),
        "timings": ("outputs", "measured", wildcards),
        "rivals": ("outputs", "rival", wildcards),
        "label": ("ratings", "ratings", wildcards),
        "apply_heads": ("baseline", "baseline", {}),
    }
    if rule not in by_rule:
        return {}
    role, purpose, which = by_rule[rule]
    return {role: plan.raw_outputs(purpose, **which)}


def _frame_inputs(plan: Plan, rule: str, wildcards: dict[str, str]) -> dict[str, list[str]]:
    """A rule's other inputs, where the study chooses them and not the wildcards alone."""
    answers, name = plan.frames("answers"), next(iter(wildcards.values()), rule)
    by_rule: dict[str, Callable[[], dict[str, list[str]]]] = {
        "duplicates": lambda: {"photos": plan.frames("photos")},
        "label": lambda: {"duplicates": plan.frames("duplicates")},
        plan.judge_rule: lambda: {"answers": answers, "items": plan.frames("items")},
        "cluster": lambda: {"answers": answers},
        "score": lambda: {
            "answers": answers,
            "clusters": plan.frames("clusters"),
            "imported": plan.frames("imported"),
            "overridden": plan.frames("overridden"),
        },
        "corrections": lambda: {
            "graded": plan.files_of(["judged", "imported"]),
            "items": plan.frames("all_items"),
        },
        "import_outputs": lambda: {"items": plan.joined_items(name)},
        "judge_import": lambda: {"items": plan.joined_items(name)},
        "calibrate": lambda: {
            "states": [f"work/states/{name}.parquet"] if plan.fitted_hac_scores else []
        },
        "views": lambda: {"dataset": plan.frames("photos")[:1]},
        "statistics": lambda: {"source": plan.inputs_of("statistics", name)},
        "published": lambda: {"source": plan.inputs_of("statistics", name)},
        "table": lambda: {"source": plan.inputs_of("tables", name)},
        "figure": lambda: {"source": plan.inputs_of("figures", name)},
    }
    return by_rule.get(rule, dict)()


def _once(files: list[str]) -> list[str]:
    """A record lists a file once, however often its job was handed it."""
    return list(dict.fromkeys(files))


def _stems(files: list[str]) -> list[str]:
    return [PurePosixPath(file).stem for file in files]
