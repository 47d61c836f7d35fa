"""What a run will download, store and cost, as far as that can be told before it starts."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants

from vlmcal import registry
from vlmcal.data.downloads import room_needed
from vlmcal.data.questions import wordings
from vlmcal.engine.record_files import FULL_BYTES
from vlmcal.engine.requests import Draws, Request
from vlmcal.engine.stored import records_folder
from vlmcal.models import snapshots
from vlmcal.models.finder import UNRESOLVED, files_for
from vlmcal.models.hardware import weights_gb
from vlmcal.models.spec import Pinned
from vlmcal.paths import with_home
from vlmcal.planning.plan import Plan
from vlmcal.planning.shards import ModelJob
from vlmcal.planning.stand_ins import UNDECLARED
from vlmcal.planning.workload import Workload
from vlmcal.strategies.asking import list_asks

# Counting the operations of the medical study at 640 pixels gave about 30 H100 hours: 23.2 for its
# 321,920 requests and 6.7 for 288 loads. These rates give that sum back. Nothing was measured.
SECONDS_PER_REQUEST, SECONDS_PER_LOADED_BILLION = 0.138, 3.96
H100_GB = 80
HOURS_BASIS = (
    "scaled by requests, loads and model size from a calculation for the medical study on H100s, "
    "with 640-pixel images and 288 loads. It is not measured: allow a factor of two, and more for "
    "larger images or slower GPUs"
)
# Means of the PNGs of 80 images of the medical study, at full size and at 640 pixels.
IMAGE_BYTES, IMAGE_BYTES_AT_640 = 320_000, 195_000
REQUEST_BYTES, DRAW_BYTES, TOKEN_BYTES, HIDDEN_STATE_BYTES = 600, 60, 25, 22_000
SHARE_OF_TOKENS_USED = 0.25  # of a reply's cap
RECORD_FOLDERS, IMAGE_FOLDERS = 16, 256
STEP_BYTES, STEP_FILES = 100_000, 10  # of a job without a model, with its log and its records
SAMPLED_ITEMS = 50  # whose requests stand for those of a whole data set


class Pending(NamedTuple):
    """A data set or a model that a run would download."""

    kind: str  # "data" or "model"
    name: str
    size: int | None  # in bytes
    basis: str  # where the size comes from, or why there is none
    room: int  # the bytes that it needs while it is unpacked
    files: int
    billions: float | None = None  # of parameters, if the Hub tells


class Place(NamedTuple):
    """What a run adds to one folder."""

    name: str
    folder: Path
    size: int
    files: int


def pending_downloads(plan: Plan) -> list[Pending]:
    """Only the Hub is asked, and only for the sizes of models that are not here."""
    study, models = plan.study, plan.models
    wanted: list[tuple[Pinned | None, str, float | None]] = [
        (spec, "release" if spec.release else "vlm", study.all_models[name].size)
        for name, spec in models.vision.items()
        if spec.has_files
    ]
    wanted += [(models.judge, "any", None), (models.embedder, "any", None)]
    absent = {
        (spec.id, spec.revision): (spec, purpose, size)
        for spec, purpose, size in wanted
        if spec and not is_here(spec, plan.site.study_folder)
    }
    with ThreadPoolExecutor(16) as pool:
        weights = list(pool.map(lambda own: _pending_model(*own), absent.values()))
    by_path = {study.datasets[name].path: name for name in plan.stand_ins}
    return [*(_pending_data(plan, name) for name in by_path.values()), *weights]


def is_here(spec: Pinned, study_folder: Path) -> bool:
    folder = snapshots.local_folder(spec.id, study_folder)
    return bool(folder or snapshots.cached_snapshot(spec.id, spec.revision))


def sizes_on_the_hub(pending: Iterable[Pending]) -> Mapping[str, float]:
    return {own.name: own.billions for own in pending if own.billions}


def gpu_hours(billions: float, gpus: int, requests: int, loads: float) -> float:
    """The hours on H100s of a model with no timings on record. `HOURS_BASIS` says how rough."""
    work = SECONDS_PER_REQUEST * requests * (0.5 + billions / 16)
    return gpus * (work + SECONDS_PER_LOADED_BILLION * billions * loads) / 3600


def disk_needs(plan: Plan, workload: Workload, pending: list[Pending]) -> list[Place]:
    """Downloads of unknown size count as nothing."""
    data, models = ([own for own in pending if own.kind == kind] for kind in ("data", "model"))
    fetched = (
        Place(name, folder, sum(own.room for own in owns), sum(own.files for own in owns))
        for name, folder, owns in (
            ("data", _data_folder(plan), data),
            ("model cache", Path(constants.HF_HUB_CACHE), models),
        )
    )
    return [*fetched, *_written(plan, workload)]


def _pending_data(plan: Plan, name: str) -> Pending:
    data_format = registry.format[plan.study.datasets[name].format]
    sizes = [part.size for part in data_format.downloads if part.size]
    is_known = bool(sizes) and len(sizes) == len(data_format.downloads)
    return Pending(
        "data",
        name,
        sum(sizes) if is_known else None,
        "its format's figure" if is_known else "its format does not say",
        room_needed(data_format.downloads),
        (data_format.contents or UNDECLARED).files,
    )


def _pending_model(spec: Pinned, purpose: str, billions: float | None) -> Pending:
    revision = spec.revision.removeprefix(f"{UNRESOLVED}:{spec.id}@")
    try:
        listing = snapshots.list_on_hub(spec.id, revision, files_for(purpose))
    except snapshots.HUB_ERRORS:
        why = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "the Hub did not list it"
        size = round(1e9 * weights_gb(billions, "bfloat16")) if billions else None
        basis = f"{billions:g}B weights of 16 bits; {why}" if billions else why
        return Pending("model", spec.id, size, basis, size or 0, 40)
    size, files = sum(listing.lacking.values()), 3 * len(listing.lacking)  # file, link and lock
    return Pending("model", spec.id, size, "the Hub's list", size, files, listing.billions)


def _data_folder(plan: Plan) -> Path:
    root = plan.site.data_roots[0]
    paths = (root / with_home(plan.study.datasets[name].path) for name in plan.stand_ins)
    return next(paths, root / "any").parent


def _written(plan: Plan, workload: Workload) -> tuple[Place, Place]:
    unfinished = (job.digest for job in plan.model_jobs if not plan.is_finished(job))
    jobs = list(map(plan.model_job, dict.fromkeys(unfinished)))  # entries may have a job in common
    alike = {_likeness(job): job for job in jobs}
    each = {key: _bytes_per_request(plan, job) for key, job in alike.items()}
    records = sum(workload.missing(job) * each[_likeness(job)] for job in jobs)
    outputs = sum(job.requests * each[_likeness(job)] for job in jobs) / 3

    parts = {dataset for job in jobs for dataset, _ in job.parts}
    images = len({image for name in parts for image in plan.items[name]["image_id"]})
    side = plan.study.images.max_side or math.inf
    pictures = images * min(IMAGE_BYTES, IMAGE_BYTES_AT_640 * (side / 640) ** 2)
    checkpoints = {records_folder(plan.site.store, job.settings.model) for job in jobs}
    record_folders = len(checkpoints) * min(RECORD_FOLDERS, images)
    results, study = plan.results, plan.study
    steps = len([*results.statistics, *results.tables, *results.figures])
    steps += (len(study.models) + 3) * (len(study.datasets) + 1)
    # Each job has an output, a sidecar and a record in the ledger, which the results copy.
    store_files = 3 * len(jobs) + 2 * record_folders + records / FULL_BYTES
    store_files += images + min(images, IMAGE_FOLDERS) + steps
    return (
        Place("store", plan.site.store, round(records + outputs + pictures), round(store_files)),
        Place(
            "results",
            plan.folder,
            round(outputs + pictures + steps * STEP_BYTES),
            images + 4 * len(jobs) + steps * STEP_FILES,
        ),
    )


def _likeness(job: ModelJob) -> tuple[str, ...]:
    return job.model, job.parts[0][0], *job.settings.roles


def _bytes_per_request(plan: Plan, job: ModelJob) -> float:
    """The items are the data set's own, since a choice's options set its passes and length."""
    items = plan.items[job.parts[0][0]]
    sample = wordings(items.gather_every(math.ceil(items.height / SAMPLED_ITEMS)))
    asks = list_asks(sample, job.settings.model_copy(update={"only": None}))
    return sum(_record_bytes(ask.request) for ask in asks) / len(asks) if asks else REQUEST_BYTES


def _record_bytes(request: Request) -> float:
    task, asked = request.task, REQUEST_BYTES + len(request.prompt)
    if not isinstance(task, Draws):
        return asked + HIDDEN_STATE_BYTES
    return asked + task.n * (DRAW_BYTES + TOKEN_BYTES * SHARE_OF_TOKENS_USED * task.max_tokens)
