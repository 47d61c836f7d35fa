"""`vlmcal verify`: check results against their provenance, and derive their numbers again."""

import os
from pathlib import Path

import polars as pl

from vlmcal.errors import InputError
from vlmcal.planning.cluster import read_cluster
from vlmcal.planning.making import make_plan
from vlmcal.planning.outdated import why_outdated
from vlmcal.planning.plan import Plan
from vlmcal.progress import say
from vlmcal.provenance import origin
from vlmcal.provenance.verify import Verification
from vlmcal.study.loading import load_study


def verify_results(results: Path, *, recompute: bool) -> int:
    if not any((results / name).exists() for name in (origin.FILE, "scores.prov.json")):
        raise InputError(f"{results} holds no results. Give a study's folder, results/<name>.")
    plan = _plan_again(results.resolve())
    verification = Verification(results, lambda job: why_outdated(job, plan) if plan else None)
    verification.check(plan.result_files if plan else ())
    lines = [f"{name}: {problem}" for name, problem in sorted(verification.problems.items())]
    if recompute:
        lines += _recompute(results)
    print(*lines or [f"All {verification.checked} results match their provenance."], sep="\n")
    if any(problem.startswith("edited") for problem in verification.problems.values()):
        say("A run leaves an edited file alone. Delete it, and run the study to make it again.")
    return 1 if lines else 0


def _plan_again(results: Path) -> Plan | None:
    try:
        if (given := origin.read(results)) is None:
            raise InputError(f"{origin.FILE} is missing")
        for name, value in given["environment"].items():
            os.environ.setdefault(name, value)
        near, far = ((results / name).resolve() for name in given["study"])
        file = near if near.is_file() else far
        cluster = read_cluster() if given["on_cluster"] else None
        return make_plan(load_study(file, given["overrides"]), file, results, cluster=cluster)
    except InputError as error:
        say(f"warning: changes to the study, its data and the code were not checked: {error}")
        return None


def _recompute(results: Path) -> list[str]:
    from vlmcal.provenance.recompute import Recomputation

    try:
        checks = list(Recomputation(results).checks())
    except (OSError, KeyError, pl.exceptions.PolarsError) as error:
        return [f"cannot recompute, because a table or a raw output is unreadable: {error}"]
    if not checks:
        raise InputError(f"{results} has no yes/no benchmark or heads table to recompute.")
    print(f"Derived {len(checks)} numbers again.")
    return [
        f"{check.what}: reported {check.reported}, recomputed {check.recomputed}"
        for check in checks
        if not check.agrees
    ]
