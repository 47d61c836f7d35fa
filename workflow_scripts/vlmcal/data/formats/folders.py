"""A folder for each class, optionally inside a folder for each split."""

from pathlib import Path

from vlmcal.data.classes import Photo, ask_about, split_folders
from vlmcal.data.entries import Entry, Spec
from vlmcal.data.images import NOT_PHOTOS
from vlmcal.digests import visible_files
from vlmcal.errors import InputError


def image_folder(path: Path) -> Path:
    return path


def read(path: Path, spec: Spec) -> list[Entry]:
    photos = []
    for folder, split in split_folders(path):
        for name in visible_files(folder):
            if name.lower().endswith(NOT_PHOTOS):
                continue
            if "/" not in name:
                raise InputError(f"{folder / name} is in no class's folder. Move it into one.")
            image = (folder / name).relative_to(path).as_posix()
            photos.append(Photo(str(folder / name), image, [name.partition("/")[0]], split))
    if not photos:
        raise InputError(f"{path} holds no photos. It needs a folder of them for each class.")
    return ask_about(photos, (name for photo in photos for name in photo.classes), spec, path)
