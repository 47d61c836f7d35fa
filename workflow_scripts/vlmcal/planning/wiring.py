"""The plan in the shapes that Snakemake's rules take: functions of a job's wildcards."""

import json
import re
from collections.abc import Callable
from typing import Any

from vlmcal.planning import cache, params
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.planning.resources import Resources
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger
from vlmcal.study.analyses import ANALYSES, FIGURES, STATISTICS, TABLES
from vlmcal.study.catalogue import PROBE
from vlmcal.study.decision_analyses import PROBES

# Snakemake sees a changed param only through its own metadata. This file lies with that and is
# an input of the first rules, so results that were copied without it are made again.
STAMP = ".snakemake/stamp"


class Wiring:
    statistics, probes, stamp = tuple(STATISTICS), tuple(PROBES), STAMP

    def __init__(self, plan: Plan, *, cached: bool, on_node: bool) -> None:
        self._plan, self._on_node, self.cached = plan, on_node, cached
        self._resources = Resources(plan, on_node=on_node)

    def job(self, rule: str) -> Callable[[Any], str]:
        """A rule's name, wildcards, slice of the study and code digest."""
        return lambda wildcards: json.dumps(describe_job(self._plan, rule, dict(wildcards.items())))

    def inputs(self, wildcards: Any, input: Any) -> dict[str, list[str]]:
        """For the cache's key, which is blind to the inputs' order, roles and names."""
        return {
            role: [
                str(file).removeprefix(self._plan.store)
                for file in ([files] if isinstance(files, str) else files)
            ]
            for role, files in input.items()
        }

    def resources(self, rule: str) -> dict[str, Any]:
        return self._resources.of(rule)

    def threads(self, cores: int) -> int:
        """Of a job that runs a neural model."""
        return self._plan.cluster.cpus if self._plan.cluster else cores

    def unfinished(self, rule: str) -> str:
        """A pattern for the digests that the store lacks.

        Finished outputs match no rule. Nothing that Snakemake remembers or notices can then
        schedule their job again, or delete them under another run that shares the store.
        """
        jobs = (job for job in self._plan.model_jobs if job.rule == rule)
        missing = {job.digest for job in jobs if self._on_node or not self._plan.is_finished(job)}
        return "|".join(sorted(missing)) or "none"

    def questions(self, wildcards: Any) -> list[str]:
        parts = self._plan.model_job(wildcards.digest).parts
        return [f"work/datasets/{dataset}.questions.parquet" for dataset, _ in parts]

    def images(self, wildcards: Any) -> list[str]:
        parts = self._plan.model_job(wildcards.digest).parts
        return [f"work/images/{dataset}/shard-{shard}" for dataset, shard in parts]

    def outputs(self, purpose: str, rule: str | None = None) -> Callable[[Any], list[str]]:
        """The raw outputs of the model and the data set that a job's wildcards name, if any."""

        def files(wildcards: Any) -> list[str]:
            model = wildcards.get("model") if purpose in ("scores", "measured", "rival") else None
            return [
                self._plan.output_of(job)
                for job in self._plan.model_jobs
                if job.purpose == purpose
                and rule in (None, job.rule)
                and model in (None, job.model)
                and wildcards.get("dataset") in (None, job.parts[0][0])
            ]

        return files

    def statistic_source(self, wildcards: Any) -> list[str]:
        return self._plan.files_of(self._plan.sources(wildcards.statistic))

    def states(self, wildcards: Any) -> list[str]:
        """What the probe is fitted on, for a job that may need it."""
        files, study = self._plan.frames("states"), self._plan.study
        if statistic := wildcards.get("statistic"):
            return files if "hallucination" in STATISTICS[statistic].uses else []
        return [f"work/states/{wildcards.model}.parquet"] if PROBE in study.hac_scores else []

    def table_source(self, wildcards: Any) -> list[str]:
        return self._plan.frames(TABLES[wildcards.table].source)

    def figure_source(self, wildcards: Any) -> list[str]:
        return self._plan.frames(FIGURES[wildcards.figure].source)

    def ours_to_compare(self) -> list[str]:
        return self._plan.files_of(params.compared(self._plan).values())

    def keep_provenance(self) -> None:
        """A result from the cache ran no job here, so nothing has copied its records in yet."""
        if record := sidecar.read(self._plan.folder / f"report{sidecar.SUFFIX}"):
            Ledger(self._plan.folder, self._plan.site.store).adopt(record)

    def copy_linked_results(self) -> None:
        cache.copy_linked_results(self._plan.folder, self._plan.site.store)

    def category(self, wildcards: Any) -> str:
        """The analysis of a table or figure, for `snakemake --report`."""
        ((kind, name),) = wildcards.items()
        return next(a.title for a in ANALYSES.values() if name in getattr(a, f"{kind}s"))

    def caption(self, wildcards: Any) -> str:
        """As the job recorded it, escaped for reStructuredText."""
        ((kind, name),) = wildcards.items()
        record = sidecar.read(self._plan.folder / f"{kind}s" / f"{name}{sidecar.SUFFIX}")
        if record is None:
            return ""
        text = f"{record['title']}. {record['caption']} Provenance id {record['id']}."
        return re.sub(r"([\\*`_|\[\]:])", r"\\\1", text)
