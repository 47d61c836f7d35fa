"""The photos of the folder, each of which is opened only when its turn is near."""

import hashlib
import re
from collections import Counter, defaultdict
from pathlib import Path

from PIL.Image import Image

from vlmcal.data.image_ids import digest_in
from vlmcal.data.images import check_image, load_thumbnail
from vlmcal.data.photo_folders import find_photos
from vlmcal.decider.labelling.table import fingerprint
from vlmcal.digests import file_digest
from vlmcal.errors import InputError
from vlmcal.progress import say

MOST_SEARCHED = 20  # files of one size that are read to find a photo that has been renamed
# Readers trim a cell and change its line ends. Surrogates stand for bytes that are not UTF-8.
_UNWRITABLE = re.compile(r"\s\Z|[\r\ud800-\udfff]")


class PhotoPool:
    """Photos go by their paths within the folder. Several threads may identify them at once."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds the photos.")
        contents = find_photos(folder)
        contents.report()
        if not contents.photos:
            raise InputError(f"{folder} holds no photos.")
        self.folder = folder.resolve()
        self.sizes = {name: (self.folder / name).stat().st_size for name in contents.photos}
        self.ids: dict[str, str] = {}
        self.unreadable: dict[str, str] = {}  # with the reason
        self.missing: set[str] = set()  # since the start, which may be a share that is offline
        self._by_fingerprint: dict[str, str] = {}
        self._by_size: dict[int, list[str]] = defaultdict(list)
        for name, size in self.sizes.items():
            self._by_size[size].append(name)

    def keys(self) -> dict[str, str]:
        """For each photo, a key of its own that a move to another folder does not change."""
        keys, seen = {}, Counter[str]()
        for name, size in self.sizes.items():
            key = f"{size} {name.rpartition('/')[2]}"
            keys[name] = f"{seen[key]} {key}"
            seen[key] += 1
        return keys

    def name_of(self, file: Path) -> str | None:
        name = str(file).removeprefix(f"{self.folder}/")
        return name if name in self.sizes else None

    def identify(self, name: str) -> str | None:
        """The photo's image id, or None if it cannot be used, which is said once."""
        if name in self.ids or not self.is_usable(name):
            return self.ids.get(name)
        file = self.folder / name
        try:
            if _UNWRITABLE.search(name):
                raise InputError(f"{str(file)!r}: a table cannot hold this name. Rename it")
            self.ids[name] = file_digest(file) + check_image(file)
            self._by_fingerprint.setdefault(self.fingerprint(name), name)
        except (InputError, PermissionError) as error:
            self._refuse(name, error)
        except OSError:
            self._lose(name)
        return self.ids.get(name)

    def is_usable(self, name: str) -> bool:
        return name not in self.unreadable and name not in self.missing

    def load(self, name: str, side: int) -> Image | None:
        """An identified photo, or None if it is no longer what it was, which is said."""
        try:
            content = (self.folder / name).read_bytes()
            if hashlib.sha256(content).hexdigest() == digest_in(self.ids[name]):
                return load_thumbnail(content, side)
        except InputError as error:
            self._refuse(name, InputError(f"{self.folder / name}: {error}"))
            return None
        except OSError:
            pass
        self._lose(name)
        return None

    def _refuse(self, name: str, error: Exception) -> None:
        self.unreadable[name] = str(error).encode(errors="backslashreplace").decode()
        say(f"Skipped {self.unreadable[name]}")

    def _lose(self, name: str) -> None:
        self.missing.add(name)
        say(f"Skipped {self.folder / name}: moved or changed since the start. Restart to find it.")

    def fingerprint(self, name: str) -> str:
        return fingerprint(self.sizes[name], self.ids[name])

    def known_as(self, wanted: str) -> str | None:
        """The first photo with this fingerprint among those that have been opened."""
        return self._by_fingerprint.get(wanted)

    def find(self, wanted: str, size: int, former: Path) -> str | None:
        """Where the photo with this fingerprint now is, if reading a few files can tell."""
        alike = self._by_size.get(size, [])
        if len(alike) > MOST_SEARCHED:
            alike = [name for name in alike if name.rpartition("/")[2] == former.name]
        for name in alike[:MOST_SEARCHED]:
            if self.known_as(wanted) is None:
                self.identify(name)
        return self.known_as(wanted)
