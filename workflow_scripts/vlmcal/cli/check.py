"""`vlmcal check`: validate a study and count its items."""

import json
from pathlib import Path

from rich.console import Console
from rich.table import Table

from vlmcal import registry
from vlmcal.data.datasets import count_items
from vlmcal.data.memo import DigestMemo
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
    project = Project(study, study_file, DigestMemo(), fetch=False)
    for name, failed in project.failed.items():
        if failed:
            say(f"warning: {name} skips {failed} questions, whose images are unreadable")
    if project.sealed and (seen := project.seen()):
        say(f"warning: the test split cannot be sealed, because:{bullets(seen)}")
    changes = project.protocol({}).unrecorded if project.sealed else []
    if changes := [key for key in changes if not key.startswith("revisions.")]:
        say(f"warning: a run is refused until the lock is amended for:{bullets(changes)}")
    counts = {name: count_items(frame) for name, frame in project.items.items()}
    columns = list(dict.fromkeys(column for own in counts.values() for column in own))
    counts = {name: dict.fromkeys(columns, 0) | own for name, own in counts.items()}
    if as_json:
        print(json.dumps({"datasets": counts}))
        return
    table = Table("Data set", *map(str.capitalize, columns))
    for name, count in counts.items():
        table.add_row(name, *map(str, count.values()))
    Console().print(table)
    print(f"{study_file} and its data are valid.")
