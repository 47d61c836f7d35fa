"""Folders as file servers, phones, editors and labelling tools leave them, in every command."""

import json
import shutil
import unicodedata

import pytest
import yaml
from PIL import Image
from skimage.data import chelsea

from miniatures import photo
from project import invoke, items_of, write_table
from vlmcal.data.memo import DigestMemo
from vlmcal.data.photo_folders import find_photos
from vlmcal.decider.photos import read_photos
from vlmcal.errors import InputError

DAMAGE = {"format": "folders", "question": "Damaged?", "classes": ["damaged"]}
THUMBNAILS = [
    *(f"@eaDir/a.jpg/SYNOPHOTO_THUMB_{size}.jpg" for size in ("S", "M", "XL")),
    *[".@__thumb/s100a.jpg", "@Recycle/b.jpg", "#recycle/b.jpg", "#snapshot/1/a.jpg"],
    *["$RECYCLE.BIN/b.jpg", "__MACOSX/a.jpg", "._a.jpg", ".trashed-1-b.jpg", "Thumbs/a.jpg"],
    *["CaptureOne/Cache/a.jpg", "My Previews.lrdata/a.jpg", "SYNOFILE_THUMB_M.jpg"],
    *["a.THM", "a.jpg_original", "a.jpg~", "b.jpg.part", "a.DNG"],
]
COMPANIONS = [
    *["a.AAE", "a.MOV", "b.mp4", "a.xmp", "a.jpg.pp3", "a.jpg.dop", "a.psd", "a.CR3", "Thumbs.db"],
    *["a.jpg:Zone.Identifier", "notes.pdf", "Icon\r", "DICOMDIR", "a.neverseen"],
]


def photos(folder, *names):
    for name in names:
        photo(folder / name)
    return folder


def litter(folder):
    for name in (*THUMBNAILS, *COMPANIONS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("BM is how a bitmap begins, too")
    for name in THUMBNAILS:
        Image.new("RGB", (4, 4)).save(folder / name, "JPEG")
    return len(THUMBNAILS) + len(COMPANIONS)


def answers(folder, **keys):
    return dict(
        items_of(folder, **DAMAGE | keys).select("image", "references").explode("references").rows()
    )


def check(folder, *flags, **datasets):
    study = {"name": "s", "models": {"m": {"id": "a/b"}}, "datasets": datasets}
    (folder / "s.yaml").write_text(yaml.safe_dump(study))
    return invoke("check", folder / "s.yaml", *flags)


def fitted(folder, *yes):
    return read_photos([folder], ["answer"], list(yes), DigestMemo(), skip=False)


def test_check_fit_and_decide_pass_over_the_same_litter_and_count_it(tmp_path, tinted, capsys):
    folder = photos(tmp_path / "p", "damaged/a.jpg", "damaged/b.png", "ok/a.jpg", "ok/b.png")
    clean = items_of(folder, **DAMAGE)
    count = f"passed over {litter(folder / 'damaged') + litter(folder / 'ok')} files"
    assert items_of(folder, **DAMAGE).equals(clean)

    checked = check(tmp_path, "--json", d={"path": "p", **DAMAGE})
    assert json.loads(checked.stdout)["datasets"]["d"]["images"] == 4
    capsys.readouterr()
    assert sorted(fitted(folder, "damaged").files) == sorted(clean["image_id"])
    said = capsys.readouterr().err
    decided = invoke("decide", tinted / "decider", folder)
    assert [json.loads(line)["image"] for line in decided.stdout.splitlines()] == [
        str(folder / name) for name in clean["image"]
    ]
    for text in (checked.stderr, said, decided.stderr):
        assert count in text
        assert "6 under @eaDir" in text
        assert "2 ending in .aae" in text
    for text in (checked.stderr, said):
        assert "damaged: 2 photos, yes\n  - ok: 2 photos, no\n" in text


def test_what_may_be_a_photo_is_never_passed_over(tmp_path):
    kept = ["#1/a.jpg", "$5/a.jpg", "IM0001", "broken.jpg", "lone.CR3", "recycle/a.jpg"]
    kept += ["scan.1.2.840", "x/thumbs/a.jpg"]
    photos(tmp_path, *(name for name in kept if "/" in name))
    shutil.copy(tmp_path / kept[0], tmp_path / "IM0001")
    (tmp_path / "scan.1.2.840").write_bytes(bytes(128) + b"DICM")
    (tmp_path / "broken.jpg").touch()
    (tmp_path / "lone.CR3").write_text("raw")
    (tmp_path / "x/loop").symlink_to(tmp_path)
    (tmp_path / "gone.jpg").symlink_to(tmp_path / "nowhere")
    contents = find_photos(tmp_path)
    assert contents.photos == kept
    assert sorted(contents.passed_over.values()) == [["gone.jpg"], ["x/loop"]]


def test_litter_and_loose_photos_beside_the_splits_are_counted(tmp_path, capsys):
    kept = ["train/damaged/a.jpg", "train/ok/a.jpg"]
    photos(tmp_path, *kept, "@eaDir/train/a.jpg", "train/@eaDir/a.jpg", "_old/a.jpg", "cover.jpg")
    assert list(answers(tmp_path)) == kept
    assert "passed over 4 files" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["Unlabeled", "_unlabelled", "Not labeled", "to_sort", "no-label"])
