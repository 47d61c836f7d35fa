"""The plan in the shapes that Snakemake's rules take: functions of a job's wildcards."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from snakemake.logging import logger

from vlmcal import registry
from vlmcal.analyses import catalogue
from vlmcal.names import SHARING_RULES
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.planning.resources import Need, Resources, request
from vlmcal.progress import say
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger
from vlmcal.snakemake_glue import cache
from vlmcal.stages.ask import AND

# Snakemake sees a changed param only through its own metadata. This file lies with that and is
# an input of the first rules, so results that were copied without it are made again.
STAMP = ".snakemake/stamp"
# An empty file here says that a job of `ask` has put its outputs in the store.
RECEIPTS = ".snakemake/asked"
QUESTIONS = "work/datasets/{dataset}.questions.parquet"
IMAGES = "work/images/{dataset}/shard-{shard}"


class Wiring:
    def __init__(self, plan: Plan, *, cached: bool, on_node: bool) -> None:
        self._plan, self._on_node, self.cached = plan, on_node, cached
        self._resources = Resources(plan)
        self.workload = self._resources.workload
        self._unfinished = [job for job in plan.model_jobs if not plan.is_finished(job)]
        # Snakemake would warn of each output that `ask` has made before the job that names it.
        expected = tuple(f"of rule {rule} were not present" for rule in self.sharing_rules)
        logger.addFilter(lambda said: not any(words in str(said.msg) for words in expected))

    def job(self, rule: str) -> Callable[[Any], str]:
        """A rule's name, wildcards, slice of the study and code digest."""
        return lambda wildcards: json.dumps(describe_job(self._plan, rule, dict(wildcards.items())))

    def inputs(self, wildcards: Any, input: Any) -> dict[str, list[str]]:
        """A job's inputs for the cache's key, which is blind to their order, roles and names."""
        return {
            role: [
                str(file).removeprefix(self._plan.store)
                for file in ([files] if isinstance(files, str) else files)
            ]
            for role, files in input.items()
        }

    def resources(self, rule: str) -> dict[str, Any]:
        """The resources that this site sets. Snakemake's own defaults apply to the rest."""
        if (cluster := self._plan.cluster) is None:
            return {}
        if self._on_node:  # the step takes all that its job holds: GPUs unasked, CPUs if named
            cpus = os.environ.get("SLURM_CPUS_PER_TASK")
            return {"cpus_per_task": int(cpus)} if cpus else {}

        def resource(name: str) -> Callable[[Any, int], Any]:
            return lambda wildcards, attempt: request(
                self._resources.need(rule, wildcards.get("digest")), cluster, attempt
            ).get(name)

        either = request(Need(1, 1), cluster, 1) | request(Need(1, 1, 1), cluster, 1)
        return {name: resource(name) for name in either}

    def threads(self, cores: int) -> int:
        """The threads of a job that runs a neural model."""
        return self._plan.cluster.cpus if self._plan.cluster else cores

    def unfinished(self, rule: str) -> str:
        """A pattern for the digests that the store lacks.

        Finished outputs match no rule. Nothing that Snakemake remembers or notices can then
        schedule their job again, or delete them under another run that shares the store.
        """
        jobs = (job for job in self._plan.model_jobs if job.rule == rule)
        if rule in self.sharing_rules:
            missing = {job.digest for job in jobs if self._plan.load_of(job)}
        else:
            missing = {j.digest for j in jobs if self._on_node or not self._plan.is_finished(j)}
        return "|".join(sorted(missing)) or "none"

    @property
    def sharing_rules(self) -> list[str]:
        """The model rules whose work the rule `ask` does."""
        return [rule for rule in SHARING_RULES if rule not in self._plan.alone]

    def receipt(self, wildcards: Any) -> str:
        """The output of the job of `ask` that does a model job's work."""
        load = self._plan.load_of(self._plan.model_job(wildcards.digest))
        assert load is not None
        return f"{RECEIPTS}/{load.digest}"

    def earlier_load(self, wildcards: Any) -> list[str]:
        """The receipt for which a load waits, so that no request is computed twice."""
        (load,) = (load for load in self._plan.loads if load.digest == wildcards.digest)
        return [f"{RECEIPTS}/{load.after}"] if load.after else []

    def shared_jobs(self, wildcards: Any) -> list[str]:
        """The arguments of each model job of a load, as its rule would give them."""
        words = []
        for job in self._plan.jobs_of(wildcards.digest):
            ((dataset, shard),) = job.parts
            words += [
                AND,
                json.dumps(describe_job(self._plan, job.rule, {"digest": job.digest})),
                *["--questions", QUESTIONS.format(dataset=dataset)],
                *["--images", IMAGES.format(dataset=dataset, shard=shard)],
                *["--output", self._plan.output_of(job)],
            ]
        return words[1:]

    def for_each_shard(self, pattern: str) -> Callable[[Any], list[str]]:
        """A path for each data set and shard that a model job or a load reads."""

        def paths(wildcards: Any) -> list[str]:
            parts = (part for job in self._plan.jobs_of(wildcards.digest) for part in job.parts)
            return [pattern.format(dataset=name, shard=n) for name, n in dict.fromkeys(parts)]

        return paths

    def statistics(self, rule: str) -> str:
        """A pattern for the statistics that a rule computes."""
        return "|".join(catalogue.statistics_of(rule))

    def imports(self, rule: str) -> str:
        """A pattern for the imports that a rule reads."""
        names = (name for name in self._plan.imports if self._plan.import_rule(name) == rule)
        return "|".join(map(re.escape, names)) or "(?!)"

    def keep_provenance(self) -> None:
        """A result from the cache ran no job here, so nothing has copied its records in yet."""
        if record := sidecar.read(self._plan.folder / f"report{sidecar.SUFFIX}"):
            Ledger(self._plan.folder, self._plan.site.store).adopt(record)

    def tell_of_unused_gpus(self) -> None:
        """A job's own warning reaches only its log, which nobody reads after a success."""
        if self._plan.cluster is None or self._on_node:
            return
        on_cpu = set()
        for job in self._unfinished:
            record = sidecar.read(self._plan.stored_output(job).with_suffix(sidecar.SUFFIX)) or {}
            spec = job.settings.model
            if spec.has_files and spec.device == "auto" and record.get("device") == "cpu":
                on_cpu.add(job.model)
        if on_cpu:
            say(
                f"warning: {', '.join(sorted(on_cpu))} ran on the CPU, in jobs that asked for a "
                "GPU. 'vlmcal doctor' tells why. To ask for none, set 'device: cpu'."
            )

    def copy_linked_results(self) -> None:
        cache.copy_linked_results(self._plan.folder, self._plan.site.store)

    def category(self, wildcards: Any) -> str:
        """The analysis of a table or figure, for `snakemake --report`."""
        ((kind, name),) = wildcards.items()
        return registry.analysis[
            catalogue.find("tables" if kind == "table" else "figures", name).analysis
        ].title

    def caption(self, wildcards: Any) -> str:
        """A result's caption as its job recorded it, escaped for reStructuredText."""
        ((kind, name),) = wildcards.items()
        record = sidecar.read(self._plan.folder / f"{kind}s" / f"{name}{sidecar.SUFFIX}")
        if record is None:
            return ""
        text = f"{record['title']}. {record['caption']} Provenance id {record['id']}."
        return re.sub(r"([\\*`_|\[\]:])", r"\\\1", text)
