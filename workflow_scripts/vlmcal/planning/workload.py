"""How much a model job has left to do, and how long such work has taken before."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.data.questions import questions_of
from vlmcal.engine.requests import Request
from vlmcal.engine.stored import StoredReplies, records_folder
from vlmcal.judging.grading import Grading, judge_answers
from vlmcal.judging.judges import model_judge
from vlmcal.judging.verdicts import ModelNeededError
from vlmcal.planning.loads import overlapping
from vlmcal.planning.plan import Plan
from vlmcal.planning.shards import ModelJob
from vlmcal.provenance import sidecar
from vlmcal.strategies.asking import list_asks


class Workload:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._missing: dict[str, int] = {}
        self._left_to_others: dict[str, int] = {}
        self._stored: dict[Path, StoredReplies] = {}  # by the folder of a checkpoint's records
        self._judged: dict[tuple[Any, ...], bool] = {}

    def missing(self, job: ModelJob) -> int:
        """The requests that the store lacks, less those that an earlier entry's job computes."""
        if job.digest not in self._missing:
            self._count_missing(job)
        return self._missing[job.digest]

    def left_to_others(self, job: ModelJob) -> int:
        """The requests that the store lacks, and that an earlier entry's job computes."""
        self.missing(job)
        return self._left_to_others.get(job.digest, 0)

    def seconds(self, job: ModelJob) -> float | None:
        """The time left at the pace of this model's earlier such jobs, if there were any.

        Jobs that share a load of the model each get an equal part of its time.
        """
        if not self.missing(job):
            return 0
        spec = job.settings.model
        earlier = self._timings.get((job.rule, spec.revision), [])
        earlier = [record for record in earlier if record["backend"] == spec.backend]
        if self._plan.cluster and job.settings.model.device != "cpu":
            earlier = [record for record in earlier if record["device"] in ("cuda", "server")]
        if not earlier:
            return None
        work = sum(record["seconds"]["work"] for record in earlier)
        pace = work / sum(record["requests"]["computed"] for record in earlier)
        load = sum(record["seconds"]["load"] for record in earlier) / len(earlier)
        return float(load / self.sharers(job) + pace * self.missing(job))

    def sharers(self, job: ModelJob) -> int:
        """How many jobs with work left share this one's load of the model, itself included."""
        load = self._plan.load_of(job)
        jobs = self._plan.jobs_of(load.digest) if load else [job]
        return sum(self.missing(own) > 0 for own in jobs)

    def judge_needs_model(self) -> bool:
        """Whether the answers on disk raise a pair on which the store has no verdict."""
        plan = self._plan
        if plan.models.judge is None:
            return False
        answers, items = ([plan.folder / f for f in plan.frames(n)] for n in ("answers", "items"))
        try:
            state = tuple(file.stat().st_mtime_ns for file in (*answers, *items))
            if state not in self._judged:
                self._judged[state] = self._lacks_verdict(answers, items)
            return self._judged[state]
        except (OSError, pl.exceptions.PolarsError):  # they have yet to be made, or made again
            return True

    def _lacks_verdict(self, answers: list[Path], items: list[Path]) -> bool:
        assert self._plan.models.judge is not None
        judge = model_judge(self._plan.models.judge, None, self._plan.site.store)
        read = (pl.read_parquet(files, glob=False) for files in (answers, items))
        try:
            judge_answers(next(read), next(read), judge, Grading.of(self._plan))
        except ModelNeededError:
            return True
        return False

    def _count_missing(self, job: ModelJob) -> None:
        """Count for this job, and for all that may ask some of its requests."""
        plan = self._plan
        in_turn = (plan.model_job(digest) for load in plan.loads for digest in load.jobs)
        jobs = overlapping(job, in_turn) if plan.load_of(job) else [job]
        is_new = not records_folder(plan.site.store, job.settings.model).exists()
        if job.purpose == "measured" or (is_new and len(jobs) == 1):  # listing requests is slow
            self._missing[job.digest] = job.requests
            return
        taken: set[Request] = set()
        for own in jobs:
            lacking = self._lacking(own)
            self._missing[own.digest] = len(lacking - taken)
            self._left_to_others[own.digest] = len(lacking & taken)
            taken |= lacking

    def _lacking(self, job: ModelJob) -> set[Request]:
        store, spec = self._plan.site.store, job.settings.model
        ((dataset, shard),) = job.parts
        questions = questions_of(self._plan.items[dataset], self._plan.study.shards)
        asks = list_asks(questions.filter(shard=shard), job.settings)
        if not (folder := records_folder(store, spec)).exists():
            return {ask.request for ask in asks}
        return self._stored.setdefault(folder, StoredReplies(store, spec)).missing(asks)

    @cached_property
    def _timings(self) -> dict[tuple[str, str], list[sidecar.Record]]:
        timings = defaultdict(list)
        for rule in {job.rule for job in self._plan.model_jobs}:
            files = self._plan.site.store.glob(f"{rule}/*{sidecar.SUFFIX}")
            for record in filter(None, map(sidecar.read, files)):
                if record.get("requests", {}).get("computed"):
                    timings[rule, record["revision"]].append(record)
        return timings
