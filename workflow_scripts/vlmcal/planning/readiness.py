"""Check that every model of a study answers, before a step that cannot be undone."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
from PIL import Image
from safetensors import SafetensorError

from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.requests import Draws, Readout, Request
from vlmcal.engine.runner import Record
from vlmcal.engine.stored import records_folder
from vlmcal.errors import InputError, bullets
from vlmcal.judging import llm, nli
from vlmcal.judging.verdicts import verdicts_folder
from vlmcal.models.snapshots import model_folder
from vlmcal.models.spec import JudgeSpec, ModelSpec
from vlmcal.planning.inputs import Models
from vlmcal.planning.project import Project
from vlmcal.planning.shards import ModelJob, asking_of, plan_model_jobs
from vlmcal.planning.side_jobs import plan_side_jobs
from vlmcal.progress import say
from vlmcal.strategies.asking import list_asks
from vlmcal.strategies.parsers.trimming import without_reasoning
from vlmcal.strategies.question import Asking
from vlmcal.strategies.readouts import is_low_mass
from vlmcal.strategies.unscored import Verdict
from vlmcal.study.schema import Study

# The trial shows a blank image and this question, so that no test item leaves before its time.
TRIAL = {"image_id": "blank", "question": "Is it grey?", "kind": "closed", "wording": "original"}
BLANK_SIZE = (224, 224)


def check_models_answer(project: Project, models: Models, store: Path) -> None:
    """A server is always asked. A model with files is loaded only if it has no stored work."""
    study, file, folder = project.study, project.file, project.file.absolute().parent
    jobs = plan_model_jobs(study, project.items, models.vision)
    jobs += plan_side_jobs(project, models.vision)
    problems: list[str] = []
    for name, spec in models.vision.items():
        own = [job for job in jobs if job.model == name]
        with _noting(problems, name):
            if not (spec.has_files and _has_answered(spec, own, folder, store)):
                try_out(name, spec, trial_requests(study, name, spec, own), folder)
    if models.judge:
        with _noting(problems, "the judge"):
            _check_judge(models.judge, folder, store)
    if models.embedder:
        with _noting(problems, "the embedder"):
            model_folder(models.embedder.id, models.embedder.revision, folder)
    if problems:
        raise InputError(
            f"{file} stays sealed, because not every model answers:{bullets(problems)}\n"
            "Mend that, amend the protocol if the study changes, and unseal again."
        )


@contextmanager
def _noting(problems: list[str], name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(f"{name}: {error}")


def _has_answered(spec: ModelSpec, jobs: list[ModelJob], folder: Path, store: Path) -> bool:
    """Whether a local model has work in the store. It raises if the weights are gone."""
    model_folder(spec.id, spec.revision, folder)
    outputs = (store / job.rule / f"{job.digest}.parquet" for job in jobs)
    return records_folder(store, spec).exists() or any(map(Path.exists, outputs))


def try_out(name: str, spec: ModelSpec, requests: list[Request], folder: Path) -> None:
    if not requests:  # an assistant that nothing uses
        return
    if spec.server and spec.server.base_url is None:
        raise InputError("give the address of its server: 'server: {base_url: ...}'.")
    say(f"Asking {name} about a blank image")
    answering = Answering(open_runner(spec, folder), 1)
    prepared = answering.runner.look(Image.new("RGB", BLANK_SIZE, "grey"))
    answering.runner.check(requests[0], prepared)
    for batch in answering.batches(requests, {request.view: prepared for request in requests}):
        for request, record in batch.items():
            _check_record(request, record, is_served=bool(spec.server))


def trial_requests(study: Study, name: str, spec: ModelSpec, jobs: list[ModelJob]) -> list[Request]:
    """One request, of one draw, for each role in which the study uses the model."""
    settings: list[Asking] = [job.settings for job in jobs]
    if study.rivals and name in study.rivals.models:  # whose jobs are planned only once unsealed
        settings.append(asking_of(study, name, spec, [Verdict.name]))
    by_role: dict[str, Request] = {}
    for own in {tuple(own.roles): own for own in settings}.values():
        unfiltered = own.model_copy(update={"only": None})
        for ask in list_asks(pl.DataFrame([TRIAL]), unfiltered):
            by_role.setdefault(ask.role, ask.request)
    return [
        replace(request, task=replace(request.task, n=1))
        if isinstance(request.task, Draws)
        else request
        for request in by_role.values()
    ]


def _check_record(request: Request, record: Record, *, is_served: bool) -> None:
    if "draws" in record:
        text = record["draws"][0]["text"]
        if text.strip() and not without_reasoning(text):
            raise InputError("its tokens ran out while it was reasoning. Turn its thinking off.")
    elif any(map(math.isnan, record["option_logprobs"])):
        raise InputError("its readout overflowed. Set its 'dtype' to float32.")
    elif is_served and isinstance(request.task, Readout) and is_low_mass(record["option_logprobs"]):
        raise InputError(
            "its readout put almost no probability on the options. Turn its thinking off, or "
            "set its 'letter_prefix', such as 'Answer:'."
        )


def _check_judge(spec: JudgeSpec, study_folder: Path, store: Path) -> None:
    folder = model_folder(spec.id, spec.revision, study_folder)
    if not verdicts_folder(store, spec).exists():
        try_judge(spec, folder)


def try_judge(spec: JudgeSpec, folder: Path) -> None:
    say("Asking the judge about a pair of words")
    load, texts = (llm.load_scorer, 1) if spec.kind == "llm" else (nli.load_scorer, 2)
    try:
        (margin,) = load(spec, folder)([("Grey is grey.",) * texts])
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"it could not be loaded ({error}).") from None
    if not math.isfinite(margin):
        raise InputError("its verdict overflowed. Set its 'dtype' to float32.")
