"""The checks that are made where the jobs will run: `python -m vlmcal.doctor.trial FILE`.

A trial has a process of its own, since loading a model may kill it. It writes each finding as it
comes, so that the doctor can tell how far it got.
"""

import json
import math
import os
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from vlmcal import registry
from vlmcal.atomic import write_atomically
from vlmcal.doctor.disk import why_unwritable
from vlmcal.doctor.findings import Check, Finding
from vlmcal.engine.backends.backend import Package
from vlmcal.engine.backends.transformers.packages import packages_for
from vlmcal.errors import InputError
from vlmcal.judging.embedding import embed_with
from vlmcal.models import hardware
from vlmcal.models.spec import Loadable
from vlmcal.planning import readiness
from vlmcal.planning.estimates import Place
from vlmcal.planning.plan import Plan
from vlmcal.protocol.terms import JUDGE

PLAN = "plan.json"  # lies beside the trials' files
NO_WEIGHTS = "its weights are not here. With --download, the doctor fetches them first."


class Subject(BaseModel):
    """A vision model, the judge or the embedder."""

    name: str
    folder: Path | None  # with its configuration at least
    not_asked: str | None  # why it cannot be sent a request
    weights_gb: float | None  # None if its size is not known, and 0 if it has no weights
    wants_gpu: bool
    spreads: bool = True


class Trial(BaseModel):
    place: str  # in words, such as "a GPU node"
    subjects: list[Subject]
    holds_gpus: bool = False  # whether its job has asked SLURM for any
    witnesses: dict[str, Path] = {}  # for each folder, a file that only the right one has

    def checks(self) -> list[Check]:
        """All that it will find out, in order."""
        checks = [Check("shared folders", self.place)] if self.witnesses else []
        if any(subject.wants_gpu for subject in self.subjects):
            checks.append(Check("driver", self.place))
        for subject in self.subjects:
            names = ["packages", *["memory"] * (subject.weights_gb != 0), "request"]
            checks += (Check(name, subject.name) for name in names)
        return checks


def findings_file(file: Path) -> Path:
    return file.with_suffix(".found")


def read_findings(file: Path) -> list[Finding]:
    """What the trial in this file has found so far."""
    try:
        return [Finding(*own) for own in json.loads(findings_file(file).read_bytes())]
    except OSError:
        return []


