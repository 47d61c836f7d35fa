"""Make a study's plan: read its data, settle its models, and list their jobs."""

import re
from contextlib import suppress
from pathlib import Path

from vlmcal.data.datasets import items_digest
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import digest
from vlmcal.errors import InputError
from vlmcal.models.finder import PINS, ModelFinder
from vlmcal.models.precision import Precisions
from vlmcal.models.presets import TILING
from vlmcal.models.snapshots import model_folder, read_json
from vlmcal.paths import for_shell
from vlmcal.planning.cluster import Cluster
from vlmcal.planning.plan import Plan
from vlmcal.planning.project import Project
from vlmcal.planning.shards import plan_model_jobs
from vlmcal.planning.side_jobs import plan_side_jobs
from vlmcal.progress import say
from vlmcal.protocol.review import protect_filled_sheets
from vlmcal.protocol.standing import locked_precisions, locked_revisions
from vlmcal.provenance.plugins import record_of
from vlmcal.site import MEMO, Site, store_of
from vlmcal.study.schema import Study


def make_plan(
    study: Study,
    file: Path,
    folder: Path,
    *,
    cluster: Cluster | None = None,
    fetch: bool = False,
    stand_ins: list[str] | None = None,
) -> Plan:
    """Plan a study. Only with `fetch` is anything downloaded or pinned.

    With `stand_ins` the plan serves only for estimates: those data sets have placeholders for
    items, and the study is not held to its lock.
    """
    store = store_of(folder.parent)
    if store != folder.parent / "store" and re.search(r"[{}]", str(store)):
        raise InputError(f"$VLMCAL_STORE is {store}, but Snakemake allows no braces in it.")
    memo = DigestMemo(store / MEMO)
    project = Project(study, file, memo, fetch=fetch, folder=folder, stand_ins=stand_ins or ())
    if not (project.sealed or project.lock.events):
        project.history.refuse_to_pass_a_seal(study.name)
    if fetch:
        project.history.preserve()
        protect_filled_sheets(study, file, folder, project.verdicts)
    if fetch and project.sealed and not project.lock.events:
        raise InputError(
            f"{file} asks for a sealed test split, so its protocol must be fixed before any "
            f"model runs: vlmcal protocol lock {for_shell(file)}"
        )

    locked = locked_revisions(project.lock)
    finder = ModelFinder(file.parent, folder / PINS, locked, memo, fetch=fetch)
    precisions = Precisions(
        store, cluster.gpu_dtype if cluster else None, locked_precisions(project.lock)
    )
    models = project.resolve_models(finder, precisions)
    protocol = project.protocol(models.revisions)
    if stand_ins is None:
        protocol.refuse_unrecorded_changes(file)
        protocol.refuse_a_false_seal(file)
    if fetch and project.lock.events:
        project.history.keep(project.lock)
    finder.download_weights()
    memo.save()
    plan = Plan(
        study=study,
        file=file,
        folder=folder,
        site=Site(store, file.parent, project.data_roots),
        cluster=cluster,
        contents={
            name: {"asked": items_digest(items.drop("references")), "all": items_digest(items)}
            for name, items in project.items.items()
        },
        origins=project.origins,
        failed=project.failed,
        skipped=project.data.skipped,
        snapshots=project.data.snapshots,
        verdicts=digest(project.verdicts),
        corrections=project.corrections,
        imports=project.imports,
        tasks=project.tasks,
        results=project.results,
        protocol=protocol,
        models=models,
        model_jobs=[
            *plan_model_jobs(study, project.items, models.vision),
            *plan_side_jobs(project, models.vision),
        ],
        plugins=list(map(record_of, study.used_plugins)),
        items=project.items,
        stand_ins=stand_ins or [],
    ).with_loads()
    _warn_of_unlike_tiles(plan)
    return plan


def _warn_of_unlike_tiles(plan: Plan) -> None:
    """A study that sets `keep_size` either way has made its choice."""
    perturbation = plan.study.perturbation
    if perturbation.preset != "hedge" or "keep_size" in perturbation.model_fields_set:
        return
    waiting = (job for job in plan.jobs_for("scores", rule="perturb") if not plan.is_finished(job))
    for name, spec in {job.model: job.settings.model for job in waiting}.items():
        with suppress(InputError):  # it has no files, or none yet
            folder = model_folder(spec.id, spec.revision, plan.site.study_folder)
            if (
                spec.image_splitting
                or read_json(folder / "config.json").get("model_type") in TILING
            ):
                say(
                    f"warning: {name} will cut some perturbed views into other tiles than their "
                    "clean image, which confounds VASE. To avoid that, set "
                    "'perturbation: {keep_size: true}'."
                )
