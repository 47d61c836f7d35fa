"""Where a figure came from, in words that can be shared: no host, user or folder is named."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from vlmcal.provenance.chain import Chain
from vlmcal.provenance.sidecar import Record
from vlmcal.reporting.terms import any_title, capitalised, heading

_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(~\w*)?/([^/\s]+/)+(?=[^/\s])""")
# The settings that shape a figure's numbers, wherever a job behind it has one.
SETTINGS = {
    "seed": "seed",
    "resamples": "resamples for each interval",
    "folds": "folds",
    "bins": "bins of confidence",
    "floor_simulations": "simulations for the noise floor",
    "group_by": "folds keep together each",
    "headline": "main calibrator",
    "hac_scores": "scores for HAC",
    "draws": "replies to each question",
}
NOT_ON_RECORD = "No run of a model is on record here, so its revision cannot be given."


def without_folders(path: str) -> str:
    """Of an absolute path, only the last part. The rest may hold a user's name."""
    parsed = PureWindowsPath(path)  # which knows both kinds of slash
    return parsed.name if parsed.root or path.startswith("~") else path


def without_paths(sentence: str) -> str:
    return _FOLDERS.sub("", sentence)


def in_words(value: Any) -> str:
    """A setting's value, however deeply nested."""
    if isinstance(value, Mapping):
        return "; ".join(_setting(key, own) for key, own in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(in_words, value)) or "none"
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "yes", False: "no"}[value]
    return any_title(without_folders(str(value)))


def _setting(key: str, value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{heading(key)} ({in_words(value)})" if value else heading(key)
    return f"{heading(key)}: {in_words(value)}"


def origin(chain: Chain) -> dict[str, list[str]]:
    """The lines under each heading. Empty ones are left out."""
    jobs, summary = chain.jobs, chain.sections()
    models = [line for job in jobs for line in _weights(job["params"].get("model"))]
    sections = {
        "Data": [line for job in jobs for line in _data(job)],
        "Models": models or [NOT_ON_RECORD] * any("model" in job["wildcards"] for job in jobs),
        "Judge": [line for job in jobs for line in _weights(job["params"].get("judge"))],
        "Corrections": [*map(without_paths, summary.get("Corrections", ()))],
        "Embedder": [line for job in jobs for line in _weights(job["params"].get("embedder"))],
        "Settings": [line for job in jobs for line in _settings(job["params"])],
        "Prompts": [line for job in jobs for line in _prompts(job["params"])],
        "Plug-ins": [*map(without_paths, summary.get("Plug-ins", ()))],
        "Code": summary["Code"],
        "Packages": summary["Packages"],
        "Records not found": summary.get("Records not found", []),
    }
    return {title: list(dict.fromkeys(lines)) for title, lines in sections.items() if lines}


def _weights(model: object) -> Iterator[str]:
    if isinstance(model, dict) and "id" in model:
        precision = f", in {model['dtype']}" if "dtype" in model else ""
        yield f"{without_folders(model['id'])} at revision {model['revision']}{precision}"


def _data(job: Record) -> Iterator[str]:
    params = job["params"]
    if what := {"ingest": "images and questions", "label": "items with labels"}.get(job["rule"]):
        name, path = params["spec"]["name"], without_folders(params["spec"]["path"])
        yield f"{name}, from {path}. Its {what} have the digest {params['content']}"
    if job["stage"] == "vlmcal.stages.import_outputs":
        for file, digest in params["files"].items():
            yield (
                f"{job['wildcards']['name']}, imported from {without_folders(file)}, which has the "
                f"digest {digest}. Its models ran elsewhere, so their revisions are not known"
            )


def _settings(params: dict[str, Any]) -> Iterator[str]:
    for key, words in SETTINGS.items():
        if (value := params.get(key)) not in (None, [], {}):
            if isinstance(value, dict):  # by model, whose names are the user's
                value = sorted(set(map(str, value.values())))
            yield f"{capitalised(words)}: {in_words(value)}"


def _prompts(params: dict[str, Any]) -> Iterator[str]:
    judge = {k: v for k, v in (params.get("judge") or {}).items() if v and k.endswith("_prompt")}
    for name, template in (params.get("prompts", {}) | judge).items():
        yield f"{heading(name)}: {template!r}"
