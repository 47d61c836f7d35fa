"""What each job asks SLURM for."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from vlmcal import registry
from vlmcal.errors import InputError
from vlmcal.imports.summary import runs_of
from vlmcal.models.hardware import card_gb, gpu_gb, gpus_needed, weights_gb
from vlmcal.models.snapshots import count_parameters
from vlmcal.models.spec import Loadable
from vlmcal.planning.cluster import Cluster
from vlmcal.planning.plan import Plan
from vlmcal.planning.shards import ModelJob
from vlmcal.planning.workload import Workload

UNKNOWN_BILLIONS = 8.0
# Generous guesses for a model with no timings on record. A job that outlives one resumes.
SECONDS_PER_REQUEST = {"readout": 1, "measure": 2, "perturb": 2, "sample": 6, "verbalize": 6}
MORE_PER_ATTEMPT = {"gpu": 1.25, "memory": 1.5, "time": 2}


class Need(NamedTuple):
    """The resources that a job asks for on its first attempt."""

    memory_gb: float
    minutes: float
    gpu_gb: float = 0
    threaded: bool = False
    spreads: bool = True  # a publisher's code loads its model onto one GPU

    def most_gpus(self, cluster: Cluster) -> int:
        return cluster.gpus_per_node if self.spreads else 1

    def fits_gpus(self, cluster: Cluster) -> bool:
        return self.gpu_gb <= card_gb(cluster.gpu_memory_gb) * self.most_gpus(cluster)


class Resources:
    def __init__(self, plan: Plan, *, listed: Mapping[str, float] | None = None) -> None:
        """`listed` has the billions of parameters of models that are still on the Hub, by id."""
        self._plan, self.workload, self._listed = plan, Workload(plan), listed or {}

    def need(self, rule: str, digest: str | None = None) -> Need:
        plan = self._plan
        if digest is not None:
            return self._model_need(plan.jobs_of(digest))
        # Scores, of which there are about as many as requests, are what analyses hold in memory.
        rows = sum(job.requests for job in plan.model_jobs)
        rows += sum(run.items * (run.draws or 1) for run in runs_of(plan.imports))
        judge = plan.models.judge
        is_judging = rule == plan.judge_rule and self.workload.judge_needs_model()
        if judge and (is_judging or rule == "judge_import"):
            return neural_need(
                judge, self.billions(judge, None), 60 + rows / 1000, 4 + rows / 50_000
            )
        return Need(4 + rows / 50_000, 60 + rows / 2000, threaded=rule == "cluster")

    def refuse_what_cannot_fit(self) -> None:
        if (cluster := self._plan.cluster) is None:
            return
        for job in (job for job in self._plan.model_jobs if not self._plan.is_finished(job)):
            need = self._model_need([job])
            if not need.fits_gpus(cluster):
                raise InputError(
                    f"models.{job.model} needs about {need.gpu_gb:.0f} GB of GPU memory, and can "
                    f"have {need.most_gpus(cluster)} x {cluster.gpu_memory_gb:g}. Correct "
                    "'gpus_per_node' or 'gpu_memory_gb' in the cluster file, or drop the model."
                )

    def _model_need(self, jobs: list[ModelJob]) -> Need:
        """What these jobs need to run in one process. They have the same model."""
        memory_gb = 4 + sum(job.requests for job in jobs) / 5000
        if not any(map(self.workload.missing, jobs)):
            return Need(memory_gb, 30)
        spec = jobs[0].settings.model
        billions = self.billions(spec, self._plan.study.all_models[jobs[0].model].size)
        minutes = 10 + billions / 2 + sum(self._seconds(job, billions) for job in jobs) / 60
        memory_gb += registry.backend[spec.backend].extra_memory_gb
        if not spec.has_files:
            return Need(memory_gb, minutes)
        return neural_need(spec, billions, minutes, memory_gb)._replace(spreads=not spec.release)

    def _seconds(self, job: ModelJob, billions: float) -> float:
        if (timed := self.workload.seconds(job)) is not None:
            return 2 * timed
        return self.workload.missing(job) * SECONDS_PER_REQUEST[job.rule] * (0.5 + billions / 16)

    def billions(self, spec: Loadable, stated: float | None) -> float:
        counted = count_parameters(spec.id, spec.revision, self._plan.site.study_folder)
        return counted / 1e9 if counted else self._listed.get(spec.id) or stated or UNKNOWN_BILLIONS


def request(need: Need, cluster: Cluster, attempt: int) -> dict[str, Any]:
    """Snakemake's resources. The task count stays unset, or each GPU would get a task.

    `cluster.gpus_of` counts the result's GPUs, and `cluster.sbatch_arguments` spells it out.
    """
    more = {name: factor ** (attempt - 1) for name, factor in MORE_PER_ATTEMPT.items()}
    gpus = min(
        gpus_needed(need.gpu_gb * more["gpu"], card_gb(cluster.gpu_memory_gb)),
        need.most_gpus(cluster),
    )
    asked = cluster.placement(gpus) | {
        # Snakemake would cap a thread count at the cores of the submitting host.
        "cpus_per_task": cluster.cpus if need.threaded else 1,
        "mem_mb": 1000
        * math.floor(min(math.ceil(need.memory_gb * more["memory"]), cluster.max_memory_gb)),
        "runtime": math.floor(min(math.ceil(need.minutes * more["time"]), cluster.max_hours * 60)),
    }
    return {name: value for name, value in asked.items() if value is not None}


def neural_need(spec: Loadable, billions: float, minutes: float, other_gb: float) -> Need:
    weights = weights_gb(billions, spec.dtype)
    on_gpus = 0 if spec.device == "cpu" else gpu_gb(weights)
    return Need(other_gb + weights, minutes, on_gpus, threaded=True)
