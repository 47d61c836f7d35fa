"""Find the jobs behind a study's results, and sort them into recomputed, copied and withheld."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from vlmcal import registry
from vlmcal.deposit.manifest import COPIED, IN_STORE, WITH_IMAGES, is_recomputed
from vlmcal.errors import InputError
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.outdated import planned_inputs
from vlmcal.planning.plan import Plan
from vlmcal.provenance import sidecar
from vlmcal.provenance.sidecar import Record


@dataclass(frozen=True)
class Made:
    """A finished job, with its files named as the deposit's results name them."""

    record: Record
    sidecar: str | None  # None for a raw output that was supplied from outside
    inputs: dict[str, list[str]]
    outputs: list[str]
    without_images: Record | None = None  # its description, if the deposit leaves some out

    @property
    def stage(self) -> str:
        return str(self.record["stage"]).rpartition(".")[2]

    @property
    def is_recomputed(self) -> bool:
        return is_recomputed(self.stage, self.record["params"])

    @property
    def sort(self) -> str:
        """What its outputs are, for one that is not recomputed."""
        if self.sidecar is None:
            return "raw replies that were supplied from outside vlmcal"
        return "images" if self.stage in WITH_IMAGES else COPIED[self.stage]


def place_of(name: str, plan: Plan) -> Path:
    """Where the study itself has a file."""
    is_raw = name.startswith(IN_STORE)
    return plan.site.store / name.removeprefix(IN_STORE) if is_raw else plan.folder / name


def in_deposit(name: str) -> str:
    """The name of a job's file, wherever the store lay when the job ran."""
    is_raw = name.startswith(("../", "/"))
    return IN_STORE + "/".join(PurePosixPath(name).parts[-2:]) if is_raw else name


def jobs_behind(plan: Plan, *, with_images: bool) -> list[Made]:
    """Each job comes after those whose outputs it reads. The results must have been verified."""
    found: dict[str, Made] = {}
    visited: set[str] = set()

    def visit(name: str) -> None:
        if name not in visited:
            made = _maker(name, plan)
            visited.update([name, *made.outputs])
            if with_images or made.stage not in WITH_IMAGES:
                for files in made.inputs.values():
                    for file in files:
                        visit(file)
            found[name] = made

    for name in plan.result_files:
        visit(name)
    jobs = list(found.values()) if with_images else _without_images(list(found.values()), plan)
    # What only a model's job read stays out: a list of questions names each image, sealed or not.
    read = {name for job in jobs for names in job.inputs.values() for name in names}
    return [
        job if job.is_recomputed else replace(job, outputs=[n for n in job.outputs if n in read])
        for job in jobs
    ]


def _maker(name: str, plan: Plan) -> Made:
    file = place_of(name, plan)
    found, is_raw = sidecar.beside(file), name.startswith(IN_STORE)
    if not file.exists() or not (found or is_raw):
        raise InputError(
            f"{file} or its sidecar was deleted, and a deposit is made from it. Run the study "
            "with --forceall, which repeats no model's work, and export again."
        )
    if found is None:
        return Made({"stage": "ask", "params": {}}, None, {}, [name])
    record, beside = found[1], f"{name.removesuffix(file.name)}{found[0].name}"
    if is_raw:
        return Made(record, beside, {}, [name])
    read = {role: list(files) for role, files in record["inputs"].items()}
    read |= planned_inputs(plan, record["rule"], record["wildcards"])  # which keeps repeats
    inputs = {role: list(map(in_deposit, files)) for role, files in read.items()}
    return Made(record, beside, inputs, record["paths"])


def _without_images(jobs: list[Made], plan: Plan) -> list[Made]:
    """A job that reads only images goes with them. Any other is described again without them."""
    withheld: set[str] = set()
    kept = []
    for job in jobs:
        read = {name for names in job.inputs.values() for name in names}
        if job.stage in WITH_IMAGES or (read and read <= withheld):
            withheld.update(job.outputs)
        elif read & withheld:
            rule, wildcards = job.record["rule"], job.record["wildcards"]
            described = describe_job(_less(plan, withheld), rule, wildcards)
            inputs = {
                role: [name for name in names if name not in withheld]
                for role, names in job.inputs.items()
            }
            kept.append(replace(job, inputs=inputs, without_images=described))
        else:
            kept.append(job)
    return kept


def _less(plan: Plan, withheld: set[str]) -> Plan:
    """The plan without the analyses whose figures are withheld."""
    analyses = [
        name
        for name in plan.results.analyses
        if not any(f"figures/{own}.png" in withheld for own in registry.analysis[name].figures)
    ]
    return plan.model_copy(update={"results": replace(plan.results, analyses=analyses)})
