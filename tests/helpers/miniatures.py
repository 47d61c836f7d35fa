"""A few records in each published layout."""

import gzip
import json
from itertools import count

from project import noise_image, write_table

_seeds = count()


def photo(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise_image(path, next(_seeds))


def pope(folder, images=12):
    (folder / "output/coco").mkdir(parents=True)
    with (folder / "output/coco/coco_pope_adversarial.json").open("w") as file:
        for n in range(2 * images):
            text, label = [
                ("Is there an owl in the image?", "yes"),
                ("Is there a bus in the image?", "no"),
            ][n % 2]
            print(
                json.dumps(
                    {"question_id": n, "image": f"{n // 2}.jpg", "text": text, "label": label}
                ),
                file=file,
            )
    for n in range(images):
        photo(folder / f"val2014/{n}.jpg")
    return folder


def gqa(folder, images=12):
    records = {}
    for n in range(images):
        photo(folder / f"images/n{n}.jpg")
        for kind in ("verify", "logical"):
            asked = {
                "question": f"A {kind} one?",
                "answer": ("no", "yes")[n % 2],
                "imageId": f"n{n}",
            }
            records[f"0{n}{kind}"] = asked | {"types": {"structural": kind}}
    (folder / "testdev_balanced_questions.json").write_text(json.dumps(records))
    return folder


def abo(folder, colours=("Black", "Gray", "Red") * 8):
    listings = [
        {
            "product_type": [{"value": "SUITCASE"}],
            "main_image_id": f"a+{n}",
            "color": [
                {"language_tag": "de_DE", "value": "Bunt", "standardized_values": ["Pink"]},
                {"language_tag": "en_IN", "value": "Midnight", "standardized_values": [colour]},
            ],
        }
        for n, colour in enumerate(colours)
    ]
    shoe = {"product_type": [{"value": "SHOES"}], "main_image_id": "shoe", "item_name": "SUITCASE"}
    listings += [listings[0], listings[0] | shoe, {"product_type": [{"value": "SUITCASE"}]}]
    files = {
        "listings/metadata/listings_0.json.gz": map(json.dumps, listings),
        "images/metadata/images.csv.gz": [
            "image_id,height,width,path",
            *(f"a+{n},1,1,ab/{n}.jpg" for n in range(len(colours))),
        ],
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(gzip.compress("\n".join(lines).encode()))
    for n in range(len(colours)):
        photo(folder / f"images/small/ab/{n}.jpg")
    return folder


def open_images(folder):
    folder.mkdir()
    names = ["Suitcase", "Duffel bag", "Luggage", "Luggage and bags", "Hand luggage", "Cat, large"]
    classes = [(f"/m/{n}", name) for n, name in enumerate(names)]
    write_table(folder / "oidv7-class-descriptions.csv", classes, ["LabelName", "DisplayName"])
    for part in ("train", "val", "test"):
        labels = [
            ("a", 0, "0"),
            ("a", 1, "1.0"),
            ("b", 0, "0.0"),
            ("c", 5, "1"),
            ("absent", 0, "1"),
        ]
        rows = [(part + image, "verification", f"/m/{n}", sure) for image, n, sure in labels]
        header = ["ImageID", "Source", "LabelName", "Confidence"]
        write_table(folder / f"oidv7-{part}-annotations-human-imagelabels.csv", rows, header)
        for image in "abc":
            photo(folder / f"images/{part}{image}.jpg")
    return folder


def roboflow_csv(folder, sources=24):
    """Three copies of each training photo."""
    parts = {"train": [(n, copy) for n in range(sources) for copy in range(3)], "valid": [(99, 0)]}
    for part, copies in parts.items():
        rows = [(f"{n}_jpg.rf.{copy}f.jpg", n % 2, 1 - n % 2) for n, copy in copies]
        for row in rows:
            photo(folder / part / row[0])
        write_table(folder / part / "_classes.csv", rows, ["filename", " Damaged", " intact"])
    return folder


def folders(folder, each=20, classes=("damaged", "intact")):
    for name in classes:
        for n in range(each):
            photo(folder / name / f"{n}.png")
    (folder / "README.txt").write_text("Not a photo.")
    return folder
