"""`vlmcal verify`: check results against their provenance, and derive their numbers again."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from vlmcal.errors import InputError
from vlmcal.planning.cluster import read_cluster
from vlmcal.planning.making import make_plan
from vlmcal.planning.outdated import GONE, why_outdated
from vlmcal.planning.plan import Plan
from vlmcal.planning.stored_work import model_files, store_faults
from vlmcal.progress import say
from vlmcal.provenance import ledger, origin, verify
from vlmcal.provenance.ledger import Ledger
from vlmcal.provenance.sidecar import Record
from vlmcal.provenance.verify import Fault, Verification
from vlmcal.study.loading import load_study

_REMEDIES = {
    verify.EDITED: "A run leaves an edited file alone. Delete it, and run the study to make it "
    "again.",
    verify.DAMAGED: "Delete a damaged file from the store. A run makes it again if it is needed.",
    verify.UNCHECKED: "An unchecked result may be right or wrong. If a run does not mend it, run "
    "with --forceall, which repeats no model's work.",
}


class Checked(NamedTuple):
    plan: Plan | None  # None if the study cannot be planned
    given: origin.Origin | None
    found: Verification
    faults: list[str]


def check_results(results: Path, study: Path | None) -> Checked:
    signs = (origin.FILE, ledger.FOLDER, "scores.prov.json", *verify.FILES)
    if not any((results / name).exists() for name in signs):
        raise InputError(f"{results} holds no results. Give a study's folder, results/<name>.")
    results, lines = results.resolve(), []
    given = origin.read(results)
    try:
        plan = _plan_again(results, given, study)
    except (InputError, OSError) as error:
        plan = None
        lines.append(f"study: {verify.UNCHECKED}: {error}")
    found = _verify(results, plan)
    lines += [f"{name}: {fault}" for name, fault in sorted(found.faults.items())]
    return Checked(plan, given, found, lines)


def verify_results(results: Path, *, recompute: bool, study: Path | None = None) -> int:
    plan, given, found, lines = check_results(results, study)
    if recompute:
        lines += _recompute(results.resolve(), may_find_none=bool(lines))
    if plan and not lines:
        print(*_passed(found, plan, given), sep="\n")
        return 0
    print(*lines, sep="\n")
    # Without a plan, no run can start before the first line's cause is mended.
    kinds = {fault.kind for fault in found.faults.values()} if plan else set()
    for kind, remedy in _REMEDIES.items():
        if kind in kinds:
            say(remedy)
    return 1


def _verify(results: Path, plan: Plan | None) -> Verification:
    stores = filter(None, [origin.store_of(results), plan.site.store if plan else None])
    found = Verification(results, Ledger(results, *dict.fromkeys(stores)), partial(_compare, plan))
    if plan is None:
        found.check_results(verify.FILES)
        return found
    found.check_results(plan.result_files)
    found.check_intermediates([*model_files(plan), "report.findings.json"])
    found.faults |= dict(store_faults(plan))
    for name in found.checked - {*plan.result_files, *found.faults}:
        found.faults[name] = Fault(verify.STALE, GONE)
    return found


def _compare(plan: Plan | None, job: Record) -> Fault | None:
    if plan is None:
        return Fault(verify.UNCHECKED, "it could not be compared with the study")
    cause = why_outdated(job, plan)
    return Fault(verify.STALE, cause) if cause else None


def _plan_again(results: Path, given: origin.Origin | None, study: Path | None) -> Plan:
    if given is None:
        if study is None:
            raise InputError(f"{origin.FILE} is missing or damaged. Name the study with --study.")
        return make_plan(load_study(study), study.absolute(), results)
    file = study.absolute() if study else given.study_file(results)
    cluster = read_cluster() if given.on_cluster else None
    with _defaults(given.environment):
        return make_plan(load_study(file, given.overrides), file, results, cluster=cluster)


@contextmanager
def _defaults(variables: dict[str, str]) -> Iterator[None]:
    """Set those that are not set, for the length of the block."""
    added = {name: value for name, value in variables.items() if not os.environ.get(name)}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _passed(found: Verification, plan: Plan, given: origin.Origin | None) -> Iterator[str]:
    """What was checked, and against what."""
    yield f"All {len(found.checked)} results match their provenance."
    flags = f" with --config {json.dumps(given.overrides)}," if given and given.overrides else ""
    yield f"They are up to date with {plan.file},{flags} its data, its models and this code."
    if found.deleted:
        yield f"{len(found.deleted)} deleted intermediate files were followed by their records."
    if found.supplied:
        yield (
            f"{len(found.supplied)} raw outputs in the store were supplied from outside vlmcal. "
            "They are unchanged since they were read, but what made them is not known."
        )


def _recompute(results: Path, *, may_find_none: bool) -> list[str]:
    from vlmcal.provenance.recompute import Recomputation

    try:
        checks = list(Recomputation(results).checks())
    except (OSError, KeyError, pl.exceptions.PolarsError) as error:
        return [f"cannot recompute, because a table or a raw output is unreadable: {error}"]
    if not (checks or may_find_none):
        raise InputError(f"{results} has no yes/no benchmark or heads table to recompute.")
    print(f"Derived {len(checks)} numbers again.")
    return [
        f"{check.what}: reported {check.reported}, recomputed {check.recomputed}"
        for check in checks
        if not check.agrees
    ]
