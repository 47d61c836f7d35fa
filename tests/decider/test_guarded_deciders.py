"""The guard as part of a decider: in its decisions, its folder and its certificate."""

import json
import shutil

import pytest
from PIL import Image

from project import invoke, write_table
from tinted import is_red, photo
from vlmcal import Decider
from vlmcal.digests import file_digest
from vlmcal.errors import InputError

BLANK_RED = Image.new("RGB", (24, 24), (220, 80, 20))


def orange(number):
    """As sharp and as bright as the fitting photos, in a tint that none of them has."""
    red, green, blue = photo(4 * number + 1001).split()
    return Image.merge("RGB", (red, green.point(lambda value: value + 90), blue))


def fit(table, encoder, out, *flags):
    invoke("fit", table, "--question", "Is it red?", "--encoder", encoder, "--out", out, *flags)
    return Decider.load(out)


@pytest.mark.parametrize("fixture", ["tinted_quick", "tinted"])
def test_an_unfamiliar_photo_goes_to_a_person_at_any_threshold(request, fixture):
    """The first decider has an encoder's features, and the second a model's hidden state."""
    decider = Decider.load(request.getfixturevalue(fixture) / "decider")
    for image, word in [(BLANK_RED, "blank"), (orange(0), "subject")]:
        found = decider.decide(image, threshold=0)
        assert (found.decision, found.reason, found.unfamiliar) == ("abstain", "unfamiliar", word)
    ordinary = decider.decide(photo(1001), threshold=0)
    assert ordinary.decision == "yes"
    assert not {"reason", "unfamiliar"} & {*ordinary}
    assert decider.decide(photo(1001), threshold=1).reason == "unsure"


def test_decide_gives_the_reason_unless_the_guard_is_off(tinted_quick, tmp_path):
    BLANK_RED.save(file := tmp_path / "blank.png")
    guarded, unguarded = (
        json.loads(invoke("decide", tinted_quick / "decider", file, *flags).stdout)
        for flags in ([], ["--no-guard"])
    )
    assert (guarded["reason"], guarded["unfamiliar"]) == ("unfamiliar", "blank")
    assert unguarded["decision"] == "yes"
    assert unguarded["p_yes"] == guarded["p_yes"]
    assert unguarded["decider"] != guarded["decider"]


def test_a_decider_fitted_without_a_guard_stores_no_features(tinted_quick, tiny_encoder, tmp_path):
    decider = fit(tinted_quick / "labels.csv", tiny_encoder, tmp_path / "decider", "--no-guard")
    assert not list(decider.folder.glob("guard.*"))
    assert decider.decide(BLANK_RED).decision == "yes"


def loosen(file, _):
    content = json.loads(file.read_text())
    content["limits"]["flatness"] += 9
    file.write_text(json.dumps(content))


def swap(file, other):
    for own in other.glob("guard.*"):
        shutil.copy(own, file.parent)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("guard.json", loosen),
        ("guard.json", swap),
        ("guard.json", lambda file, _: file.unlink()),
        ("guard.safetensors", lambda file, _: file.write_bytes(file.read_bytes()[:-2])),
        ("guard.safetensors", lambda file, _: file.unlink()),
    ],
)
def test_a_changed_guard_is_refused_by_name(tinted_quick, tinted, tmp_path, name, change):
    folder = shutil.copytree(tinted_quick / "decider", tmp_path / "decider")
    change(folder / name, tinted / "decider")
    with pytest.raises(InputError, match=name):
        Decider.load(folder)


def test_the_certificate_is_computed_with_the_guard_in_place(tinted_quick, tiny_encoder, tmp_path):
    """A quarter of the held-out photos are orange, which the head takes for red."""
    rows = [
        (tinted_quick / f"{n}.png", is_red(n), "picked" if n < 60 else "random") for n in range(120)
    ]
    files = {}
    for number in range(20):
        frame = orange(number)
        frame.save(file := tmp_path / f"{number}.png")
        files[file_digest(file)] = file
        rows.append((file, False, "random"))
    write_table(table := tmp_path / "labels.csv", rows, ["image", "answer", "drawn"])
    flags = ["--max-false-alarm", "0.1", "--holdout", "1"]

    def false_alarms(decider):
        return [own.decision for own in decider.decide_files(files)].count("yes")

    guarded = fit(table, tiny_encoder, tmp_path / "guarded", *flags)
    assert [promise.kind for promise in guarded.promises] == ["false_alarm"]
    assert guarded.about["tasks"]["answer"]["held_out"][0]["unfamiliar"] == 20 / 80
    assert false_alarms(guarded) == 0
    # The same thresholds would break the limit without the guard, so nothing is then promised.
    stripped = Decider.load(guarded.folder, guard=False)
    assert (false_alarms(stripped), stripped.promises) == (20, [])
    assert false_alarms(fit(table, tiny_encoder, tmp_path / "other", *flags, "--no-guard")) <= 5
