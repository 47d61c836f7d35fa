"""`sbatch`, `squeue` and `scancel` for the doctor: jobs run at once, on this machine.

`refuse` maps a pattern in sbatch's arguments to its complaint. With `state`, jobs are only listed.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path


def write_programs(folder, **programs):
    """Shell scripts, by name. It returns a PATH that finds them first."""
    folder.mkdir(exist_ok=True)
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


class MockNodes:
    def __init__(self, folder):
        self._folder, names = folder, ("sbatch", "squeue", "scancel")
        call = f"exec '{sys.executable}' -IS '{__file__}' '{folder}'"
        self.path = write_programs(folder, **{name: f'{call} {name} "$@"' for name in names})
        (folder / "calls").touch()
        self.behave()

    def behave(self, refuse=None, state=None, before="true", silent=()):
        """`before` is a command that a node runs first. The `silent` programs reach no SLURM."""
        rules = {"refuse": refuse or {}, "state": state, "before": before, "silent": silent}
        (self._folder / "rules").write_text(json.dumps(rules))

    def calls(self, program):
        return _calls(self._folder, program)

    @property
    def jobs(self):
        return _jobs(self._folder)


def _calls(folder, program):
    calls = map(json.loads, (folder / "calls").read_text().splitlines())
    return [words for name, *words in calls if name == program]


def _jobs(folder):
    real = (words for words in _calls(folder, "sbatch") if "--test-only" not in words)
    return [dict(word[2:].partition("=")[::2] for word in words) for words in real]


def main(folder, program, *words):
    rules = json.loads((folder / "rules").read_text())
    with (folder / "calls").open("a") as calls:
        print(json.dumps([program, *words]), file=calls)
    if program in rules["silent"]:
        return f"{program}: error: Unable to contact slurm controller (connect failure)"
    if program == "squeue":
        for number in range(len(_jobs(folder))):
            print(f"{101 + number}|{rules['state'] or 'COMPLETED|None'}|lab|gpu")
    if program == "sbatch":
        for pattern, complaint in rules["refuse"].items():
            if re.search(pattern, " ".join(words)):
                return complaint
        if "--test-only" not in words:
            job = _jobs(folder)[-1]
            if not rules["state"]:
                with Path(job["output"]).open("w") as log:
                    script = f"{rules['before']}; {job['wrap']}"
                    subprocess.run(["sh", "-c", script], stdout=log, stderr=log)
            print(100 + len(_jobs(folder)))
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
