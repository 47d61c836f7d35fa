"""Colour questions about the bags of Amazon Berkeley Objects (Collins et al., 2022).

Products of different colours are paired, and both are asked about both colours. Each photo and
each colour then has as many yeses as noes, so neither alone gives the answer away.
"""

import csv
import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vlmcal import registry
from vlmcal.data.entries import DatasetSpec, Entry, expecting, published_file
from vlmcal.data.formats.format import Format
from vlmcal.data.splits import seeded_order
from vlmcal.data.text import parse_json
from vlmcal.errors import InputError

if TYPE_CHECKING:
    from vlmcal.study.dataset import Dataset

PRODUCT_TYPES = ["LUGGAGE", "SUITCASE", "BACKPACK"]
QUESTION = "Is this bag mainly {subject}?"
COLOURS = {"gray": "grey"} | {
    name: name
    for name in "black blue brown green grey orange pink purple red white yellow".split()  # noqa: SIM905
}
ARCHIVES = "abo-listings.tar and abo-images-small.tar"


@registry.format("abo")
class AmazonBerkeleyObjects(Format):
    credit = "Amazon Berkeley Objects, by Collins et al. (2022)"
    takes = ("question", "classes")

    @classmethod
    def check_keys(cls, dataset: "Dataset") -> None:
        if dataset.question and "{subject}" not in dataset.question:
            raise ValueError("'question' must contain {subject}, which stands for the colour.")

    def image_folder(self, path: Path) -> Path:
        return path / "images" / "small"

    def read(self, path: Path, dataset: DatasetSpec) -> list[Entry]:
        index = published_file(
            path, [f"images/metadata/images.csv{z}" for z in (".gz", "")], ARCHIVES
        )
        colours = _colours(path, [name.upper() for name in dataset.classes or PRODUCT_TYPES])
        with expecting("ABO's list of images", index):
            rows = csv.DictReader(_lines(index))
            files = {row["image_id"]: row["path"] for row in rows if row["image_id"] in colours}
        if lacking := colours.keys() - files.keys():
            raise InputError(f"{index} lacks the image {min(lacking)}. Unpack {ARCHIVES} again.")
        return [
            Entry(
                place=f"{index}, image {image}",
                image=files[image],
                question=(dataset.question or QUESTION).replace("{subject}", colours[asked]),
                answer="yes" if asked == image else "no",
                group=pair[0],
                subject=colours[asked],
            )
            for pair in _pairs(colours, dataset.seed)
            for image in pair
            for asked in pair
        ]


def _colours(path: Path, types: list[str]) -> dict[str, str]:
    """Each main image's colour, where its listings name just one plain colour in English."""
    files = sorted((path / "listings" / "metadata").glob("listings_*.json*"))
    if not files:
        raise InputError(f"{path}: no 'listings/metadata' here. Unpack {ARCHIVES} into it.")
    named: dict[str, set[str | None]] = defaultdict(set)
    for file in files:
        for number, line in enumerate(_lines(file), 1):
            if not any(name in line for name in types):  # most are not, and parsing is slow
                continue
            listing = parse_json(line, where := f"{file}, line {number}")
            with expecting("an ABO listing", where):
                wanted = any(entry["value"] in types for entry in listing["product_type"])
                if wanted and "main_image_id" in listing:
                    named[listing["main_image_id"]].update(map(COLOURS.get, _english(listing)))
    only = {image: names.pop() for image, names in named.items() if len(names) == 1}
    return {image: colour for image, colour in only.items() if colour}


def _english(listing: dict[str, Any]) -> list[str]:
    return [
        name.strip().lower()
        for colour in listing.get("color", [])
        if colour.get("language_tag", "").startswith("en")
        for name in colour.get("standardized_values") or [colour["value"]]
    ]


def _pairs(colours: dict[str, str], seed: int) -> Iterator[tuple[str, str]]:
    """Drawing from the two largest piles leaves the fewest products without a partner."""
    piles = defaultdict(list)
    for image in seeded_order(colours, seed):
        piles[colours[image]].append(image)
    while len(left := sorted(filter(None, piles.values()), key=len)) > 1:
        yield left[-1].pop(), left[-2].pop()


def _lines(file: Path) -> Iterator[str]:
    try:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
            yield from lines
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise InputError(f"{file} cannot be read ({error}). Unpack {ARCHIVES} again.") from None