def test_an_unlabelled_folder_is_left_out_unless_it_is_named(tmp_path, capsys, name):
    photos(tmp_path, "damaged/a.jpg", "ok/a.jpg", f"{name}/a.jpg")
    assert answers(tmp_path) == {"damaged/a.jpg": "yes", "ok/a.jpg": "no"}
    assert f"{name}: 1 photo, left out as unlabelled" in capsys.readouterr().err
    assert answers(tmp_path, other_classes=["ok", name])[f"{name}/a.jpg"] == "no"


@pytest.mark.parametrize("layout", ["roboflow_csv", "roboflow_coco"])
def test_an_exports_unlabelled_class_and_unlisted_photos(tmp_path, capsys, layout):
    names, held = ["damaged", "ok", "Unlabeled"], [[0], [1], [2], [], [0, 1]]
    photos(tmp_path, *(f"{n}.jpg" for n in range(6)))
    if layout == "roboflow_csv":
        rows = [[f"{n}.jpg", *(int(c in own) for c in range(3))] for n, own in enumerate(held)]
        write_table(tmp_path / "_classes.csv", rows, ["filename", *names])
    else:
        coco = {
            "categories": [{"id": c, "name": name} for c, name in enumerate(names)],
            "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(5)],
            "annotations": [
                {"image_id": n, "category_id": c} for n, own in enumerate(held) for c in own
            ],
        }
        (tmp_path / "_annotations.coco.json").write_text(json.dumps(coco))
    expected = {"0.jpg": "yes", "1.jpg": "no", "3.jpg": "no", "4.jpg": "yes"}
    assert answers(tmp_path, format=layout) == expected
    said = capsys.readouterr().err
    assert "passed over 1 file:\n  - 1 that the export does not list, such as 5.jpg" in said
    assert "ok: 2 photos, no; 1 of them yes by another class" in said
    assert "(in no class): 1 photo, no" in said
    assert sorted(fitted(tmp_path, "damaged").labels["answer"]) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "other",
    [
        unicodedata.normalize("NFD", "tr\u00e8s cass\u00e9"),
        "TR\u00c8S_CASS\u00c9 ",
        "tr\u00e8s-cass\u00e9",
    ],
)
def test_two_spellings_of_a_class_are_one_class(tmp_path, other):
    name = "tr\u00e8s cass\u00e9"
    photos(tmp_path, f"train/{name}/a.jpg", f"test/{other}/a.jpg", "test/ok/a.jpg")
    for asked in (name, other):
        assert sorted(answers(tmp_path, classes=[asked]).values()) == ["no", "yes", "yes"]
        assert fitted(tmp_path, asked).labels["answer"].sum() == 2


