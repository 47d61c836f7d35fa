"""Find the study that Snakemake was started for, and prepare its jobs' environment."""

import os
import sys
from pathlib import Path
from typing import Any

from vlmcal.errors import InputError, exit_on_input_error
from vlmcal.locations import PACKAGE
from vlmcal.planning.flags import only_looks
from vlmcal.planning.plan import Plan
from vlmcal.study.loading import load_study


def load_plan(workflow: Any) -> Plan:
    """The study is $VLMCAL_STUDY (set by `vlmcal run`), else `--configfile`, else the demo."""
    with exit_on_input_error():
        named = [Path(file) for file in workflow.config_settings.configfiles]
        named += [Path(os.environ["VLMCAL_STUDY"])] if os.environ.get("VLMCAL_STUDY") else []
        if len(named) > 1:
            raise InputError(f"one run takes one study, not {' and '.join(map(str, named))}.")
        beside = Path("config.yaml")
        demo = beside if beside.exists() else Path(str(workflow.basedir)) / beside
        file = (named[0] if named else demo).absolute()
        study = load_study(file, workflow.config_settings.config)

        looking = workflow.output_settings.dryrun or only_looks(sys.argv[1:])
        fetch = workflow.is_main_process and not looking
        results = Path(os.environ.get("VLMCAL_RESULTS") or "results").resolve()
        plan = Plan(study, file, results, fetch=fetch)
        _stamp(plan.folder / plan.stamp)

    plan.site.export()
    _choose_python(workflow, plan.folder)
    if workflow.overwrite_workdir is not None:  # `--directory` switches `workdir:` off
        os.chdir(plan.folder)
    return plan


def _stamp(file: Path) -> None:
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
    except OSError as error:
        raise InputError(
            f"cannot write {file} ({error.strerror}). Use another --results."
        ) from None


def _choose_python(workflow: Any, folder: Path) -> None:
    """Jobs use this interpreter, or under conda their environment's own."""
    os.environ["VLMCAL_PYTHON"] = sys.executable
    if any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method):
        # A folder with this package alone, so that none installed beside it leaks in.
        link = folder / ".snakemake" / "python" / "vlmcal"
        link.parent.mkdir(parents=True, exist_ok=True)
        if link.resolve() != PACKAGE.resolve():
            link.unlink(missing_ok=True)
            link.symlink_to(PACKAGE)
        os.environ |= {"VLMCAL_PYTHON": "python", "PYTHONPATH": str(link.parent)}
