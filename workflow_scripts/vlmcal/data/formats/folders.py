"""A folder for each class, optionally inside a folder for each split."""

from pathlib import Path

from vlmcal import registry
from vlmcal.data.classes import Photo, ask_about, photos_in_splits, split_folders
from vlmcal.data.entries import DatasetSpec, Entry
from vlmcal.data.formats.format import Format
from vlmcal.errors import InputError


@registry.format("folders")
class Folders(Format):
    needs, takes = ("question", "classes"), ("other_classes",)

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        photos, splits, contents = [], dict(split_folders(path)), photos_in_splits(path)
        contents.report()
        for image in contents.photos:
            folders = image.split("/")[:-1]
            split = splits[path] if path in splits else splits[path / folders.pop(0)]
            if not folders:
                raise InputError(f"{path / image} is in no class's folder. Move it into one.")
            photos.append(Photo(str(path / image), image, folders[:1], split, tuple(folders[1:])))
        if not photos:
            raise InputError(f"{path} holds no photos. It needs a folder of them for each class.")
        return ask_about(
            photos, (name for photo in photos for name in photo.classes), dataset, path
        )
