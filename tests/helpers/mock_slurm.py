"""SLURM's commands, which follow a script and print what the real ones do.

A script gives each job's attempts, and each attempt what the successive status checks find. The
last of either repeats. A job that the script does not name follows the entry "other".
"""

import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

PROGRAMS = ["sbatch", "squeue", "sacct", "scancel", "scontrol", "sinfo", "srun"]
OUTAGE = "slurm_load_jobs error: Unable to contact slurm controller (connect failure)"
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
ENDED = ("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT")


def seen(squeue=None, sacct=None, **more):
    """One status check. `squeue` is STATE or STATE|REASON, and None is no row."""
    return {"squeue": squeue, "sacct": sacct, **more}


class MockSlurm:
    def __init__(self, folder, script, *, accounting=True, outages=()):
        """`outages` are the numbers of the calls of `squeue` that fail."""
        folder.mkdir()
        self.file = folder / "state.json"
        state = {"script": script, "accounting": accounting, "outages": [*outages]}
        self.file.write_text(json.dumps(state | {"checks": 0, "jobs": {}, "events": []}))
        for program in PROGRAMS:
            call = f"'{sys.executable}' -IS '{__file__}' '{self.file}' {program}"
            (folder / program).write_text(f'#!/bin/sh\nexec {call} "$@"\n')
            (folder / program).chmod(0o755)
        self.environment = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    @property
    def state(self):
        with self.file.open() as opened:
            fcntl.flock(opened, fcntl.LOCK_SH)
            return json.load(opened)

    def has_shown(self, job_id):
        return self.state["jobs"].get(job_id, {"at": -1})["at"] >= 0

    def attempts(self, name):
        return [job for job in self.state["jobs"].values() if job["name"] == name]


def value(words, flag):
    for word, after in zip(words, [*words[1:], None], strict=True):
        if word.partition("=")[0] == flag:
            return word.partition("=")[2] or after
    return None


def sbatch(state, words):
    name = value(words, "--comment").removeprefix("rule_").split("_wildcards_")[-1]
    attempts = state["script"].get(name) or state["script"]["other"]
    earlier = sum(job["name"] == name for job in state["jobs"].values())
    checks, job_id = attempts[min(earlier, len(attempts) - 1)], str(1001 + len(state["jobs"]))
    job = {"id": job_id, "name": name, "words": words, "checks": checks, "at": -1}
    state["jobs"][job_id] = job | {"run": value(words, "--job-name"), "cancelled": False}
    state["events"].append(f"sbatch {job_id}")
    return checks[0].get("refusal") or print(job_id)


def advance(job):
    job["at"] += 1
    if job["at"] >= len(job["checks"]) or job["cancelled"]:
        return
    now, command = job["checks"][job["at"]], value(job["words"], "--wrap")
    Path(value(job["words"], "--output").replace("%j", job["id"])).write_text(now.get("log", ""))
    if now.get("runs"):
        subprocess.run(["sh", "-c", command], cwd=value(job["words"], "-D"), stdout=sys.stderr)
    if now.get("succeeds"):  # as if it had run, which would take a second
        Path(f"{job['name']}.out").touch()
        subprocess.run(["sh", "-c", command.rpartition("&&")[2]], check=True)


def current(job):
    now = job["checks"][min(max(job["at"], 0), len(job["checks"]) - 1)]
    if job["cancelled"] and now["squeue"] and not now["squeue"].startswith(ENDED):
        return seen("CANCELLED", "CANCELLED by 1000")
    return now


def own_jobs(state, words):
    return [job for job in state["jobs"].values() if job["run"] == value(words, "--name")]


def squeue(state, words):
    state["checks"] += 1
    if state["checks"] in state["outages"]:
        return OUTAGE
    assert value(words, "--format") == "%i|%T|%r|%a|%P"
    for job in own_jobs(state, words):
        advance(job)
        if row := current(job)["squeue"]:
            fields = row.split("|")
            print(job["id"], *fields, *["None", "lab", "gpu"][len(fields) - 1 :], sep="|")
    return None


def sacct(state, words):
    if not state["accounting"]:
        return "Slurm accounting storage is disabled"
    assert (value(words, "--format"), "--parsable2" in words) == ("JobID,State", True)
    for job in own_jobs(state, words):
        if job["id"] in value(words, "--jobs").split(",") and (row := current(job)["sacct"]):
            print(job["id"], row, sep="|")
    return None


def scancel(state, words):
    named = [state["jobs"][word] for word in words if word.isdigit()]
    for job in named or own_jobs(state, words):
        job["cancelled"] = True
        job.setdefault("cancelled_at", job["at"])
        state["events"].append(f"scancel {job['id']}")


def main(file, program, *words):
    if program == "srun":
        command = words[next(i for i, word in enumerate(words) if not word.startswith("-")) :]
        return subprocess.run(command).returncode
    if program in ("scontrol", "sinfo"):
        return print("MinJobAge = 300 sec" if program == "scontrol" else "PARTITION\nmain*")
    with Path(file).open("r+") as opened:
        fcntl.flock(opened, fcntl.LOCK_EX)
        state = json.load(opened)
        fault = globals()[program](state, words)
        opened.seek(0)
        opened.truncate()
        json.dump(state, opened)
    return fault


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
