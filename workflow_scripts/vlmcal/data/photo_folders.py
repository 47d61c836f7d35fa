"""The one rule for what in a folder is a photo.

A file is a photo if it is named like one, so that a damaged photo is reported, or if it begins
like one, as a scan without a suffix does. The exceptions are the thumbnails, bins and backups that
file servers, phones and editors keep for themselves. Everything else is passed over and counted.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vlmcal.data.images import begins_like_an_image
from vlmcal.errors import bullets
from vlmcal.progress import say

READ_SUFFIXES = {
    *[".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"],
    *[".heic", ".heif", ".hif", ".avif", ".dcm", ".dicom"],
}
# Raw files and the like. One is a companion if a readable photo has its name, and else a photo.
OTHER_PHOTO_SUFFIXES = {
    *[".dng", ".raw", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".raf", ".orf"],
    *[".rw2", ".rwl", ".pef", ".srw", ".x3f", ".3fr", ".iiq", ".gpr"],
    *[".jxl", ".jp2", ".j2k", ".pbm", ".pgm", ".ppm", ".pnm", ".tga"],
}
_HOUSEKEEPING_FOLDER = re.compile(
    r"""
    [.@].*  # hidden folders, and those of a NAS: @eaDir, @Recycle, .@__thumb
    | [#$]recycle([ .]?bin)? | recycler | [#~]snapshots? | trashbox | network\ trash\ folder
    | __macosx | temporary\ items | system\ volume\ information | lost\+found | found\.\d{3}
    | captureone | picasa\ originals | _?nksc_param | _vti_cnf
    | .*\.(lrdata|lrcat-data|lrlibrary|cocatalog|photoslibrary|aplibrary)
    """,
    re.IGNORECASE | re.VERBOSE,
)
# These could name a class, so they count only where they lie among the photos that they show.
_THUMBNAIL_FOLDER = re.compile(r"_*(thumbs?|thumbnails?|previews?|proxies|cache)_*", re.IGNORECASE)
_HOUSEKEEPING_FILE = re.compile(
    r"""
    (\.|~\$|syno(photo|file)[_:]).* | dicomdir
    | .*(\.(thm|bak|old|orig|tmp|temp|part|partial|crdownload|download)|\.\w+_original|~)
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass
class Contents:
    """The files in and below a folder, by their paths within it."""

    folder: Path
    photos: list[str] = field(default_factory=list)
    passed_over: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def report(self) -> None:
        kinds = sorted(self.passed_over.items(), key=lambda kind: (-len(kind[1]), kind[0]))
        lines = [f"{len(names)} {kind}, such as {min(names)}" for kind, names in kinds if names]
        if total := sum(len(names) for _, names in kinds):
            files = "file" if total == 1 else "files"
            say(f"note: {self.folder}: passed over {total} {files}:{bullets(lines)}")


def find_photos(folder: Path) -> Contents:
    """Links are followed, and the photos are sorted by path."""
    contents = Contents(folder)
    for file, reason in _walk(folder, frozenset()):
        names = contents.photos if reason is None else contents.passed_over[reason]
        names.append(file.relative_to(folder).as_posix())
    contents.photos.sort()
    return contents


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, str | None]]:
    """Each file, with the reason for passing it over unless it is a photo."""
    if (real := folder.resolve()) in above:
        yield folder, "linking back to a folder above"
        return
    try:
        with os.scandir(folder) as listing:
            entries = [(Path(entry), entry.is_dir(), entry.is_file()) for entry in listing]
    except OSError as error:
        yield folder, f"that cannot be opened ({error.strerror})"
        return
    stems = {path.stem.lower() for path, _, _ in entries if path.suffix.lower() in READ_SUFFIXES}
    files = {
        path: _why_no_photo(path, stems) if is_file else "leading to no file"
        for path, is_folder, is_file in entries
        if not is_folder
    }
    yield from files.items()
    has_photos = None in files.values()
    for inner in (path for path, is_folder, _ in entries if is_folder):
        if _HOUSEKEEPING_FOLDER.fullmatch(inner.name) or (
            has_photos and _THUMBNAIL_FOLDER.fullmatch(inner.name)
        ):
            for parent, _, names in os.walk(inner):
                yield from ((Path(parent, name), f"under {inner.name}") for name in names)
        else:
            yield from _walk(inner, above | {real})


def _why_no_photo(file: Path, readable_stems: set[str]) -> str | None:
    suffix = file.suffix.lower()
    if _HOUSEKEEPING_FILE.fullmatch(file.name):
        return "hidden or kept by a program"
    if suffix in OTHER_PHOTO_SUFFIXES:
        companion = file.stem.lower() in readable_stems
        return f"ending in {suffix} beside a photo of the same name" if companion else None
    if suffix in READ_SUFFIXES or begins_like_an_image(file):
        return None
    return f"ending in {suffix}" if suffix else "without a suffix"
