"""The sample logs that lmms-eval writes with `--log_samples`.

From 0.2.4 a log is `<model>/<time>_samples_<task>.jsonl`, with a line for each question. In 0.2.1
it is `<task>.json`, with the samples under "logs". By 0.7 a sample has lost its "doc", and has
"resps" only where a filter changed them.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path, PurePosixPath
from string import ascii_uppercase
from typing import Any

from vlmcal.data.cells import as_number, listed
from vlmcal.data.tables import MOST_BYTES, Listed, Row
from vlmcal.data.text import parse_json, read_text, refuse_if_larger
from vlmcal.errors import InputError
from vlmcal.imports.vlmevalkit import references_in, rotation_groups

NAME = "lmms-eval"
Sample = dict[str, Any]
_HEAD_BYTES = 2**20
_OPTION_LINE = re.compile(r"^\(?([A-Z])[.):] *(.*\S)", re.MULTILINE)
_MODEL_ARGUMENT = re.compile(r"(?:^|,)(?:pretrained|model_version|model)=([^,]+)")
# A task that names a field which its data lacks gets that name as its target, as TextVQA does.
_NO_TARGET = ("", "none", "nan", "answer", "?")


def logs_in(folder: Path) -> list[Path]:
    return list(filter(is_log, folder.rglob("*samples_*.jsonl")))


def is_log(path: Path) -> bool:
    if path.suffix.lower() not in (".json", ".jsonl"):
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return b'"doc_id"' in head and (b'"filtered_resps"' in head or b'"resps"' in head)


def task_of(name: str) -> str:
    return PurePosixPath(name).stem.rpartition("samples_")[2]


def read_log(
    path: Path, name: PurePosixPath, columns: Mapping[str, str], tasks: list[str]
) -> tuple[list[tuple[str, Row]], list[str]]:
    """The log's rows, and warnings. `tasks` are those of all the import's logs."""
    samples, model = _samples(path)
    model, task = model or name.parent.name.replace("__", "/") or name.stem, task_of(name.name)
    rows: dict[tuple[Any, ...], tuple[str, Row]] = {}
    for place, sample in samples:
        try:
            row = {"model": model, "family": task} | _row(sample)
            row |= {ours: _cell(_field(sample, theirs)) for ours, theirs in columns.items()}
        except InputError as error:
            raise InputError(f"{name}, {place}: {error}") from None
        if len(tasks) > 1:
            row |= {key: f"{task}/{row[key]}" for key in ("id", "group") if row.get(key)}
        # A task with several filters logs each question once for each, with the same raw reply.
        rows.setdefault((sample["doc_id"], *row.values()), (place, row))
    found = list(rows.values())
    if "group" not in columns:
        groups = rotation_groups([row["index"] for _, row in found])
        for (_, row), group in zip(found, groups, strict=True):
            row["group"] = group and f"{task}/{group}"
    header = dict.fromkeys((column for _, row in found for column in row), "")
    warnings = []
    if len(tasks) > 1:
        warnings.append(
            f"the tasks {', '.join(tasks)} count as one data set. To keep them apart, give each "
            "an import of its own"
        )
    if "logit_a" in header:
        warnings.append(
            "lmms-eval logs a loss for each option, whose negative is read as its logit. Many of "
            "its models average that over the option's tokens, which flattens the softmax"
        )
    return [(place, header | row) for place, row in found], warnings


def _samples(path: Path) -> tuple[list[tuple[str, Sample]], str | None]:
    """Each sample after its place, and the model's name if the file itself has it."""
    refuse_if_larger(path, MOST_BYTES)
    text, model = read_text(path), None
    if path.suffix.lower() == ".jsonl":
        lines = ((f"line {n}", line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
        samples = [(place, parse_json(line, f"{path}, {place}")) for place, line in lines]
    else:
        whole = parse_json(text, str(path))
        logs = whole.get("logs", []) if isinstance(whole, dict) else whole
        samples = [(f"record {n}", sample) for n, sample in enumerate(logs, 1)]
        if isinstance(whole, dict) and isinstance(arguments := whole.get("args"), dict):
            named = _MODEL_ARGUMENT.search(str(arguments.get("model_args")))
            model = named[1] if named else arguments.get("model")
    for place, sample in samples or [("its list 'logs'", None)]:
        if not (isinstance(sample, dict) and isinstance(sample.get("doc_id"), str)):
            raise InputError(f"{path}, {place}: not a sample of lmms-eval, which has a 'doc_id'.")
    return samples, model


def _row(sample: Sample) -> Row:
    # Many tasks copy the question's fields into a metric, which stands in for a missing "doc".
    copies = (own for own in sample.values() if isinstance(own, dict) and "question" in own)
    doc = sample["doc"] if isinstance(sample.get("doc"), dict) else {}
    about = {key: value for own in (*copies, doc) for key, value in own.items()}
    prompt, target = _cell(sample.get("input")), _cell(sample.get("target"))
    options = _options(about) or _prompted_options(prompt, target)
    if not options and target.lower() in _NO_TARGET:
        target = _cell(doc.get("answers"))
    row = {
        "id": sample["doc_id"],
        "index": _cell(about.get("index")),
        "question": _cell(about.get("question")) or prompt,
        "options": Listed(options),
        "reference": references_in(target),
    }
    responses = sample.get("resps", sample.get("filtered_resps"))
    if responses is None:
        raise InputError("this sample has no 'resps' and no 'filtered_resps'.")
    if (losses := _losses(responses)) is None:
        return row | {"reply": Listed(_texts(responses))}
    if not 2 <= len(losses) <= len(ascii_uppercase):
        raise InputError("it holds a log-likelihood, and neither a reply nor 2 to 26 options'.")
    logits = zip(ascii_uppercase.lower(), losses, strict=False)
    return row | {f"logit_{letter}": repr(-loss) for letter, loss in logits}


def _options(about: Sample) -> tuple[str, ...]:
    for key in ("options", "choices"):
        if len(parts := listed(_cell(about.get(key))) or ()) > 1:
            return parts
    cells = (_cell(about.get(letter)) for letter in ascii_uppercase)
    lettered = tuple(takewhile(lambda cell: cell not in ("", "nan"), cells))
    return lettered if len(lettered) > 1 else ()


def _prompted_options(prompt: str, target: str) -> tuple[str, ...]:
    """The last run of lines "A. ...", "B. ..." in the prompt, if the target is one of them."""
    options: list[str] = []
    for letter, text in _OPTION_LINE.findall(prompt):
        if letter == "A":
            options = [text]
        elif ascii_uppercase.index(letter) == len(options):
            options.append(text)
    named = target.strip("()") in (*ascii_uppercase[: len(options)], *options)
    return tuple(options) if len(options) > 1 and named else ()


def _losses(responses: Any) -> list[float] | None:
    """A task of the type multiple_choice logs, for each option, a loss and a true or false."""
    texts = list(_texts(responses))
    losses, flags = [as_number(text) for text in texts[::2]], texts[1::2]
    are_pairs = len(losses) == len(flags) and {*flags} <= {"True", "False"} and None not in losses
    return [loss for loss in losses if loss is not None] if texts and are_pairs else None


def _texts(nested: Any) -> Iterator[str]:
    if isinstance(nested, list):
        for part in nested:
            yield from _texts(part)
    else:
        yield _cell(nested)


def _field(sample: Sample, dotted: str) -> Any:
    value: Any = sample
    for key in dotted.split("."):
        if not (isinstance(value, dict) and key in value):
            has = ", ".join(value) if isinstance(value, dict) else "no fields"
            raise InputError(f"'columns' names {dotted!r}, but in place of {key!r} it has {has}.")
        value = value[key]
    return value


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return Listed(map(_cell, value))
    return "" if value is None or value != value else str(value).strip()
