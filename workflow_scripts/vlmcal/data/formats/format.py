"""What a format declares, and the check of what it reads."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from vlmcal import registry
from vlmcal.data.classes import Photo, ask_about
from vlmcal.data.downloads import Contents, Download
from vlmcal.data.entries import DatasetSpec, Entry, Location
from vlmcal.data.memo import DigestMemo
from vlmcal.data.shards import folder_of
from vlmcal.errors import InputError
from vlmcal.paths import with_home

if TYPE_CHECKING:
    from vlmcal.study.dataset import Dataset


class Format(registry.Extension):
    """Reads a data set from a file or a folder. A format needs only `read`."""

    needs: ClassVar[Sequence[str]] = ()  # of the keys question, classes, other_classes and columns
    takes: ClassVar[Sequence[str]] = ()  # those of them that it reads if they are given
    marker: ClassVar[str | None] = None  # a file by which `vlmcal fit` knows such a folder
    downloads: ClassVar[Sequence[Download]] = ()  # what `download: true` fetches
    contents: ClassVar[Contents | None] = None  # of that download
    is_on_hub: ClassVar[bool] = False  # whether `path` names a repository, which planning pins
    credit: ClassVar[str | None] = None  # the makers of a published data set, for a deposit
    digest_memo = DigestMemo()  # for what is slow to find out about a file

    def read(self, path: Path, dataset: DatasetSpec) -> Iterable[Entry]:
        """Every question of the data set at `path`."""
        raise NotImplementedError

    def image_folder(self, path: Path) -> Path:
        """The folder that the entries' images are relative to, unless the study names one."""
        return folder_of(path)

    @classmethod
    def check_keys(cls, dataset: "Dataset") -> None:
        """Raise a ValueError if the data set's keys do not suit this format."""

    @classmethod
    def check_declaration(cls) -> None:
        if cls.read is Format.read:
            raise InputError("it needs a method read(self, path, dataset).")


class ClassFormat(Format):
    """A format that puts photos into classes, of which a data set names those that mean yes."""

    needs, takes = ("question", "classes"), ("other_classes",)

    def photos(self, path: Path) -> tuple[list[Photo], set[str]]:
        """Each photo with its classes, and the names of all classes, empty ones too."""
        raise NotImplementedError

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        return ask_about(*self.photos(path), dataset, path)


def read_entries(dataset: DatasetSpec, path: Path, memo: DigestMemo | None = None) -> list[Entry]:
    registered = registry.format.entry(dataset.format)
    with registered.named_in_errors():
        reader = registry.format.make(dataset.format, dataset.settings)
        if memo and registered.is_built_in:
            reader.digest_memo = memo
        read = reader.read(path, dataset)
        if not isinstance(read, Iterable):
            raise InputError(f"read must give a vlmcal.Entry for each question, not {read!r}.")
        return list(read if registered.is_built_in else map(_checked, read))


def image_folder(location: Location, path: Path) -> Path:
    if location.images:
        return folder_of(path) / with_home(location.images)
    with registry.format.entry(location.format).named_in_errors():
        return Path(registry.format.make(location.format, location.settings).image_folder(path))


def _checked(entry: object) -> Entry:
    if not isinstance(entry, Entry):
        raise InputError(f"read must give a vlmcal.Entry for each question, not {entry!r:.80}.")
    for field in fields(entry):
        value = getattr(entry, field.name)
        if field.name in ("alternatives", "options", "more_images"):
            if not (isinstance(value, tuple | list) and all(isinstance(v, str) for v in value)):
                raise InputError(f"{entry.place}: '{field.name}' must be a tuple of texts.")
        elif not (isinstance(value, str) or (value is None and field.default is None)):
            raise InputError(f"{entry.place}: '{field.name}' must be text, not {value!r:.80}.")
    return entry