class Examiner:
    def __init__(self, trial: Trial, plan: Plan) -> None:
        self._trial, self._plan, self._host = trial, plan, socket.gethostname()
        self._stopped: dict[str, str] = {}  # by subject, why a request would be in vain

    def findings(self) -> Iterator[Finding]:
        subjects = {subject.name: subject for subject in self._trial.subjects}
        steps: dict[str, Callable[[Check], Finding]] = {
            "shared folders": self._folders,
            "driver": self._driver,
            "packages": lambda check: self._packages(check, subjects[check.subject]),
            "memory": lambda check: self._memory(check, subjects[check.subject]),
            "request": lambda check: self._request(check, subjects[check.subject]),
        }
        for check in self._trial.checks():
            try:
                yield steps[check.name](check)
            except InputError as error:
                yield check.fault(error)
            except Exception as error:  # a job would die of it too
                traceback.print_exc()
                said = str(error).strip().partition("\n")[0]
                yield check.fault(f"{type(error).__name__}: {said}. Its log has the traceback.")

    def _folders(self, check: Check) -> Finding:
        witnesses, store = self._trial.witnesses, self._plan.site.store
        if unseen := [name for name, file in witnesses.items() if not os.access(file, os.R_OK)]:
            folders = ", ".join(f"the {name} ({witnesses[name]})" for name in unseen)
            return check.fault(
                f"{self._host} does not see {folders}. Use a file system that the nodes share."
            )
        if fault := why_unwritable(Place("store", store, 0, 0)):
            return check.fault(f"{self._host} {fault}")
        return check.ok(f"{self._host} sees the results and {len(witnesses)} other folders.")

    def _driver(self, check: Check) -> Finding:
        import torch

        from vlmcal.engine.devices import gpu_fault

        if self._trial.holds_gpus and not self._gpus:
            return check.fault(
                f"the job asked for a GPU, and {self._host} shows none. Check 'gpu_partition' and "
                "'gres' in the cluster file, and the driver on that node."
            )
        if not self._gpus:
            where = "Apple's GPU" if torch.backends.mps.is_available() else "the CPU"
            return check.ok(f"there is no NVIDIA GPU, so models run on {where}.")
        if not self._uses_our_torch:
            if not all(own.not_asked for own in self._trial.subjects):
                return check.ok("it lists a GPU. The request tests the backend's own build on it.")
            return check.not_made("only a request can test a backend's own build on it.")
        if fault := gpu_fault():
            return check.fault(f"on {self._host}: {fault}")
        for number in range(torch.cuda.device_count()):
            torch.ones(2, device=f"cuda:{number}").sum().item()
        name = torch.cuda.get_device_name(0)
        return check.ok(f"torch {torch.__version__} computes on the {name} of {self._host}.")

    def _packages(self, check: Check, subject: Subject) -> Finding:
        on_gpu = subject.wants_gpu and bool(self._gpus or self._trial.holds_gpus)
        if spec := self._plan.models.vision.get(subject.name):
            backend = registry.backend[spec.backend]
            self._stopped[subject.name] = "its backend has no environment."
            backend.check_environment()
            del self._stopped[subject.name]
            needed = backend.packages(spec, subject.folder, on_gpu=on_gpu)
        elif subject.name == JUDGE:
            needed = packages_for(self._loadable(subject), subject.folder, on_gpu=on_gpu)
        else:
            needed = [Package("sentence_transformers", "pip install sentence-transformers")]
        faults = {package: fault for package in needed if (fault := _import_fault(package))}
        if any(not package.is_for_speed for package in faults):
            self._stopped[subject.name] = "it lacks a package."
        if faults:
            return check.fault(" ".join(faults.values()))
        if subject.weights_gb != 0 and subject.folder is None:
            return check.not_made("its configuration is not here, so neither is what it needs.")
        modules = ", ".join(package.module for package in needed)
        return check.ok(f"{modules} can be imported." if needed else "its backend asks for none.")

    def _memory(self, check: Check, subject: Subject) -> Finding:
        if subject.weights_gb is None:
            return check.not_made("its size is not known until its weights are here.")
        if subject.wants_gpu and self._gpus:
            return self._gpu_memory(check, subject, hardware.gpu_gb(subject.weights_gb))
        if subject.wants_gpu and self._trial.holds_gpus:
            return check.not_made("the job shows no GPU.")
        from vlmcal.engine.devices import MOST_GB_ON_A_CPU

        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
        sizes = f"its weights take {subject.weights_gb:.3g} GB, and {self._host} has {total:.3g} GB"
        if subject.weights_gb > total:
            self._stopped[subject.name] = "it does not fit in memory."
            return check.fault(f"{sizes}. Use a larger machine, --profile slurm, or 'dtype: nf4'.")
        if subject.wants_gpu and subject.weights_gb > MOST_GB_ON_A_CPU and sys.platform != "darwin":
            return check.warning(
                f"{sizes}, but no GPU, so it will be very slow. On a cluster, add --profile slurm."
            )
        return check.ok(f"{sizes}.")

    def _gpu_memory(self, check: Check, subject: Subject, needed: float) -> Finding:
        cards = self._gpus if subject.spreads else self._gpus[:1]
        if None in cards:
            return check.not_made("the driver does not say how much memory the GPU has free.")
        free = sum(filter(None, cards))
        sizes = f"it needs about {needed:.0f} GB, and {len(cards)} GPU(s) have {free:.0f} GB free"
        if needed <= free:
            return self._precision_warning(check, subject) or check.ok(f"{sizes}.")
        self._stopped[subject.name] = "it does not fit the GPUs."
        remedy = "Use more GPUs or larger ones, or 'dtype: nf4'."
        if self._trial.holds_gpus:
            remedy = "Correct 'gpu_memory_gb' in the cluster file, or ask for a 'gpu_model'."
        return check.fault(f"{sizes} on {self._host}. {remedy}")

    def _precision_warning(self, check: Check, subject: Subject) -> Finding | None:
        old = [gpu for gpu in hardware.listed_gpus() if (gpu.capability or 8) < 8]
        if not old or self._loadable(subject).dtype != "bfloat16":
            return None
        key = (
            "'gpu_dtype: float16' in the cluster file" if self._plan.cluster else "'dtype: float16'"
        )
        return check.warning(f"it fits, but the {old[0].name} has no bfloat16. Set {key}.")

    def _request(self, check: Check, subject: Subject) -> Finding:
        if reason := subject.not_asked or self._stopped.get(subject.name):
            return check.not_made(reason)
        plan, started = self._plan, time.monotonic()
        if spec := plan.models.vision.get(subject.name):
            jobs = [job for job in plan.model_jobs if job.model == subject.name]
            requests = readiness.trial_requests(plan.study, subject.name, spec, jobs)
            if not requests:
                return check.not_made("the study asks it nothing.")
            readiness.try_out(subject.name, spec, requests, plan.site.study_folder)
        elif subject.name == JUDGE and plan.models.judge:
            readiness.try_judge(plan.models.judge, _folder_of(subject))
        elif not math.isfinite(embed_with(_folder_of(subject), ["grey"]).sum()):
            return check.fault("its embedding is not finite. Choose another embedder.")
        return check.ok(f"it answered on {self._host}, in {time.monotonic() - started:.0f} s.")

    def _loadable(self, subject: Subject) -> Loadable:
        spec = self._plan.models.vision.get(subject.name) or self._plan.models.judge
        assert spec is not None
        return spec

    @cached_property
    def _uses_our_torch(self) -> bool:
        """If not, this process must not start CUDA, which could keep the backend from its GPU."""
        vision = self._plan.models.vision
        specs = (vision.get(own.name) for own in self._trial.subjects if own.wants_gpu)
        return any(not (s and registry.backend[s.backend].has_own_environment) for s in specs)

    @cached_property
    def _gpus(self) -> list[float | None]:
        """The free GB of each GPU. Where PyTorch can use none, the driver may still tell."""
        import torch

        if not (self._uses_our_torch and torch.cuda.is_available()):
            return hardware.listed_free_gb()
        return [torch.cuda.mem_get_info(n)[0] / 1e9 for n in range(torch.cuda.device_count())]


def _folder_of(subject: Subject) -> Path:
    assert subject.folder is not None  # or it would not be asked
    return subject.folder


def _import_fault(package: Package) -> str | None:
    try:
        import_module(package.module)
    except Exception as error:  # a build for another torch fails in many ways
        said = str(error).strip().partition("\n")[0]
        loss = ", so the model would run much more slowly" if package.is_for_speed else ""
        return f"{package.module} cannot be imported ({said}){loss}. Run: {package.install}"
    return None


def main(file: Path) -> None:
    trial = Trial.model_validate_json(file.read_bytes())
    plan, found = Plan.thawed(file.with_name(PLAN).read_bytes()), []
    for finding in Examiner(trial, plan).findings():
        found.append(finding)
        write_atomically(findings_file(file), json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
