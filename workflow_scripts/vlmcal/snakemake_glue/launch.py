"""Find the study that Snakemake was started for, and prepare its jobs' environment."""

import gc
import io
import json
import os
import shutil
import sys
from argparse import Namespace
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from snakemake.cli import parse_args, parse_config

from vlmcal.atomic import atomic, write_atomically
from vlmcal.digests import digest
from vlmcal.engine.finished import set_aside_damaged_outputs
from vlmcal.errors import InputError, exit_on_input_error
from vlmcal.locations import PACKAGE
from vlmcal.planning.cluster import read_cluster
from vlmcal.planning.environments import refuse_missing_environments
from vlmcal.planning.making import make_plan
from vlmcal.planning.plan import Plan
from vlmcal.planning.resources import Resources
from vlmcal.planning.stand_ins import awaited_datasets
from vlmcal.provenance import origin, sidecar
from vlmcal.snakemake_glue import cache, failures, left_jobs
from vlmcal.snakemake_glue.executor import use_for_slurm
from vlmcal.snakemake_glue.flags import ESTIMATING, only_looks, singled_out
from vlmcal.snakemake_glue.relay import Relay
from vlmcal.snakemake_glue.run_lock import end_with_parent, occupy, refuse_windows
from vlmcal.snakemake_glue.wiring import RECEIPTS, STAMP, Wiring
from vlmcal.study.loading import load_study
from vlmcal.study.schema import Study

FROZEN = "VLMCAL_PLAN"


def load_workflow(workflow: Any) -> tuple[Plan, Wiring]:
    gc.freeze()  # so that the collector does not walk every imported module again while planning
    if relay := Relay.current:
        relay.attach(workflow)
    with exit_on_input_error():
        refuse_windows()
        end_with_parent()
        if frozen := os.environ.get(FROZEN):
            plan = Plan.thawed(Path(frozen).read_bytes())
        else:
            plan = _plan_and_prepare(workflow)
        cached = _prepare_cache(workflow, plan)
    plan.site.export()
    _choose_python(workflow, plan.folder)
    if workflow.overwrite_workdir is not None:  # `--directory` switches `workdir:` off
        os.chdir(plan.folder)
    wiring = Wiring(plan, cached=cached, on_node=bool(frozen))
    workflow.config["caption"] = wiring.caption  # all that a caption's template can reach
    if relay:
        relay.follow(plan, wiring.workload)
    return plan, wiring


def snakemake_settings(flags: list[str]) -> Namespace:
    """The flags with their profiles applied. A workflow learns its executor only once loaded."""
    with redirect_stderr(io.StringIO()) as said:
        try:
            settings: Namespace = parse_args(flags)[1]
        except SystemExit:
            raise InputError(said.getvalue().strip().rpartition("\n")[2]) from None
    return settings


def study_with(study_file: Path, settings: Namespace) -> Study:
    """The study, with the keys that `--config` overrides."""
    return load_study(study_file, parse_config(settings.config))


def plan_with_flags(study_file: Path, results: Path, flags: list[str]) -> Plan:
    """The plan that a run with these flags would make, without starting one."""
    settings = snakemake_settings(flags)
    study = study_with(study_file, settings)
    cluster = read_cluster() if settings.executor == "slurm" else None
    file, folder = study_file.absolute(), results.resolve() / study.name
    awaited = awaited_datasets(study, file) or None
    plan = make_plan(study, file, folder, cluster=cluster, stand_ins=awaited)
    return plan.with_loads(singled_out(settings))


