"""The study file, its lock, its plug-ins and its corrections, as a deposit holds them."""

import csv
import io
import json
import os
from pathlib import Path
from typing import Any

import yaml

from vlmcal import registry
from vlmcal.deposit.draft import Draft
from vlmcal.deposit.manifest import PLUGINS, STUDY
from vlmcal.paths import with_home
from vlmcal.planning.plan import Plan
from vlmcal.protocol.corrections import DRAWS, read_sheet
from vlmcal.provenance.code import plugin_files

STUDY_FILE, LOCK = f"{STUDY}/study.yaml", f"{STUDY}/study.lock.json"
CORRECTIONS = f"{STUDY}/study.corrections"


class _TextDumper(yaml.SafeDumper):
    """A study's scalars are read as text, so `42` and `no` need no quotes."""


_TextDumper.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
}


def add_plugins(draft: Draft, plan: Plan) -> dict[str, str]:
    """Copy each plug-in file with the modules that it imports. This gives each file's new name."""
    entries = [entry for kind in registry.KINDS.values() for entry in kind.entries()]
    names = {}
    for number, source in enumerate(plan.study.plugins, 1):
        main = (plan.file.parent / with_home(source)).resolve()
        own = (entry for entry in entries if entry.source == registry.Source(source))
        files = {main, *(file for entry in own for file in plugin_files(entry))}
        root = os.path.commonpath([file.parent for file in files])
        for file in files:
            draft.copy(f"{PLUGINS}/{number}/{file.relative_to(root).as_posix()}", file)
        names[source] = f"{PLUGINS}/{number}/{main.relative_to(root).as_posix()}"
    return names


def add_study(draft: Draft, written: dict[str, Any], plugins: dict[str, str]) -> None:
    """No search can tell what a comment gives away, so the file is written again without any."""
    kinds: set[str] = set()
    study = draft.private.scrubbed({k: v for k, v in written.items() if k != "plugins"}, kinds)
    if plugins:
        study["plugins"] = [name.removeprefix(f"{STUDY}/") for name in plugins.values()]
    for section, key in (("protocol", "lock"), ("judge", "corrections")):
        (study.get(section) or {}).pop(key, None)  # the deposit has them under their usual names
    text = yaml.dump(study, Dumper=_TextDumper, sort_keys=False, allow_unicode=True, width=100)
    draft.write(STUDY_FILE, text, kinds)
    draft.note(STUDY_FILE, "written again without comments, with any --config applied")


def add_lock(draft: Draft, plan: Plan) -> None:
    lock = plan.protocol.lock
    if lock.events and draft.copy_json(LOCK, lock.file, json.loads(lock.file.read_bytes())):
        draft.note(LOCK, "its digests are the original's, so its chain no longer checks")


def add_corrections(draft: Draft, plan: Plan) -> None:
    """A workbook also holds its author's name and its own path, so only its cells are taken."""
    folder = plan.file.parent / plan.corrections.folder
    for name in plan.corrections.files:
        file, target = folder / name, f"{CORRECTIONS}/{name}"
        if name == DRAWS:
            draft.copy_json(target, file, json.loads(file.read_bytes()))
            continue
        kinds: set[str] = set()
        if not (text := _as_csv(file, draft, kinds)):
            continue
        target += "" if file.suffix == ".csv" else ".csv"
        draft.write(target, text, kinds)
        if text.encode() != file.read_bytes():
            draft.note(target, "its cells were written again as plain CSV")


def _as_csv(file: Path, draft: Draft, kinds: set[str]) -> str:
    rows = draft.private.scrubbed([dict(row) for _, row in read_sheet(file)], kinds)
    writer = csv.DictWriter(text := io.StringIO(), [*{key: 0 for row in rows for key in row}])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue() if rows else ""
