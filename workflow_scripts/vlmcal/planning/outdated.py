"""Why the study, as it stands now, would run a finished job otherwise."""

import json
from collections.abc import Callable, Container
from pathlib import PurePosixPath
from typing import Any

from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.planning.wiring import Wiring
from vlmcal.provenance.sidecar import Record

GONE = "the study no longer makes it"
_WORDS = {"content": "the data"}
Files = list[str] | Callable[[Any], list[str]]


class _Wildcards(dict[str, str]):
    """A job's wildcards as keys and as attributes, which is how Snakemake passes them."""

    def __getattr__(self, name: str) -> str:
        return self[name]


def why_outdated(record: Record, plan: Plan) -> str | None:
    """This compares one job's settings, code and choice of inputs. It opens no file."""
    rule, wildcards = record["rule"], record["wildcards"]
    known: dict[str, Container[str]] = {
        "model": plan.study.all_models,
        "dataset": plan.study.datasets,
        "table": plan.results.tables,
        "figure": plan.results.figures,
    }
    if any(name not in known[key] for key, name in wildcards.items() if key in known):
        return GONE
    wiring = Wiring(plan, cached=False, on_node=False)
    try:
        now = describe_job(plan, rule, wildcards)
        raw = _listed(_raw_inputs(wiring, rule), wildcards)
        frames = _listed(_frame_inputs(plan, wiring, rule), wildcards)
    except (KeyError, AttributeError):  # its section has left the study
        return GONE
    read = {role: list(files) for role, files in record["inputs"].items()}
    # A raw output is known by its name alone, wherever the store lies.
    if any(_stems(read.get(role, [])) != _stems(files) for role, files in raw.items()):
        return "the model or its requests have changed"
    before, after = record["params"], now["params"]
    # As text, because the order of a mapping can decide the order of a table's rows.
    changed = [k for k in before | after if json.dumps(before.get(k)) != json.dumps(after.get(k))]
    if changed:
        return f"{', '.join(_WORDS.get(key, key) for key in changed)} changed for {rule}"
    if any(read.get(role, []) != files for role, files in frames.items()):
        return f"{rule} would now read other files"
    return f"the code of {rule} changed" if now["code_digest"] != record["code_digest"] else None


def _raw_inputs(wiring: Wiring, rule: str) -> dict[str, Files]:
    """The model outputs that a rule reads, by role, as `rules/` wires them."""
    by_rule: dict[str, dict[str, Files]] = {
        "parse": {"outputs": wiring.outputs("scores")},
        "features": {"outputs": wiring.outputs("scores", rule="readout")},
        "states": {"outputs": wiring.outputs("scores", rule="sample")},
        "timings": {"outputs": wiring.outputs("measured")},
        "rivals": {"outputs": wiring.outputs("rival")},
        "label": {"ratings": wiring.outputs("ratings")},
        "apply_heads": {"baseline": wiring.outputs("baseline")},
    }
    return by_rule.get(rule, {})


def _frame_inputs(plan: Plan, wiring: Wiring, rule: str) -> dict[str, Files]:
    """A rule's other inputs, where the study chooses them and not the wildcards alone."""
    answers = plan.frames("answers")
    by_rule: dict[str, dict[str, Files]] = {
        "duplicates": {"photos": plan.frames("photos")},
        "label": {"duplicates": plan.frames("duplicates")},
        plan.judge_rule: {"answers": answers, "items": plan.frames("items")},
        "cluster": {"answers": answers},
        "score": {"answers": answers, "clusters": plan.frames("clusters")},
        "calibrate": {"states": wiring.states},
        "statistics": {"source": wiring.statistic_source, "states": wiring.states},
        "views": {"dataset": plan.frames("photos")[:1]},
        "published": {"ours": wiring.ours_to_compare()},
        "table": {"source": wiring.table_source},
        "figure": {"source": wiring.figure_source},
    }
    return by_rule.get(rule, {})


def _listed(inputs: dict[str, Files], wildcards: dict[str, str]) -> dict[str, list[str]]:
    """A record lists a file once, however often its job was handed it."""
    return {
        role: list(dict.fromkeys(files(_Wildcards(wildcards)) if callable(files) else files))
        for role, files in inputs.items()
    }


def _stems(files: list[str]) -> list[str]:
    return [PurePosixPath(file).stem for file in files]
