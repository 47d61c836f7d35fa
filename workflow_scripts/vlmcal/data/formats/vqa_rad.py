"""The test questions of VQA-RAD (Lau et al., 2018)."""

from pathlib import Path

from vlmcal import registry
from vlmcal.data.downloads import Contents, Download
from vlmcal.data.entries import DatasetSpec, Entry, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.tables import read_table

STORAGE = "https://files.osf.io/v1/resources/89kps/providers/osfstorage"


@registry.format("vqa_rad")
class VqaRad(Format):
    credit = "VQA-RAD, by Lau et al. (2018), https://osf.io/89kps/"
    downloads = (
        Download(
            "https://osf.io/download/6qdas/",
            "VQA_RAD Dataset Public.json",
            sha256="948b7156059b864cf72344fb10669233526b175c243e5a046d20d4201d297a95",
            size=1_419_295,
        ),
        Download(
            f"{STORAGE}/5b21453986d8510011c277bc/?zip=",
            "VQA_RAD Image Folder",
            depth=1,
            size=16_500_000,
        ),
    )
    contents = Contents(images=203, closed=251, open=200, files=319, split="test")

    def image_folder(self, path: Path) -> Path:
        return path / "VQA_RAD Image Folder"

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        names = ["VQA_RAD Dataset Public.json", "VQA_RAD_Dataset_Public.json"]
        file = published_file(path, names, "the archive from https://osf.io/89kps/")
        columns = ["qid", "phrase_type", "image_name", "question", "answer"]
        return [
            Entry(
                place=f"{file}, {place}",
                image=row["image_name"],
                question=row["question"],
                answer=row["answer"],
                item_id=row["qid"],
                split="test",
            )
            for place, row in read_table(file, columns)
            if row["phrase_type"].startswith("test")
        ]