def test_signs_keep_classes_apart(tmp_path):
    photos(tmp_path, "A/a.jpg", "A-/a.jpg", "A+/a.jpg")
    assert answers(tmp_path, classes=["A"]) == {
        "A+/a.jpg": "no",
        "A-/a.jpg": "no",
        "A/a.jpg": "yes",
    }


@pytest.mark.parametrize(
    "folder",
    [
        "batch2/damaged",
        "2024/may/Damaged",
        "ok/damaged",
        "damaged (1)",
        "damaged - Copy",
        "b/damaged copy",
    ],
)
def test_a_yes_that_would_count_as_no_is_refused(tmp_path, folder):
    photos(tmp_path, "damaged/a.jpg", "ok/a.jpg", f"{folder}/b.jpg", "batch2/ok/a.jpg")
    for read in (answers, lambda path: fitted(path, "damaged")):
        with pytest.raises(InputError, match="counts as no, but looks like 'damaged'"):
            read(tmp_path)


@pytest.mark.parametrize(
    ("folder", "warning"),
    [
        ("test/damagd", "a name like 'damaged'"),
        ("train/damaged 2", "a name like 'damaged'"),
        ("train/damaged wet", "a name like 'damaged'"),
        ("train/batch2/damage", "a name like 'damaged'"),
        ("train/batch2/ok", "named as the class 'ok'"),
        ("train/unknown", "nobody has decided"),
        ("test/kaputt", "only in test, which has no 'damaged'"),
        ("train/damaged/ok", "counts as yes, but looks like 'ok'"),
        ("train/ok/unlabeled", "counts as no, but looks like 'unlabeled'"),
        *((f"train/{name}", None) for name in ("undamaged", "not_damaged", "no damage", "ok/may")),
    ],
)
def test_a_class_in_doubt_gets_a_warning(tmp_path, capsys, folder, warning):
    photos(tmp_path, "train/damaged/a.jpg", "train/ok/a.jpg", f"{folder}/b.jpg")
    assert len(answers(tmp_path)) == 3
    said = capsys.readouterr().err
    assert warning in said if warning else "warning" not in said


def test_a_photo_in_train_and_dev_is_named(tmp_path, capsys):
    folder = photos(tmp_path / "p", "train/damaged/a.jpg", "dev/damaged/b.jpg", "dev/ok/c.jpg")
    one = {"path": "p", **DAMAGE}
    assert "two splits" not in check(tmp_path, d=one).stderr
    shutil.copy(folder / "train/damaged/a.jpg", folder / "dev/damaged/again.jpg")
    photos(folder, "train/ok/7_jpg.rf.aa.jpg", "dev/ok/7_jpg.rf.bb.jpg")
    cat = Image.fromarray(chelsea())
    cat.save(folder / "train/ok/cat.png")
    cat.resize((300, 200)).save(folder / "dev/ok/small.jpg")
    write_table(tmp_path / "t.csv", [("p/dev/ok/c.jpg", "Red?", "no")])
    said = check(tmp_path, d=one, e={"path": "t.csv", "split": "train"}).stderr
    for line in (
        "train/damaged/a.jpg (d, train) is also dev/damaged/again.jpg (d, dev)",
        "p/dev/ok/c.jpg (e, train) is also dev/ok/c.jpg (d, dev)",
        "7_jpg.rf.aa.jpg (d, train) shares its source photo with dev/ok/7_jpg.rf.bb.jpg",
        "train/ok/cat.png (d, train) looks the same as dev/ok/small.jpg (d, dev)",
    ):
        assert line in said
    capsys.readouterr()
    fitted(folder, "damaged")
    assert "again.jpg and " in capsys.readouterr().err
