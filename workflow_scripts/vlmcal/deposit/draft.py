"""The folder in which a deposit is put together, with an account of all that is changed."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vlmcal.deposit.archive import is_plain_name
from vlmcal.deposit.private import Private
from vlmcal.deposit.searching import private_in
from vlmcal.errors import InputError, bullets

MOST_SHOWN = 10


class Draft:
    """Names are relative to the deposit. Only the files in `names` enter it."""

    def __init__(self, folder: Path, private: Private) -> None:
        self.folder, self.private = folder, private
        self.names: set[str] = set()
        self.changes: dict[str, list[str]] = defaultdict(list)

    def add(self, name: str) -> Path:
        """The place at which to write a file."""
        if not is_plain_name(name):
            raise InputError(f"{name!r} cannot be a file's name on every system. Rename it.")
        self.names.add(name)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def copy(self, name: str, source: Path) -> None:
        shutil.copyfile(source, self.add(name))

    def write(self, name: str, text: str, replaced: Iterable[str] = ()) -> None:
        self.add(name).write_text(text, encoding="utf-8", newline="")
        self.note_replaced(name, replaced)

    def copy_json(self, name: str, source: Path, value: Any) -> bool:
        """Copy a file that holds this value, and tell whether anything had to be replaced."""
        kinds: set[str] = set()
        plain = self.private.scrubbed(value, kinds)
        if kinds:
            self.write(name, json.dumps(plain, indent=2) + "\n", kinds)
        else:
            self.copy(name, source)
        return bool(kinds)

    def note(self, name: str, change: str) -> None:
        self.changes[name].append(change)

    def note_replaced(self, name: str, kinds: Iterable[str]) -> None:
        for kind in sorted(kinds):
            self.note(name, f"{kind} replaced")

    def refuse_what_is_private(self, names: Iterable[str]) -> None:
        finds = [own for n in sorted(names) for own in private_in(self.folder, n, self.private)]
        if finds:
            raise InputError(
                "no deposit was written, because it would hold these, in places that cannot be "
                f"changed without changing the evidence:{bullets(finds, MOST_SHOWN)}\n"
                "Take each out of the plug-in, the data or the name where it arose, and run the "
                "study again. If one is harmless, export with --allow TEXT."
            )
