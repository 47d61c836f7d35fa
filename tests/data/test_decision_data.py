"""The yes/no formats, splits by source photo, and duplicates."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageEnhance
from skimage import data as samples

import miniatures
from project import REPOSITORY, command, items_of, scheduled, write_table
from vlmcal.data.classes import source_photo
from vlmcal.data.duplicates import find_duplicates, nearest, perceptual_hash
from vlmcal.data.entries import DatasetSpec
from vlmcal.data.formats import gqa, pope, roboflow_csv
from vlmcal.errors import InputError
from vlmcal.protocol.sheets import read_sheets

DAMAGE = {"question": "Damaged?", "classes": ["damaged"]}
HALVES = {"dev": 0.5, "test": 0.5}


def answers(items):
    return items["references"].list.first()


def test_pope_needs_only_the_sampled_images(tmp_path):
    keys = {"format": "pope", "split": HALVES, "sample": {"dev": 3, "test": 4}}
    items = items_of(miniatures.pope(tmp_path), paraphrase="Can you see {subject}?", **keys)
    assert dict(items["split"].value_counts().rows()) == {"dev": 3, "test": 4}
    assert set(items["paraphrase"]) == {"Can you see an owl?", "Can you see a bus?"}
    assert items["image"].n_unique() == 4
    for file in (tmp_path / "val2014").iterdir():
        if file.name not in items["image"]:
            file.unlink()
    assert items_of(tmp_path, **keys)["item_id"].equals(items["item_id"])


def test_gqa_takes_verify_questions_and_not_all_with_a_yes_or_no(tmp_path):
    items = items_of(miniatures.gqa(tmp_path), format="gqa")
    assert (items.height, set(items["question"])) == (12, {"A verify one?"})
    with pytest.raises(InputError, match=r"has no \{subject\}"):
        items_of(tmp_path, format="gqa", paraphrase="{subject}?")
    (tmp_path / "testdev_balanced_questions.json").write_text('{"1": {"question": "Q?"}}')
    with pytest.raises(InputError, match="not a file of GQA questions; it lacks 'types'"):
        items_of(tmp_path, format="gqa")


def test_abo_is_balanced_for_each_photo_and_colour_in_each_split(tmp_path):
    colours = ["Black"] * 20 + ["Gray"] * 5 + ["Red"] * 4 + ["Multicolour"]
    items = items_of(miniatures.abo(tmp_path, colours), format="abo", split=HALVES)
    items = items.with_columns(yes=answers(items) == "yes")
    assert items.height == 9 * 4
    for key in (["image"], ["split", "question"]):
        assert set(items.group_by(key).agg(pl.col("yes").mean())["yes"]) == {0.5}
    assert (
        items.filter(image="ab/20.jpg", yes=True)["question"].item() == "Is this bag mainly grey?"
    )


def test_open_images_takes_no_missing_row_for_a_no(tmp_path):
    file = miniatures.open_images(tmp_path / "oi") / "oidv7-val-annotations-human-imagelabels.csv"
    keys = {"format": "open_images", "question": "Bag?"}
    items = items_of(file, classes=["suitcase", "/m/1"], **keys)
    assert dict(zip(items["image"], answers(items), strict=True)) == {
        "vala.jpg": "yes",
        "valb.jpg": "no",
    }
    with pytest.raises(InputError, match=r"no class 'Suitcas'. Did you mean 'suitcase'"):
        items_of(file, classes=["Suitcas"], **keys)


def test_folders_give_classes_and_splits(tmp_path):
    for part in ("train", "valid"):
        miniatures.folders(tmp_path / part, 2, ["Damaged", "intact", "unsure"])
    items = items_of(tmp_path, format="folders", **DAMAGE)
    assert (answers(items).to_list(), items["split"].to_list()) == (
        (["yes"] * 2 + ["no"] * 4) * 2,
        ["train"] * 6 + ["dev"] * 6,
    )
    assert items_of(tmp_path, format="folders", other_classes=["intact"], **DAMAGE).height == 8
    miniatures.photo(tmp_path / "train/stray.png")
    with pytest.raises(InputError, match=r"stray\.png is in no class's folder"):
        items_of(tmp_path, format="folders", **DAMAGE)


def test_coco_answers_from_annotations_and_refuses_the_placeholder(tmp_path):
    for n in range(3):
        miniatures.photo(tmp_path / f"test/{n}.jpg")
    coco = {
        "categories": [
            {"id": n, "name": name} for n, name in enumerate(["bag", "damaged", "worn"])
        ],
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(3)],
        "annotations": [{"image_id": i, "category_id": c} for i, c in [(0, 1), (0, 2), (1, 2)]],
    }
    (tmp_path / "test/_annotations.coco.json").write_text(json.dumps(coco))
    for path in (tmp_path, tmp_path / "test"):
        assert answers(items_of(path, format="roboflow_coco", **DAMAGE)).to_list() == [
            "yes",
            "no",
            "no",
        ]
    with pytest.raises(InputError, match="has no class 'bag'"):
        items_of(tmp_path, format="roboflow_coco", question="Q?", classes=["bag"])


@pytest.mark.parametrize("seed", range(3))
def test_augmented_copies_stay_in_one_split(tmp_path, seed):
    items = items_of(
        miniatures.roboflow_csv(tmp_path), seed, format="roboflow_csv", split=HALVES, **DAMAGE
    )
    assert (items.height, items["group"].n_unique(), items["split"].n_unique()) == (73, 25, 2)
    assert items.select("group", "split").n_unique() == 25


def test_a_photo_keeps_its_split_when_others_are_added(tmp_path):
    miniatures.folders(tmp_path, 10)
    before = items_of(tmp_path, format="folders", split=HALVES, **DAMAGE)
    miniatures.folders(tmp_path, 10, ["more"])
    after = items_of(tmp_path, format="folders", split=HALVES, **DAMAGE)
    assert after.head(20).equals(before)
    drawn = items_of(
        tmp_path, format="folders", split="test", sample={"test": {"yes": 2, "no": 7}}, **DAMAGE
    )
    assert dict(answers(drawn).value_counts().rows()) == {"yes": 2, "no": 7}


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("train/20_jpg.rf.61.jpg", "20"),
        ("587-jpg__jpg-jpganti-clockwise_jpg.rf.27.jpg", "587"),
        ("IMG_4_2.rf.ab.jpg", "IMG_4_2"),
        ("my_pngs_3_JPG.rf.ab.jpg", "my_pngs_3"),
        ("20_jpg.jpg", None),
    ],
)
def test_the_source_photo_of_a_roboflow_name(name, source):
    assert source_photo(name) == source


def test_near_duplicates_and_copies_leave_the_test_split():
    cat, rocket, coffee = (
        Image.fromarray(getattr(samples, n)()) for n in ("chelsea", "rocket", "coffee")
    )
    images = {
        "cat": (cat, "train", "cat"),
        "rocket": (rocket, "dev", "rocket"),
        "small cat": (ImageEnhance.Brightness(cat.resize((200, 130))).enhance(1.1), "test", "x"),
        "turned rocket": (rocket.rotate(90), "test", "rocket"),
        "coffee": (coffee, "test", "y"),
        "coffee again": (coffee, "test", "z"),
    }
    photos = pl.DataFrame(
        {"dataset": "d", "image": n, "image_id": n, "split": s, "group": g}
        for n, (_, s, g) in images.items()
    )

    def hash_all(own):
        return {photo["image_id"]: perceptual_hash(images[photo["image"]][0]) for photo in own}

    found = find_duplicates(photos, hash_all, 10)
    assert found["image", "match", "cause"].rows() == [
        ("small cat", "cat", "near-duplicate"),
        ("turned rocket", "rocket", "copy of the same source photo"),
    ]
    assert found["distance"][0] <= 10 < found["distance"][1]
    at_the_limit = find_duplicates(photos, hash_all, found["distance"][1])
    assert at_the_limit.filter(image="turned rocket")["cause"].item() == "near-duplicate"


def test_the_nearest_hash_is_that_of_a_plain_search():
    queries, pool = np.random.default_rng(0).random((2, 50, 256)) < 0.5
    assert (
        nearest(queries, pool)[1].tolist()
        == (queries[:, None] != pool).sum(axis=2).min(axis=1).tolist()
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("r1", "maybe")], "line 2: the label is 'maybe'"),
        ([("r1", "yes"), ("r1", "no")], "Keep one"),
    ],
)
def test_a_bad_sheet_is_refused(tmp_path, rows, message):
    write_table(tmp_path / "sheet.csv", rows, ["id", "label"])
    with pytest.raises(InputError, match=message):
        read_sheets([tmp_path / "sheet.csv"])


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ("decisions", {"readout": 12 * 4, "measure": 12 * 2}),
        ("heads", {"readout": 8, "sample": 2, "verbalize": 2, "fit_heads": 1, "sheet": 2}),
    ],
)
def test_the_papers_studies_dry_run_on_miniatures(tmp_path, study, expected):
    for make in (miniatures.pope, miniatures.gqa, miniatures.abo, miniatures.open_images):
        make(tmp_path / make.__name__)
    miniatures.roboflow_csv(tmp_path / "luggage_conditions")
    miniatures.folders(tmp_path / "mendeley_bags", 40)
    miniatures.folders(tmp_path / "datacluster", 1)
    shutil.copytree(miniatures.folders(tmp_path / "own", 1), tmp_path / "collected")
    for name, answer in (("damaged", "yes"), ("intact", "no")):
        write_table(tmp_path / f"collected/{name}.csv", [(f"{name}/0.png", "Damaged?", answer)])
    file = REPOSITORY / f"studies/{study}.yaml"
    done = command(
        "vlmcal", "run", file, "-n", cwd=tmp_path, VLMCAL_DATA=str(tmp_path), HF_HUB_OFFLINE="1"
    )
    assert expected.items() <= scheduled(done).items()


@pytest.mark.slow
def test_the_real_files_give_their_published_counts(real_data):
    cars = items_of(
        real_data / "car_damage", format="roboflow_coco", question="Q?", classes=["cizik"]
    )
    assert (cars.height, (answers(cars) == "yes").sum()) == (490, 217)
    questions = pope.Pope().read(real_data / "pope", None)
    assert (
        len(questions),
        len({e.group for e in questions}),
        all(e.subject for e in questions),
    ) == (3000, 500, True)
    assert gqa.Gqa().read(real_data / "gqa/questions1.json", None) == []
    spec = DatasetSpec.of_classes(real_data, "roboflow_csv", ["wet carton box"])
    boxes = roboflow_csv.RoboflowCsv().read(real_data / "roboflow_classes_csv", spec)
    assert [sum(e.split == split for e in boxes) for split in ("train", "dev", "test")] == [
        3009,
        288,
        142,
    ]