def _plan_and_prepare(workflow: Any) -> Plan:
    file, overrides = _study_file(workflow), workflow.config_settings.config
    study = load_study(file, overrides)
    folder = Path(os.environ.get("VLMCAL_RESULTS") or "results").resolve() / study.name
    from_shell = "snakemake" in sys.argv[0]
    settings = snakemake_settings(sys.argv[1:]) if from_shell else None
    on_cluster = settings is not None and settings.executor == "slurm"
    looking = workflow.output_settings.dryrun or only_looks(sys.argv[1:])
    running = workflow.is_main_process and not looking
    cluster = read_cluster() if on_cluster else None
    awaited = awaited_datasets(study, file) if looking and ESTIMATING in os.environ else None
    plan = make_plan(study, file, folder, cluster=cluster, fetch=running, stand_ins=awaited or None)
    if workflow.is_main_process:  # in a dry run too, which would otherwise show nothing to do
        set_aside_damaged_outputs(plan.site.store, map(plan.stored_output, plan.model_jobs))
    plan = plan.with_loads(singled_out(settings) if settings else ())
    Resources(plan).refuse_what_cannot_fit()
    if running:
        refuse_missing_environments(plan)
    try:
        if not (folder / STAMP).exists():
            write_atomically(folder / STAMP, "")
        if running:
            occupy(folder)
            left_jobs.cancel(folder)
            failures.list_at_exit(workflow, plan)
            cache.copy_linked_results(folder, plan.site.store)  # that a killed run has left
            shutil.rmtree(folder / RECEIPTS, ignore_errors=True)  # likewise
            origin.write(folder, file, overrides, on_cluster=on_cluster)
        if running and cluster:
            use_for_slurm(cluster, folder, plan.site.store, file, Path.cwd(), PACKAGE)
            frozen = folder / ".snakemake" / "plans" / f"{digest(plan.frozen())[:16]}.json"
            write_atomically(frozen, plan.frozen())
            os.environ |= {FROZEN: str(frozen), sidecar.GIT_STATE: json.dumps(sidecar.git_state())}
    except OSError as error:
        raise InputError(
            f"cannot write in {folder} ({error.strerror}). Make room, or use another --results."
        ) from None
    return plan


def _study_file(workflow: Any) -> Path:
    """$VLMCAL_STUDY (set by `vlmcal run`), else `--configfile`, else the demo."""
    named = [Path(file) for file in workflow.config_settings.configfiles]
    named += [Path(os.environ["VLMCAL_STUDY"])] if os.environ.get("VLMCAL_STUDY") else []
    if len(named) > 1:
        raise InputError(f"one run takes one study, not {' and '.join(map(str, named))}.")
    beside = Path("config.yaml")
    demo = beside if beside.exists() else Path(str(workflow.basedir)) / beside
    return (named[0] if named else demo).absolute()


def _prepare_cache(workflow: Any, plan: Plan) -> bool:
    """Whether every rule is to be cached. Unless told otherwise, the cache lies in the store."""
    rules = workflow.workflow_settings.cache
    if rules is None:
        return False
    if plan.cluster and not rules:
        raise InputError(
            "under SLURM a bare --cache stores nothing. Name the rules, or use 'vlmcal run'."
        )
    folder = cache.cache_folder(plan.site.store)
    folder.mkdir(parents=True, exist_ok=True)
    os.environ[cache.VARIABLE] = str(folder)
    if workflow.is_main_process:
        cache.set_aside_damaged_entries(plan.site.store)
    return not rules


def uses_conda(deployment: Any) -> bool:
    """Snakemake 9 names its deployment methods by an enum, and its successor by strings."""
    methods = getattr(deployment, "deployment_methods", None)
    methods = deployment.deployment_method if methods is None else methods
    return any(getattr(method, "name", method).lower() == "conda" for method in methods)


def _choose_python(workflow: Any, folder: Path) -> None:
    """Jobs use this interpreter, or under conda their environment's own."""
    os.environ["VLMCAL_PYTHON"] = sys.executable
    if uses_conda(workflow.deployment_settings):
        # A folder with this package alone, so that none installed beside it leaks in.
        link = folder / ".snakemake" / "python" / "vlmcal"
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.resolve() != PACKAGE.resolve():
            link.unlink(missing_ok=True)
            link.symlink_to(PACKAGE)
        # Snakemake clears $PYTHONPATH for a job with an environment, so a script sets it again.
        launcher = link.with_name("launch")
        with atomic(launcher) as draft:
            draft.write_text('#!/bin/sh\nPYTHONPATH="$(dirname "$0")" exec python "$@"\n')
            draft.chmod(0o755)
        os.environ["VLMCAL_PYTHON"] = str(launcher)
