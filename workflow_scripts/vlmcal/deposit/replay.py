"""Run a deposit's steps, in a process that is kept from writing anywhere but in one folder."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from vlmcal import registry
from vlmcal.deposit.manifest import IN_STORE, STORE, Step
from vlmcal.digests import path_digest
from vlmcal.errors import InputError
from vlmcal.progress import Progress
from vlmcal.provenance.code import code_digest
from vlmcal.site import Site
from vlmcal.stages.job import Job

CACHES = ("TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "POLARS_TEMP_DIR")
# Snakemake gives each of these jobs one thread, and a sum's last digit can depend on that.
THREADS = (
    *("OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"),
)


class Order(BaseModel):
    deposit: Path  # the folder that holds its files
    results: Path
    steps: list[Step]
    runs_plugins: bool
    changed: set[str] | None = None  # if given, only steps that read or write one of these run


class Outcome(BaseModel):
    other_code: list[str] = []  # the rules whose code here is not what made the deposit
    failure: str | None = None


def replay(order: Order, folder: Path) -> Outcome:
    """`folder` takes the caches of matplotlib and the like for as long as the steps run."""
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=folder) as name:
        scratch = Path(name).absolute()
        (scratch / "order.json").write_text(order.model_dump_json(), encoding="utf-8")
        settings = dict.fromkeys(CACHES, str(scratch)) | dict.fromkeys(THREADS, "1")
        # -B writes no bytecode, and -P imports nothing from the working directory.
        command = [sys.executable, "-B", "-P", "-m", __name__, str(scratch)]
        status = subprocess.run(command, env=os.environ | settings, check=False).returncode
        if status:
            return Outcome(failure=f"the computation ended with status {status}")
        return Outcome.model_validate_json((scratch / "outcome.json").read_bytes())


def _run_all(order: Order, scratch: Path) -> Outcome:
    os.chdir(order.results)
    if not order.runs_plugins:
        registry.refuse_installed()
    site, outcome = Site(scratch, scratch, []), Outcome()
    changed = order.changed
    with Progress("computing", len(order.steps), "steps", quiet_if_quick=True) as progress:
        for step in order.steps:
            if changed is None or changed & {*step.read, *step.outputs}:
                before = _digests(step)
                try:
                    is_same_code = _run(step, order.deposit, site)
                except Exception as error:
                    cause = error if isinstance(error, InputError) else repr(error)
                    outcome.failure = f"{step.outputs[0]} could not be computed: {cause}"
                    return outcome
                if not (is_same_code or step.rule in outcome.other_code):
                    outcome.other_code.append(step.rule)
                if changed is not None:
                    changed |= {name for name, _ in _digests(step) - before}
            progress.advance()
    return outcome


def _run(step: Step, deposit: Path, site: Site) -> bool:
    """Run one step, and tell whether its code is the same as when the deposit was made."""
    registry.load_files(step.plugin_files, deposit)
    stage = import_module(f"vlmcal.stages.{step.stage}")
    settings = stage.Settings.model_validate(step.params)
    inputs = {
        role: [_place(name, deposit) for name in names] for role, names in step.inputs.items()
    }
    # polars would take some relative names for addresses.
    outputs = {Path(name).name: Path(name).absolute() for name in step.outputs}
    for output in outputs.values():
        if output.is_dir():
            shutil.rmtree(output)
        output.parent.mkdir(parents=True, exist_ok=True)
    # It keeps the id of the job that it repeats, which figures and the report carry.
    stage.run(Job(step.model_dump(), inputs, outputs, site, False), settings)
    modules = [stage.__name__, *settings.modules()]
    return code_digest(modules, dict.fromkeys(settings.extensions())) == step.code_digest


def _place(name: str, deposit: Path) -> Path:
    is_raw = name.startswith(IN_STORE)
    return deposit / STORE / name.removeprefix(IN_STORE) if is_raw else Path(name).absolute()


def _digests(step: Step) -> set[tuple[str, str]]:
    return {(name, path_digest(Path(name))) for name in step.outputs if Path(name).exists()}


def _main(scratch: Path) -> None:
    outcome = _run_all(Order.model_validate_json((scratch / "order.json").read_bytes()), scratch)
    (scratch / "outcome.json").write_text(outcome.model_dump_json(), encoding="utf-8")


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
