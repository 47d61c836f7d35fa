"""`vlmcal check`: validate a study and count its items."""

import json
from pathlib import Path

from rich.console import Console
from rich.table import Table

from vlmcal import registry
from vlmcal.data.datasets import count_items
from vlmcal.data.memo import DigestMemo
from vlmcal.data.skipping import REASONS
from vlmcal.errors import bullets
from vlmcal.models.snapshots import local_folder
from vlmcal.planning.inputs import naming
from vlmcal.planning.project import Project
from vlmcal.progress import say
from vlmcal.study.loading import load_study


def check_study(study_file: Path, *, as_json: bool) -> None:
    study, folder = load_study(study_file), study_file.absolute().parent
    for name, model in study.all_models.items():
        with naming(study_file, f"models.{name}"):
            if registry.backend[model.backend].has_files:
                local_folder(model.id, folder)
    project = Project(study, study_file, DigestMemo(), fetch=False, asks_hub=True)
    for name, read in project.data.snapshots.items():
        say(f"note: {name} is the split {read.split} of the subset {read.subset}, at {read.commit}")
    for name, skipped in project.data.skipped.items():
        for reason, count in skipped.items():
            say(f"warning: {name} skips {count} questions with {REASONS[reason]}")
    for name, failed in project.failed.items():
        if failed:
            say(f"warning: {name} skips {failed} questions, whose images are unreadable")
    if project.sealed and (seen := project.seen()):
        say(f"warning: the test split cannot be sealed, because:{bullets(seen)}")
    changes = project.protocol({}).unrecorded if project.sealed else []
    if changes := [key for key in changes if not key.startswith("revisions.")]:
        say(f"warning: a run is refused until the lock is amended for:{bullets(changes)}")
    counted = {"datasets": _count_datasets(project)}
    if project.imports:
        counted["imports"] = _count_imports(project)
    if as_json:
        print(json.dumps(counted))
        return
    for heading, counts in zip(("Data set", "Import"), counted.values(), strict=False):
        if counts:
            table = Table(heading, *map(str.capitalize, next(iter(counts.values()))))
            for name, own in counts.items():
                table.add_row(name, *map(str, own.values()))
            Console().print(table)
    print(f"{study_file} and its data are valid.")


def _count_datasets(project: Project) -> dict[str, dict[str, int]]:
    """Choices and skipped items have a column only in a study that has any."""
    counts = {name: count_items(frame) for name, frame in project.items.items()}
    for name, skipped in project.data.skipped.items():
        counts[name]["skipped"] = sum(skipped.values())
    columns = dict.fromkeys((column for own in counts.values() for column in own), 0)
    return {name: columns | own for name, own in counts.items()}


def _count_imports(project: Project) -> dict[str, dict[str, int]]:
    return {
        name: {
            "files": len(summary.files),
            "models": len({run.model for run in summary.runs}),
            "items": summary.items,
            "answers": sum(run.items for run in summary.runs),
        }
        for name, summary in project.imports.items()
    }
