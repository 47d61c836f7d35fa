"""`vlmcal why`: the chain from a result back to its data, models, settings and code."""

import json
from pathlib import Path

from vlmcal.provenance.chain import Chain
from vlmcal.provenance.tracing import trace


def explain(file: Path, results: Path, *, as_json: bool) -> None:
    found = trace(file, results)
    chain, job_id = Chain.behind(found.record, found.ledger), found.record["id"]
    source = found.copy_of and {"file": found.copy_of.name, "id": found.copy_of.record["id"]}
    if as_json:
        head = {"file": str(file), "id": job_id, "unchanged": found.unchanged, "copy_of": source}
        print(json.dumps(head | {"summary": chain.sections()} | vars(chain)))
        return
    changed = "" if found.unchanged else " It has been CHANGED since, so this is not its chain now."
    print(f"{file} was made by job {job_id}.{changed}")
    if source:
        print(f"Its bytes are those that job {source['id']} wrote as {source['file']}.")
    for title, lines in chain.sections().items():
        print(f"\n{title}", *lines, sep="\n  ")
