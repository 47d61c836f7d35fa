"""How labelled photos are read: classes, groups, fairness, and the record of the fitted ones."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from logged import answer_next, open_log, record
from project import write_table
from vlmcal.data.duplicates import perceptual_hash
from vlmcal.data.images import load_image
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.fitted_photos import COPY, GROUP, SAME, read_fitted, write_fitted
from vlmcal.decider.photos import read_photos
from vlmcal.errors import InputError

HASH = "0123456789abcdef" * 2


def picture(number):
    """Smooth blots, which unlike noise survive resizing."""
    blots = np.random.default_rng(number).integers(256, size=(16, 16, 3), dtype=np.uint8)
    return Image.fromarray(blots).resize((96, 96), Image.Resampling.BICUBIC)


def save(folder, names, first=0):
    for number, name in enumerate(names, first):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(folder / name)
    return folder


def table(folder, answers, first=0, name="t.csv", **columns):
    images = [f"{first + n}.png" for n in range(len(answers))]
    rows = zip(images, answers, *columns.values(), strict=True)
    write_table(save(folder, images, first) / name, list(rows), ["image", "answer", *columns])
    return folder / name


def read(*sources, **more):
    return read_photos(list(sources), ["answer"], [], DigestMemo(), skip=False, **more)


def by_name(photos, values):
    return {file.name: own for file, own in zip(photos.files.values(), values, strict=True)}


def classes_of(photos):
    return by_name(photos, [photos.classes[int(n)] for n in photos.labels["answer"]])


def sets_of(photos, names):
    named = by_name(photos, names)
    return sorted(sorted(f for f in named if named[f] == own) for own in set(names))


def test_folders_a_sheet_and_an_export_give_the_same_classes(tmp_path, capsys):
    names = ["Big Dent/a.png", "Big Dent/b.png", "割れ/c.png", "Can't tell/d.png", "to do/e.png"]
    folders = save(tmp_path / "folders", names)
    export = save(tmp_path / "export", ["f.png", "g.png"], 10)
    (export / "_classes.csv").write_text(
        "filename, big_dent, Ржавчина, Unused\nf.png, 1, 0, 0\ng.png, 0, 1, 0\n", "utf-8"
    )
    written = [" BIG  dent", "ржавчина", "Ржавчина", "can\u2019t tell", "", "'-ve", "3", "3.0"]
    photos = read(folders, export, table(tmp_path, written, 20), classes=True)
    assert photos.classes == ["-ve", "3", "Big Dent", "Ржавчина", "割れ"]
    assert classes_of(photos) == {
        **dict.fromkeys(["a.png", "b.png", "f.png", "20.png"], "Big Dent"),
        **dict.fromkeys(["g.png", "21.png", "22.png"], "Ржавчина"),
        "c.png": "割れ",
        "25.png": "-ve",
        "26.png": "3",
        "27.png": "3",
    }
    said = capsys.readouterr().err
    assert "Big Dent: 4 photos, also written 'BIG dent' and 'big_dent'" in said
    assert ("1 photos of 'Can't tell'" in said, '1 answers of "can\'t tell"' in said) == (True,) * 2


def test_a_photo_in_several_classes_or_none_is_not_guessed(tmp_path):
    save(tmp_path, ["a.png", "b.png", "c.png"])
    (tmp_path / "_classes.csv").write_text("filename,x,y\na.png,1,1\nb.png,0,0\nc.png,0,1\n")
    with pytest.raises(
        InputError, match=r"(?s)2 of 3.*--task.*a.png is in x and y.*b.png is in no"
    ):
        read(tmp_path, classes=True)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("scrach", "line 22: 'scrach'. Did you mean 'scratch'"),
        ("scratch, dent", "Did you mean"),
        ("Abstain", "cannot be named 'Abstain'"),
        ("skipped", "cannot be named"),
        ("dent|rust", "several classes"),
    ],
)
def test_a_slip_or_a_reserved_word_is_refused(tmp_path, answer, message):
    with pytest.raises(InputError, match=message):
        read(table(tmp_path, ["scratch", "dent"] * 10 + [answer]), classes=True)


def test_a_rare_name_brings_a_warning_but_a_numbered_sibling_is_no_slip(tmp_path, capsys):
    photos = read(table(tmp_path, ["grade 1"] * 10 + ["grade 2", "傷"]), classes=True)
    assert photos.classes == ["grade 1", "grade 2", "傷"]
    assert "'傷' has under 10 photos" in capsys.readouterr().err
    with pytest.raises(InputError, match="every photo is in the class 'a'"):
        read(table(tmp_path, ["a", "A", "a"]), classes=True)


def test_known_classes_keep_their_numbers_and_admit_no_other(tmp_path):
    known = {"classes": True, "scoring": True, "known_classes": ["Dent", "Rust", "Scratch"]}
    assert read(table(tmp_path, ["scratch"]), **known).labels["answer"].tolist() == [2]
    with pytest.raises(InputError, match=r"no such class(.|\n)*line 3: 'crack'"):
        read(table(tmp_path, ["rust", "crack"]), **known)


def test_folders_of_batches_are_not_taken_for_classes_in_silence(tmp_path, capsys):
    read(save(tmp_path / "a", ["may/dent/1.png", "june/dent/2.png"]), classes=True)
    assert "several hold a folder 'dent'" in capsys.readouterr().err
    with pytest.raises(InputError, match="'rust' holds a folder 'dent'"):
        read(save(tmp_path / "b", ["dent/1.png", "rust/dent/2.png"]), classes=True)


def test_only_photos_that_nothing_picked_are_fair(tmp_path, capsys):
    drawn = ["Random.", "useful", "", "useful", "random"]
    labelled = table(tmp_path, ["yes", "no", "no", "no", "Cannot tell"], drawn=drawn)
    sheet = table(tmp_path, ["no", "yes"], 5, "sheet.csv", deferred=["yes", ""])
    photos = read(labelled, sheet, table(tmp_path, ["no"], 3, "again.csv"))
    fair = by_name(photos, photos.fair)
    assert {name: bool(own) for name, own in fair.items()} == {
        f"{n}.png": n in (0, 3, 6) for n in (0, 1, 2, 3, 5, 6)
    }
    said = capsys.readouterr().err
    assert ("Cannot tell: 1 rows, left out" in said, "3 rows were deferred or" in said) == (
        True,
        True,
    )


def test_groups_join_copies_a_column_and_a_pattern(tmp_path, capsys):
    names = ["d1_a.png", "d1_b.png", "d2_a.png", "x.png", "y.png", f"z_png.rf.{HASH}.png"]
    picture(0).resize((80, 80)).save(save(tmp_path, names) / "small.jpg", quality=90)
    groups = ["", "", "Lot 1", "lot\u00a0 1", "", "", ""]
    rows = [(n, "yes", g) for n, g in zip([*names, "small.jpg"], groups, strict=True)]
    write_table(tmp_path / "t.csv", rows, ["image", "answer", "group"])
    photos = read(tmp_path / "t.csv", group_by=r"d(\d)_|(\d{8})")
    assert [own for own in sets_of(photos, photos.copies) if own[1:]] == [["d1_a.png", "small.jpg"]]
    assert sets_of(photos, photos.groups) == [
        ["d1_a.png", "d1_b.png", "small.jpg"],
        ["d2_a.png", "x.png"],
        ["y.png"],
        names[-1:],
    ]
    said = capsys.readouterr().err
    assert ("gives 2 groups" in said, "does not match 4 photos" in said) == (True, True)
    for pattern, message in {"(": "no regular expression", "^q": "matches no file"}.items():
        with pytest.raises(InputError, match=message):
            read(tmp_path / "t.csv", group_by=pattern)


def test_many_photos_that_look_the_same_are_not_merged_in_silence(tmp_path, capsys):
    file = table(tmp_path, ["yes", "no"] * 6)
    for number in range(11):
        picture(0).save(tmp_path / f"{number}.png", dpi=(number + 1, 1))
    assert len(set(read(file).copies)) == 2
    assert "warning: the 12 photos count as 2" in capsys.readouterr().err


def test_fitted_photos_are_known_again_as_copies_and_by_their_group(tmp_path):
    assert read_fitted(tmp_path) is None
    write_fitted(tmp_path, read(table(tmp_path, ["yes", "no"], group=["", "secret"])))
    assert "secret" not in (tmp_path / "photos.json").read_text()
    new = table(tmp_path, ["yes"] * 6, name="new.csv", group=["", "", "secret", "b", "b", "c"])
    picture(5).save(tmp_path / "1.png", dpi=(2, 2))
    picture(1).resize((70, 70)).save(tmp_path / "3.png", "JPEG", quality=80)
    photos = read(new)
    assert by_name(photos, read_fitted(tmp_path).overlap(photos)) == {
        f"{n}.png": own for n, own in enumerate([SAME, None, GROUP, COPY, GROUP, None])
    }
    content = json.loads((tmp_path / "photos.json").read_text())
    for change, message in ({"ids": []}, "has changed"), ({"format_version": 2}, "newer"):
        (tmp_path / "photos.json").write_text(json.dumps(content | change))
        with pytest.raises(InputError, match=message):
            read_fitted(tmp_path)


def test_the_eggs_stay_distinct_photos_and_are_known_again_at_a_quarter_of_their_side(
    real_data, tmp_path
):
    photos = read(real_data / "eggs", classes=True, group_by=r"\d{8}|muerto")
    counts = {"Tahap Awal": 205, "Pertengahan": 194, "Tahap Akhir": 208, "Telur Mati": 55}
    assert Counter(classes_of(photos).values()) == counts
    assert (max(Counter(photos.copies).values()), len(set(photos.groups))) == (3, 18)
    write_fitted(tmp_path, photos)
    hashes = []
    for file in photos.files.values():
        load_image(file).resize((104, 104)).save(tmp_path / "small.jpg", quality=60)
        hashes.append(perceptual_hash(load_image(tmp_path / "small.jpg")))
    names = [str(number) for number in range(662)]
    apart = {"files": dict.fromkeys(names), "groups": names, "named_groups": [[]] * 662}
    small = replace(photos, hashes=np.array(hashes), **apart)
    assert set(read_fitted(tmp_path).overlap(small)) == {COPY}


def test_a_log_gives_its_verdicts_under_the_names_that_the_photos_were_sent_with(tmp_path, capsys):
    log = open_log(tmp_path / "log")
    for number, answer in enumerate(["yes", "no", "can't tell", "no"]):
        record(log, "abstain", number, audit=number != 1, name=f"day{number % 3}_{number}.png")
        answer_next(log, answer)
    log.close()
    photos = read(tmp_path / "log", group_by=r"day\d", question="Is it blue?")
    found = zip(
        photos.names, photos.labels["answer"], photos.fair, photos.named_groups, strict=True
    )
    assert sorted(found) == [
        ("day0_0.png", 1, True, ["day0"]),
        ("day0_3.png", 0, True, ["day0"]),
        ("day1_1.png", 0, False, ["day1"]),
    ]
    said = capsys.readouterr().err
    assert ('1 answers of "can\'t tell"' in said, "answer 'Is it red?'" in said) == (True, True)
    with pytest.raises(InputError, match="verdicts on 'answer', and none on 'dent'"):
        read_photos([tmp_path / "log"], ["dent"], [], DigestMemo(), skip=False)
