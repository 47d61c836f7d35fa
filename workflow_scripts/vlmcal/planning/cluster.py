"""A site's SLURM settings, and the words that `sbatch` gets. None of them lives in a study file."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from vlmcal.locations import SLURM_PROFILE
from vlmcal.paths import with_home
from vlmcal.study.loading import load_settings
from vlmcal.study.section import OneOf, Section, Text

VARIABLE = "VLMCAL_CLUSTER"
_GPU_ENTRY = re.compile(r"gpu(?::(?!\d+$)(?P<model>[^:]+))?(?::(?P<count>\d+))?")
_FLAGS_WITH_A_KEY = {
    "'account' or 'gpu_account'": ["account"],
    "'cpu_partition' or 'gpu_partition'": ["partition"],
    "'qos' or 'gpu_qos'": ["qos"],
    "'gres'": ["gres"],
    "'gpu_model' or 'gres'": ["gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"],
    "'cpus'": ["cpus-per-task", "cpus-per-gpu"],
    "'max_memory_gb'": ["mem", "mem-per-cpu", "mem-per-gpu"],
    "'max_hours'": ["time"],
}
_FLAGS_OF_THE_WORKFLOW = [
    *["array", "chdir", "clusters", "error", "export", "export-file", "help", "hold", "job-name"],
    *["nodes", "ntasks", "ntasks-per-gpu", "ntasks-per-node", "output", "parsable", "quiet"],
    *["test-only", "usage", "version", "wait", "wrap"],
]
_FLAG_OF_RESOURCE = {
    "slurm_account": "account",
    "slurm_partition": "partition",
    "qos": "qos",
    "constraint": "constraint",
    "runtime": "time",
    "mem_mb": "mem",
    "nodes": "nodes",
    "cpus_per_task": "cpus-per-task",
}


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError(f"{text!r} holds a line break or a control character. Remove it.")
    return text


def _gpu_model(name: str) -> str:
    if not re.fullmatch(r"[\w.+-]+", name, re.ASCII):
        raise ValueError(f"'{name}' is no GPU type. Give one as 'sinfo -o %G' has it, like a100.")
    return name


def _gres(entries: str) -> str:
    for entry in entries.split(","):
        form = _GPU_ENTRY if entry.startswith("gpu:") else r"\w[\w-]*(:[^:]+){0,2}"
        if not (re.fullmatch(form, entry) and re.fullmatch(r"[\w.:+-]+", entry, re.ASCII)):
            raise ValueError(f"'{entry}' is not name[:type][:count], like gpu:a100 or scratch:100.")
    if sum(bool(_GPU_ENTRY.fullmatch(entry)) for entry in entries.split(",")) > 1:
        raise ValueError("a job uses one type of GPU, so keep one 'gpu' entry.")
    return entries


def _as_flags(given: Any) -> Any:
    """Flags may be written as on a command line, and a value may follow its flag after a space."""
    words = shlex.split(given) if isinstance(given, str) else given or []
    if not (isinstance(words, list) and all(isinstance(word, str) for word in words)):
        return given
    flags: list[str] = []
    for word in words:
        if flags and "=" not in flags[-1] and not word.startswith("-"):
            flags[-1] += f"={word}"
        else:
            flags.append(re.sub(r"^(--[\w-]+) +(?=[^-\s])", r"\1=", word))
    return flags


def _free_flag(flag: str) -> str:
    found = re.fullmatch(r"--(\w[\w-]*)(=.*)?", flag)
    if not found:
        raise ValueError(f"write '{flag}' as one long flag, like --exclude=node7.")
    # sbatch takes the start of a flag's name for the whole.
    for keys, names in _FLAGS_WITH_A_KEY.items():
        if any(name.startswith(found[1]) for name in names):
            raise ValueError(f"vlmcal sets --{found[1]} for each job. Use {keys} instead.")
    if any(name.startswith(found[1]) for name in _FLAGS_OF_THE_WORKFLOW):
        raise ValueError(f"with --{found[1]} the workflow could not run or follow a job. Drop it.")
    return flag


Line = Annotated[Text, AfterValidator(_one_line)]
Flags = Annotated[list[Annotated[Line, AfterValidator(_free_flag)]], BeforeValidator(_as_flags)]


class Cluster(Section):
    account: Line | None = None
    qos: Line | None = None
    cpu_partition: Line | None = None
    sbatch_flags: Flags = Field(default_factory=list)
    gpu_account: Line | None = None
    gpu_qos: Line | None = None
    gpu_partition: Line | None = None
    gpu_model: Annotated[str, AfterValidator(_gpu_model)] | None = None
    gpu_constraint: Line | None = None
    gres: Annotated[str, AfterValidator(_gres)] | None = None
    gpu_sbatch_flags: Flags = Field(default_factory=list)
    gpu_memory_gb: PositiveFloat = 80
    gpu_dtype: Annotated[str, OneOf(["bfloat16", "float16"])] = "bfloat16"
    gpus_per_node: PositiveInt = 4
    cpus: PositiveInt = 4
    max_memory_gb: float = Field(default=240, ge=1)
    max_hours: float = Field(default=24, ge=0.05)
    max_queue_hours: PositiveFloat = 168
    max_stuck_minutes: PositiveFloat = 30

    @model_validator(mode="after")
    def _gres_agrees_with_the_other_keys(self) -> Self:
        if entry := self._gpu_entry():
            if entry["model"] and self.gpu_model not in (None, entry["model"]):
                raise ValueError("'gres' and 'gpu_model' name different GPUs. Keep one of them.")
            if int(entry["count"] or 0) > self.gpus_per_node:
                raise ValueError("'gres' asks for more GPUs than 'gpus_per_node'. Drop its count.")
        return self

    def placement(self, gpus: int) -> dict[str, Any]:
        """The resources that say where a job with so many GPUs runs. None leaves it to SLURM."""
        if not gpus:
            return {
                "slurm_account": self.account,
                "slurm_partition": self.cpu_partition,
                "qos": self.qos,
                "sbatch_flags": shlex.join(self.sbatch_flags) or None,
            }
        counted, flags = self._asking_for(gpus)
        return counted | {
            "slurm_account": self.gpu_account or self.account,
            "slurm_partition": self.gpu_partition,
            "qos": self.gpu_qos or self.qos,
            "constraint": self.gpu_constraint,
            "nodes": 1,
            "sbatch_flags": shlex.join([*flags, *self.sbatch_flags, *self.gpu_sbatch_flags])
            or None,
        }

    def _asking_for(self, gpus: int) -> tuple[dict[str, Any], list[str]]:
        """The resources and flags that ask for GPUs.

        Snakemake's plug-in turns the resource `gpu` into --gpus, and refuses a model with a hyphen.
        Where that will not do, a flag asks for them, and the resource `gpus` only counts them.
        """
        if entry := self._gpu_entry():
            gpus = max(gpus, int(entry["count"] or 0))
            own = ":".join(filter(None, ["gpu", entry["model"] or self.gpu_model, str(gpus)]))
            entries = (own if given == entry[0] else given for given in str(self.gres).split(","))
            return {"gpus": gpus}, [f"--gres={','.join(entries)}"]
        others = [f"--gres={self.gres}"] if self.gres else []
        if re.search("[+-]", self.gpu_model or ""):
            return {"gpus": gpus}, [f"--gpus={self.gpu_model}:{gpus}", *others]
        return {"gpu": gpus, "gpu_model": self.gpu_model}, others

    def _gpu_entry(self) -> re.Match[str] | None:
        return next(filter(None, map(_GPU_ENTRY.fullmatch, (self.gres or "").split(","))), None)


def read_cluster() -> Cluster:
    file = with_home(os.environ.get(VARIABLE) or SLURM_PROFILE / "site.yaml")
    return load_settings(Cluster, file, "cluster file")


def gpus_of(asked: Mapping[str, Any]) -> int:
    """The number of GPUs in a result of `resources.request`."""
    return int(asked.get("gpu") or asked.get("gpus") or 0)


def sbatch_arguments(asked: Mapping[str, Any]) -> list[str]:
    """What a run gives `sbatch` for a result of `resources.request`, as words for no shell."""
    words = shlex.split(asked.get("sbatch_flags", ""))
    words += [f"--{flag}={asked[key]}" for key, flag in _FLAG_OF_RESOURCE.items() if key in asked]
    if "gpu" not in asked:
        return [*words, "--ntasks=1"]
    model = f"{asked['gpu_model']}:" if "gpu_model" in asked else ""
    return [*words, f"--gpus={model}{asked['gpu']}"]
