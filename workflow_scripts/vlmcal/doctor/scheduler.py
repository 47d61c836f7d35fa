"""Check the cluster file against the models, and ask SLURM whether it would take a run's jobs."""

from collections import defaultdict
from collections.abc import Iterator

from vlmcal.doctor.findings import Check, Finding
from vlmcal.doctor.launching import sbatch
from vlmcal.planning.cluster import Cluster, sbatch_arguments
from vlmcal.planning.plan import Plan
from vlmcal.planning.resources import Need, Resources, request
from vlmcal.protocol.terms import JUDGE
from vlmcal.snakemake_glue.slurm_queue import SlurmError

OTHER_JOBS = "the other jobs"


def needs_of_jobs(plan: Plan, resources: Resources) -> dict[str, list[Need]]:
    """What each job of a run would ask for, by its model."""
    needs = defaultdict(list)
    for load in plan.loads:
        needs[load.model].append(resources.need("ask", load.digest))
    for job in plan.model_jobs:
        if not (plan.load_of(job) or plan.is_finished(job)):
            needs[job.model].append(resources.need(job.rule, job.digest))
    if plan.models.judge:
        rules = {plan.judge_rule} if plan.study.models else set()
        rules |= {*map(plan.import_rule, plan.imports)} & {"judge_import"}
        needs[JUDGE] += map(resources.need, sorted(rules))
    needs[OTHER_JOBS].append(resources.need("cluster" if plan.has_sampled_scores else "statistics"))
    return needs


def why_no_node_fits(need: Need, weights_gb: float, cluster: Cluster) -> str | None:
    gpus = need.most_gpus(cluster)
    if not need.fits_gpus(cluster):
        return (
            f"it needs about {need.gpu_gb:.0f} GB of GPU memory, and can have {gpus} x "
            f"{cluster.gpu_memory_gb:g}. Correct 'gpus_per_node' or 'gpu_memory_gb' in the cluster "
            "file, or use 'dtype: nf4'."
        )
    if not need.gpu_gb and weights_gb > cluster.max_memory_gb:
        return (
            f"its weights take {weights_gb:.0f} GB, and a job may have {cluster.max_memory_gb:g}. "
            "Raise 'max_memory_gb' in the cluster file."
        )
    return None


def why_memory_may_not_last(weights_gb: float, cluster: Cluster) -> str | None:
    """Weights pass through main memory on their way to a GPU, but need not all be there at once."""
    if weights_gb <= cluster.max_memory_gb:
        return None
    return (
        f"its weights take {weights_gb:.0f} GB, and a job may have only {cluster.max_memory_gb:g} "
        "of main memory to load them with. Raise 'max_memory_gb' in the cluster file if you can."
    )


class Submissions:
    """`sbatch --test-only` submits nothing. It is asked once for each distinct request."""

    def __init__(self, cluster: Cluster, attempts: int) -> None:
        self._cluster, self._attempts = cluster, attempts
        self._refusals: dict[tuple[str, ...], SlurmError | None] = {}
        self._outage: SlurmError | None = None

    def check(self, name: str, needs: list[Need]) -> Iterator[Finding]:
        check, needs = Check("slurm", name), sorted(set(needs), reverse=True)
        for attempt in range(1, self._attempts + 1):
            for need in needs:
                words = sbatch_arguments(request(need, self._cluster, attempt))
                if error := self.refusal(words):
                    yield self._refused(check, " ".join(words), error, attempt)
                    return
        words = sbatch_arguments(request(needs[0], self._cluster, 1))
        yield check.ok(f"sbatch --test-only accepts {' '.join(words)}.")

    def refusal(self, words: list[str]) -> SlurmError | None:
        if self._outage:  # each further call would wait as long
            return self._outage
        if tuple(words) not in self._refusals:
            self._refusals[tuple(words)] = None
            try:
                sbatch("--test-only", *words, "--wrap=true")
            except SlurmError as error:
                self._refusals[tuple(words)] = error
                self._outage = error if error.is_outage else None
        return self._refusals[tuple(words)]

    def _refused(self, check: Check, asked: str, error: SlurmError, attempt: int) -> Finding:
        if error.is_outage:
            return check.not_made(f"SLURM does not answer ({error}).")
        if attempt > 1:
            return check.warning(
                f"a job's attempt {attempt} would ask for {asked}, which SLURM refuses ({error}). "
                "Set 'max_hours', 'max_memory_gb' and 'gpus_per_node' to the partition's limits."
            )
        return check.fault(f"SLURM refuses {asked} ({error}). {_remedy(str(error).lower())}")


def _remedy(said: str) -> str:
    remedies = {
        "no such file or directory": "Run this on a host that can submit jobs.",
        "policy": "Keep 'max_hours', 'max_memory_gb' and --jobs within the limits of your QoS.",
        "account": "Set 'account' or 'gpu_account' to one that 'sacctmgr show assoc' lists.",
        "time limit": "Lower 'max_hours' to the limit that 'sinfo' shows, and raise 'shards'.",
        "qos": "Set 'qos' or 'gpu_qos' to one that 'sacctmgr show assoc' lists, within its limits.",
        "partition": "Set 'cpu_partition' and 'gpu_partition' to names that 'sinfo' lists.",
        "gres": "Set 'gpu_model' or 'gres' to what 'sinfo -o %G' lists.",
        "feature": "Set 'gpu_constraint' to a feature that 'sinfo -o %f' lists.",
        "memory": "Lower 'max_memory_gb' to what 'sinfo -o %m' lists.",
    }
    usual = "Compare the cluster file with the nodes that \"sinfo -o '%P %c %m %G %l'\" lists."
    return next((remedy for words, remedy in remedies.items() if words in said), usual)
