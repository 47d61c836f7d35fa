"""The English test questions of SLAKE (Liu et al., 2021)."""

from pathlib import Path

from vlmcal import registry
from vlmcal.data.downloads import Contents, Download
from vlmcal.data.entries import DatasetSpec, Entry, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.tables import read_table

REVISION = "a9083ce6c34ac3ffb17671a605962924d8a8f9e9"
SOURCE = f"https://huggingface.co/datasets/BoKelvin/SLAKE/resolve/{REVISION}"


@registry.format("slake")
class Slake(Format):
    credit = "SLAKE, by Liu et al. (2021), https://www.med-vqa.com/slake/, CC BY 4.0"
    downloads = (
        Download(
            f"{SOURCE}/test.json",
            "test.json",
            sha256="6be8f7b4c5a46cdbc713a5210a25b6ed5aa1fd1574c83cefb4f998131f17c2c3",
            size=635_829,
        ),
        Download(
            f"{SOURCE}/imgs.zip",
            "imgs",
            depth=2,
            sha256="44eb7d9214e1ac5b7946e237b669401866df9114fd9a3618c5a84fbffcded0b0",
            size=212_343_373,
        ),
    )
    contents = Contents(images=96, closed=355, open=706, files=1288, split="test")

    def image_folder(self, path: Path) -> Path:
        return path / "imgs"

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        file = published_file(
            path, ["test.json"], "the archive from https://www.med-vqa.com/slake/"
        )
        return [
            Entry(
                place=f"{file}, {place}",
                image=row["img_name"],
                question=row["question"],
                answer=row["answer"],
                item_id=row["qid"],
                split="test",
            )
            for place, row in read_table(file, ["qid", "q_lang", "img_name", "question", "answer"])
            if row["q_lang"] == "en"
        ]
