"""Make a deposit of a study's verified results."""

import json
import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.atomic import atomic
from vlmcal.data.datasets import locate_images
from vlmcal.data.embedded import ImageFile, map_images
from vlmcal.data.hashed import load_hashed
from vlmcal.deposit import archive, crate, manifest, study_files
from vlmcal.deposit.comparing import difference
from vlmcal.deposit.draft import Draft
from vlmcal.deposit.frames import ITEM, under_seal, with_plain_file_names
from vlmcal.deposit.jobs import Made, in_deposit, jobs_behind, place_of
from vlmcal.deposit.manifest import IN_STORE, RESULTS, Manifest, Step
from vlmcal.deposit.private import HOST, STAND_INS, Private
from vlmcal.deposit.replay import Order, replay
from vlmcal.digests import file_digest, path_digest, visible_files
from vlmcal.errors import InputError
from vlmcal.planning.plan import Plan
from vlmcal.provenance import ledger, sidecar
from vlmcal.provenance.chain import Chain
from vlmcal.provenance.sidecar import Record

# Those of a job's packages that a rebuild runs.
COMPUTING = (
    *("python", "vlmcal", "numpy", "scipy", "polars", "scikit-learn"),
    *("matplotlib", "jinja2", "pillow"),
)
REPEAT_HIDDEN_STATES = ("features", "states")  # which the raw outputs hold already


def export(
    plan: Plan,
    written: dict[str, Any],
    out: Path,
    *,
    with_images: bool,
    allowed: list[str],
    licence: str | None,
) -> Manifest:
    """`written` holds the study's keys as its file and any `--config` give them."""
    jobs = jobs_behind(plan, with_images=with_images)
    records = _records_behind(jobs, plan)
    private = Private(allowed)
    private.learn_this_machine(plan.folder, plan.file, plan.site.store, *plan.site.data_roots)
    private.learn_from([written, plan.study.model_dump(mode="json"), plan.protocol.lock.events])
    private.learn_from(records)

    with (
        atomic(out, replace=False) as packed,
        tempfile.TemporaryDirectory(prefix=".vlmcal-export-", dir=out.parent) as folder,
    ):
        draft = Draft(Path(folder).resolve(), private)
        plugins = study_files.add_plugins(draft, plan)
        changed = _add_outputs(draft, jobs, plan)
        copied = {
            name: job.sort for job in jobs if not job.is_recomputed for name in _files(job, draft)
        }
        evidence = {*copied, *(n for n in draft.names if n.startswith(manifest.PLUGINS))}
        draft.refuse_what_is_private(evidence)

        study_files.add_study(draft, written, plugins)
        study_files.add_lock(draft, plan)
        study_files.add_corrections(draft, plan)
        _add_records(draft, jobs, records)
        if with_images:
            _add_images(draft, plan)
        recomputed = [job for job in jobs if job.is_recomputed]
        steps = [_step(job, private, plugins) for job in recomputed]
        for job, step in zip(recomputed, steps, strict=True):
            is_page = step.outputs[0].endswith(".html")  # which may quote any job's record
            if is_page or job.without_images or step.params != job.record["params"]:
                changed.update(step.outputs)
        _compute_again(draft, recomputed, steps, changed, plan)

        described = Manifest(
            study=private.scrubbed(plan.study.name, set()),
            created=sidecar.now(),
            sealed=plan.protocol.sealed,
            has_images=with_images,
            packages=_versions((job.record for job in recomputed), COMPUTING),
            templates=manifest.templates_digest(),
            copied=copied,
            changes=dict(sorted(draft.changes.items())),
            steps=steps,
        )
        draft.write(manifest.FILE, described.model_dump_json(indent=1) + "\n")
        digests = crate.describe(draft, described, plan, records, licence)
        draft.refuse_what_is_private(draft.names - evidence)
        archive.write_zip(packed, draft.folder, digests)
    return described


def _name(output: str) -> str:
    return posixpath.normpath(f"{RESULTS}/{output}")


def _files(job: Made, draft: Draft) -> list[str]:
    """The names in the deposit of all that a job wrote."""
    names = []
    for name in map(_name, job.outputs):
        inside = visible_files(draft.folder / name) if (draft.folder / name).is_dir() else None
        names += [name] if inside is None else [f"{name}/{own}" for own in inside]
    return names


def _records_behind(jobs: list[Made], plan: Plan) -> list[Record]:
    """A shared store's ledger also has other studies' jobs, which stay out of the deposit."""
    known = ledger.Ledger(plan.folder, plan.site.store)
    found = {job.record["id"]: job.record for job in jobs if job.sidecar}
    everything = {"id": "", "parents": list(found)}  # stands for a job that reads them all
    chain = Chain.behind(everything, known)
    return list(({own["id"]: own for own in [*chain.jobs[1:], *chain.lenders]} | found).values())


def _add_outputs(draft: Draft, jobs: list[Made], plan: Plan) -> set[str]:
    """Copy what the jobs wrote. This gives the names of the frames that had to be changed."""
    changed, sealed_items = set(), _sealed_items(plan)
    for job in jobs:
        for output in job.outputs:
            source, name = place_of(output, plan), _name(output)
            if not source.exists():  # no other job reads it, and a rebuild makes it again
                continue
            if source.is_dir():
                for own in visible_files(source):
                    draft.copy(f"{name}/{own}", source / own)
            else:
                draft.copy(name, source)
            if job.sidecar and path_digest(source) != job.record["outputs"][source.name]:
                raise InputError(f"{source} is not what its job wrote. Delete it, and run again.")
            is_frame = output.endswith(".parquet") and not output.startswith(IN_STORE)
            if is_frame and not job.is_recomputed and _clean_frame(draft, name, sealed_items):
                changed.add(output)
    return changed


