"""`vlmcal plan`: what a run would do, why, and at what cost."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table

from vlmcal import registry
from vlmcal.data.room import in_units, room_in
from vlmcal.errors import InputError
from vlmcal.models.hardware import listed_gpus
from vlmcal.snakemake_glue.command import completed, dry_run

if TYPE_CHECKING:
    from vlmcal.planning.estimates import Pending
    from vlmcal.planning.plan import Plan
    from vlmcal.planning.resources import Resources

Row = dict[str, Any]


def plan_study(study_file: Path, results: Path, flags: list[str], *, as_json: bool) -> int:
    flags = completed(flags)
    with ThreadPoolExecutor(max_workers=1) as background:
        trying = background.submit(dry_run, study_file, results, flags)
        # These take over a second to import, which passes while Snakemake makes its dry run.
        from vlmcal.planning.environments import refuse_missing_environments
        from vlmcal.planning.estimates import pending_downloads, sizes_on_the_hub
        from vlmcal.planning.resources import Resources
        from vlmcal.snakemake_glue.forecast import forecast
        from vlmcal.snakemake_glue.launch import plan_with_flags

        tried = trying.result()
    plan = plan_with_flags(study_file, results, flags)  # which names bad input, if there is any
    if tried.returncode:
        print(tried.stdout + tried.stderr, file=sys.stderr)
        return tried.returncode
    try:
        refuse_missing_environments(plan)
    except InputError as error:
        print(f"warning: a run would not start. {error}", file=sys.stderr)
    pending = pending_downloads(plan)
    resources = Resources(plan, listed=sizes_on_the_hub(pending))
    jobs = list(forecast(plan, resources, tried.stdout))
    found = {
        "jobs": jobs,
        **_total([job for job in jobs if "model" in job]),
        "shared_requests": sum(job.get("shared_requests", 0) for job in jobs),
        "model_loads": sum(job.get("loads_model", 0) for job in jobs),
        "estimates": _estimates(plan, resources, pending, jobs),
        "unknown": list(_unknown(plan, resources, pending, jobs)),
    }
    if as_json:
        print(json.dumps(found))
    elif jobs:
        _show(found)
    else:
        print("Nothing would run: every result is up to date.")
    return 0


def _total(jobs: list[Row]) -> Row:
    untimed = [job for job in jobs if job["device_hours"] is None]
    return {
        "requests": {k: sum(job["requests"][k] for job in jobs) for k in ("to_compute", "stored")},
        "device_hours": sum(job["device_hours"] or 0 for job in jobs),
        "untimed_requests": sum(job["requests"]["to_compute"] for job in untimed),
    }


def _estimates(
    plan: "Plan", resources: "Resources", pending: list["Pending"], jobs: list[Row]
) -> Row:
    from vlmcal.planning.estimates import HOURS_BASIS, disk_needs

    places = disk_needs(plan, resources.workload, pending) if jobs else []
    return {
        "datasets": plan.stand_ins,
        "downloads": [
            {"kind": own.kind, "name": own.name, "bytes": own.size, "basis": own.basis}
            for own in pending
        ],
        "disk": [
            {"name": name, "folder": str(folder), "bytes": size, "files": files}
            | {"free_bytes": room_in(folder).size}
            for name, folder, size, files in places
            if files
        ],
        "gpu_hours": _estimated_hours(jobs),
        "gpu_hours_basis": HOURS_BASIS,
    }


def _estimated_hours(jobs: list[Row]) -> float:
    return float(sum(job.get("estimated_gpu_hours") or 0 for job in jobs))


def _unknown(
    plan: "Plan", resources: "Resources", pending: list["Pending"], jobs: list[Row]
) -> Iterator[str]:
    """A phrase for each thing that the figures leave out or have to guess."""
    from vlmcal.planning.resources import UNKNOWN_BILLIONS
    from vlmcal.planning.stand_ins import UNDECLARED

    if plan.stand_ins:
        yield (
            f"the items of {', '.join(plan.stand_ins)}, until they are downloaded. The jobs and "
            "requests are estimates, which take nothing of these as stored or as held to a lock"
        )
    for name in plan.stand_ins:
        if not registry.format[plan.study.datasets[name].format].contents:
            yield f"the size of {name}, which counts as {UNDECLARED.closed + UNDECLARED.open} items"
    if sizeless := [own.name for own in pending if own.size is None]:
        yield f"the size of {', '.join(sizeless)}, which the downloads and the disk leave out"
    uncounted = {own.name for own in pending if not own.billions}
    for name, model in plan.study.all_models.items():
        if model.id in uncounted and not model.size:
            yield f"the parameters of {name}, which count as {UNKNOWN_BILLIONS:g}B. Set its 'size'"
    if any(own.kind == "model" for own in pending):
        yield "whether the models can be downloaded. 'vlmcal doctor' finds that out"
    untimed = [job for job in jobs if "model" in job and job["device_hours"] is None]
    if others := dict.fromkeys(j["model"] for j in untimed if j["estimated_gpu_hours"] is None):
        yield f"the hours of {', '.join(others)}, on a CPU or a server, until there are timings"
    if _estimated_hours(jobs) and not (plan.cluster or listed_gpus()):
        yield "the hours on this machine, which has no NVIDIA GPU. The estimate is for H100s"
    is_judged = any(job["rule"] == plan.judge_rule for job in jobs)
    if is_judged and plan.models.judge and (untimed or resources.workload.judge_needs_model()):
        yield "the judge's hours and verdicts, which depend on the models' answers"


def _hours(jobs: list[Row]) -> str:
    timed, estimated = sum(job["device_hours"] or 0 for job in jobs), _estimated_hours(jobs)
    neither = (job for job in jobs if job["device_hours"] is job["estimated_gpu_hours"] is None)
    parts = [f"{timed:.3g}"] if timed else []
    if estimated:
        parts.append(f"{float(f'{estimated:.2g}'):g} (estimate)")
    if untimed := sum(job["requests"]["to_compute"] for job in neither):
        parts.append(f"{untimed} requests with no timings yet" if parts else "no timings yet")
    return ", and ".join(parts) or "0"


def _show(found: Row) -> None:
    jobs, estimates, console = found["jobs"], found["estimates"], Console(markup=False)
    is_rough = bool(estimates["datasets"])
    rules = Table("Rule", "Jobs", "Why", title="Jobs (estimates)" if is_rough else None)
    for (rule, why), count in Counter((job["rule"], job["why"]) for job in jobs).items():
        rules.add_row(rule, str(count), why)
    asking = [job for job in jobs if "model" in job]
    for table in (rules, _models(asking), _downloads(estimates), _disk(estimates)):
        if table.row_count:
            console.print(table)

    about = "About " if is_rough else ""
    print(
        f"{about}{len(jobs)} jobs, {found['requests']['to_compute']} requests to compute. "
        f"Device hours: {_hours(asking)}."
    )
    if shared := found["shared_requests"]:
        print(
            f"Entries of one checkpoint save {about.lower()}{shared} requests by sharing them. A "
            "shared request counts once, under the first entry that asks it."
        )
    if loads := found["model_loads"]:
        print(f"Jobs that load a vision model: {about.lower()}{loads}.")
    if estimates["gpu_hours"]:
        print(f"The estimate of hours is {estimates['gpu_hours_basis']}.")
    for own in estimates["disk"]:
        if own["free_bytes"] is not None and own["free_bytes"] < own["bytes"]:
            print(f"{own['folder']} has too little room for the {own['name']}.")
    for phrase in found["unknown"]:
        print(f"Not known: {phrase}.")


def _models(jobs: list[Row]) -> Table:
    from vlmcal.planning.cluster import gpus_of

    by_model = defaultdict(list)
    for job in jobs:
        by_model[job["model"]].append(job)
    table = Table("Model", "Outputs", "To compute", "Stored", "GPUs", "Device hours")
    for name, own in sorted(by_model.items()):
        gpus = max(gpus_of(job["resources"]) for job in own)
        counts = map(str, (len(own), *_total(own)["requests"].values(), gpus or "-"))
        table.add_row(name, *counts, _hours(own))
    return table


def _downloads(estimates: Row) -> Table:
    sizes = [own["bytes"] for own in estimates["downloads"]]
    total = ("at least " if None in sizes else "") + in_units(sum(filter(None, sizes)))
    table = Table("Download", "Size", "From", title=f"Downloads (estimates): {total}")
    table.columns[0].overflow = "fold"
    for own in estimates["downloads"]:
        table.add_row(own["name"], _size(own["bytes"]), own["basis"])
    return table


def _disk(estimates: Row) -> Table:
    table = Table("For", "Folder", "Size", "Files", "Free", title="Disk (estimates)")
    table.columns[1].overflow = "fold"
    for own in estimates["disk"]:
        size, free = _size(own["bytes"] or None), _size(own["free_bytes"])
        table.add_row(own["name"], own["folder"], size, str(own["files"]), free)
    return table


def _size(size: int | None) -> str:
    return "not known" if size is None else in_units(size)
