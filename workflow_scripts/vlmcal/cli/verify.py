"""`vlmcal verify`: check results against their provenance, and derive their numbers again."""

from pathlib import Path

from vlmcal.errors import InputError
from vlmcal.provenance.recompute import Recomputation
from vlmcal.provenance.verify import problems


def verify_results(results: Path, *, recompute: bool) -> int:
    if not (results / "scores.prov.json").exists():
        raise InputError(f"{results} holds no results. Give a study's folder, results/<name>.")
    found = list(problems(results))
    if recompute:
        checks = list(Recomputation(results).checks())
        found += [
            f"differs: {check.what}: reported {check.reported}, recomputed {check.recomputed}"
            for check in checks
            if not check.agrees
        ]
        print(f"Derived {len(checks)} numbers again.")
    print(*found or ["All results match their provenance."], sep="\n")
    return 1 if found else 0