def _sealed_items(plan: Plan) -> pl.DataFrame | None:
    if not plan.protocol.sealed:
        return None
    scans = (pl.scan_parquet(plan.folder / name, glob=False) for name in plan.frames("all_items"))
    return pl.concat(own.filter(label_source="sealed").select(ITEM) for own in scans).collect()


def _clean_frame(draft: Draft, name: str, sealed_items: pl.DataFrame | None) -> bool:
    file, kinds = draft.folder / name, set[str]()
    frame = pl.read_parquet(file.read_bytes())
    sealed = frame if sealed_items is None else under_seal(frame, sealed_items)
    plain = with_plain_file_names(sealed, draft.private, kinds)
    if not sealed.equals(frame):
        draft.note(name, "what would give a sealed label away was withheld")
    draft.note_replaced(name, kinds)
    if name in draft.changes:
        version = pl.read_parquet_metadata(file)["format_version"]
        plain.write_parquet(file, metadata={"format_version": version})
    return name in draft.changes


def _add_records(draft: Draft, jobs: list[Made], records: list[Record]) -> None:
    named = {f"{ledger.FOLDER}/{own['id']}.json": own for own in records}
    for name, record in (named | {job.sidecar: job.record for job in jobs if job.sidecar}).items():
        inputs = {
            role: {in_deposit(file): digest for file, digest in files.items()}
            for role, files in record["inputs"].items()
        }
        plain = record | {"host": STAND_INS[HOST], "inputs": inputs}
        if "paths" in record:
            plain["paths"] = list(map(in_deposit, record["paths"]))
        kinds = {HOST}
        text = json.dumps(draft.private.scrubbed(plain, kinds), indent=2)
        draft.write(_name(name), text + "\n", kinds)


def _add_images(draft: Draft, plan: Plan) -> None:
    """The images as the models saw them, which carry none of a camera's metadata."""
    ids: dict[str, str] = {}
    for name, items in plan.items.items():
        folder = locate_images(plan.spec_of(name).location, plan.site.data_roots)
        shown = items.filter(pl.col("split").ne_missing("test")) if plan.protocol.sealed else items
        ids |= {str(folder / file): own for file, own in shown.select("image", "image_id").rows()}

    def save(file: ImageFile) -> None:
        image = load_hashed(file, ids[str(file)], plan.study.images.max_side)
        image.info.clear()
        image.save(draft.add(f"images/{ids[str(file)]}.png"))

    once = {image_id: Path(file) for file, image_id in ids.items()}
    list(map_images(save, once.values()))


def _step(job: Made, private: Private, plugins: dict[str, str]) -> Step:
    record = job.record | (job.without_images or {})
    used = record.get("plugins", [])
    return Step(
        **{key: record[key] for key in ("id", "rule", "wildcards", "code_digest")},
        stage=job.stage,
        params=private.scrubbed(record["params"], set()),
        plugin_files=[*{plugins[own["source"]]: 0 for own in used if not own["package"]}],
        plugin_packages=sorted({own["package"] for own in used if own["package"]}),
        inputs=job.inputs,
        outputs=job.outputs,
    )


def _compute_again(
    draft: Draft, jobs: list[Made], steps: list[Step], changed: set[str], plan: Plan
) -> None:
    """Make the results that follow from what was changed, so that a rebuild arrives at them."""
    before = {name: file_digest(draft.folder / name) for job in jobs for name in _files(job, draft)}
    order = Order(
        deposit=draft.folder,
        results=draft.folder / RESULTS,
        steps=steps,
        runs_plugins=True,
        changed=changed,
    )
    if failure := replay(order, draft.folder).failure:
        raise InputError(
            f"once private values were taken out of the settings, {failure}\nIf a plug-in reads "
            "a file that a setting names, it cannot be rebuilt elsewhere. Keep a harmless value "
            "with --allow TEXT."
        )
    for job in jobs:
        for name in _files(job, draft):
            if job.stage in REPEAT_HIDDEN_STATES:
                draft.names.discard(name)
            elif file_digest(draft.add(name)) != before.get(name):
                _account_for(draft, name, plan.folder / name.removeprefix(f"{RESULTS}/"))


def _account_for(draft: Draft, name: str, original: Path) -> None:
    found = difference(original, draft.folder / name)
    if found is None:
        draft.copy(name, original)
    elif found.in_numbers:
        raise InputError(
            f"{original} would not keep its numbers in a deposit: {found.words}. If packages have "
            "changed since the run, run the study with --forceall. Otherwise a value that was "
            "taken for private decides them: keep it with --allow TEXT."
        )
    else:
        draft.note(name, "made again from the deposit's files")


def _versions(records: Iterable[Record], packages: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for name in packages:
            found[name] |= {record["packages"].get(name)} - {None}
        for own in record.get("plugins", ()):
            if own["package"]:
                name, _, version = own["package"].partition(" ")
                found[name].add(version)
    return {name: sorted(versions) for name, versions in found.items() if versions}
