"""All the jobs behind one result, as they were when it was made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from vlmcal.provenance.ledger import Ledger
from vlmcal.provenance.plugins import describe
from vlmcal.provenance.sidecar import Record

MOST_FILES_SHOWN = 6
UNSEEDED = ("readout", "verbalize", "measure")  # are told the seed, but draw nothing


@dataclass(frozen=True)
class Chain:
    jobs: list[Record]  # the result's own job first, and each before those that it read
    lenders: list[Record]  # earlier jobs, whose stored requests or verdicts these reused
    lost: list[str]  # ids that the ledger lacks

    @classmethod
    def behind(cls, record: Record, ledger: Ledger) -> "Chain":
        found, waiting, lost = {record["id"]: record}, list(record.get("parents", ())), set()
        while waiting:
            if (job_id := waiting.pop()) not in found:
                if parent := ledger.get(job_id):
                    found[job_id] = parent
                    waiting += parent.get("parents", ())
                else:
                    lost.add(job_id)
        graph = {job_id: job.get("parents", ()) for job_id, job in found.items()}
        jobs = [found[i] for i in TopologicalSorter(graph).static_order() if i in found][::-1]
        lent = sorted({i for job in jobs for i in job.get("reused_from", ())} - found.keys())
        lenders = {job_id: ledger.get(job_id) for job_id in lent}
        lost |= {job_id for job_id, lender in lenders.items() if lender is None}
        return cls(jobs, list(filter(None, lenders.values())), sorted(lost))

    def sections(self) -> dict[str, list[str]]:
        """The chain in words. Empty sections are left out."""
        every = [*self.jobs, *self.lenders]
        sections = {
            "Steps": self._steps(),
            "Models": filter(None, map(_model, self.jobs)),
            "Judge": filter(None, map(_judge, self.jobs)),
            "Corrections": (line for job in self.jobs for line in job.get("corrections", ())),
            "Plug-ins": (describe(own) for job in self.jobs for own in job.get("plugins", ())),
            "Prompts": (line for job in self.jobs for line in _prompts(job["params"])),
            "Seeds": (line for job in self.jobs for line in _seeds(job)),
            "Data": filter(None, map(_data, self.jobs)),
            "Imported files": (line for job in self.jobs for line in _imported(job)),
            "Reused work": map(_lender, self.lenders),
            "Code": (_commit(job["git"]) for job in every),
            "Packages": (_listed(f"{n} {v}" for n, v in job["packages"].items()) for job in every),
            "Hosts": [_listed(job["host"] for job in every)],
            "SLURM jobs": [_listed(_slurm(job) for job in every if job["slurm_job_id"])],
            "Records not found": [_listed(self.lost)],
        }
        lines = {title: [*dict.fromkeys(filter(None, own))] for title, own in sections.items()}
        return {title: own for title, own in lines.items() if own}

    def _steps(self) -> Iterator[str]:
        by_rule = defaultdict(list)
        for job in self.jobs:
            by_rule[job["rule"]].append(job)
        for rule, jobs in by_rule.items():
            files = [name for job in jobs for name in job.get("paths") or job["outputs"]]
            more = len(files) - MOST_FILES_SHOWN
            named = _listed(files[:MOST_FILES_SHOWN]) + (f" and {more} more" if more > 0 else "")
            code = _listed(job["code_digest"][:12] for job in jobs)
            yield f"{rule}: {named} (code {code}; {max(job['finished'] for job in jobs)})"


def _listed(words: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(words))


def _model(job: Record) -> str | None:
    model = job["params"].get("model") or job["params"].get("embedder")
    if not isinstance(model, dict):
        return None
    precision = f", in {model['dtype']}" if "dtype" in model else ""
    return f"{model['id']} at revision {model['revision']}{precision}"


def _judge(job: Record) -> str | None:
    if job["stage"] != "vlmcal.stages.judge" and job["rule"] != "judge_import":
        return None
    judge = job["params"]["judge"] or {"kind": "exact"}
    model = f": {judge['id']} at revision {judge['revision']}" if "id" in judge else ""
    return f"{judge['kind']}{model}"


def _prompts(params: dict[str, Any]) -> Iterator[str]:
    judge = {k: v for k, v in (params.get("judge") or {}).items() if v and k.endswith("_prompt")}
    for name, template in (params.get("prompts", {}) | judge).items():
        yield f"{name}: {template!r}"


def _seeds(job: Record) -> Iterator[str]:
    if job["rule"] in UNSEEDED:
        return
    for settings in (job["params"], job["params"].get("spec", {})):
        if "seed" in settings:
            yield f"{settings['seed']} in {job['rule']}"


def _data(job: Record) -> str | None:
    what = {"ingest": "images and questions", "label": "with labels"}.get(job["rule"])
    if what is None:
        return None
    spec = job["params"]["spec"]
    return f"{spec['name']} ({spec['format']}, {spec['path']}), {what}: {job['params']['content']}"


def _imported(job: Record) -> Iterator[str]:
    if job["stage"] == "vlmcal.stages.import_outputs":
        for file, digest in job["params"]["files"].items():
            yield f"{job['wildcards']['name']}: {file}, with the SHA-256 {digest}"


def _lender(job: Record) -> str:
    ended = "" if "outputs" in job else ", which did not finish"
    return f"from {job['rule']} job {job['id']}, started {job['started']}{ended}"


def _commit(git: dict[str, Any]) -> str:
    if git["commit"] is None:
        return "an installed copy, outside git"
    return (
        f"commit {git['commit']}, {'with uncommitted changes (dirty)' if git['dirty'] else 'clean'}"
    )


def _slurm(job: Record) -> str:
    return f"{job['slurm_job_id']} ({job['rule']})"
