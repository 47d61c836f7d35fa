"""`vlmcal evaluate`, on deciders with a tiny encoder."""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from sklearn import metrics

from project import invoke, write_table
from released import unpack
from tinted import is_blue, is_red, photo
from vlmcal import Decider

ANSWERS = ["no", "yes"]
COLOURS = ["green", "Red <i>", "青", "purple"]
ODD_NAME = "<img src=x onerror=alert(1)> {{7*7}} עברית 写真.png"


def labelled(folder, numbers, answer=is_red, name="t.csv", **columns):
    """A table of new photos. Each further column is a function of the photo's number."""
    folder.mkdir(exist_ok=True)
    for number in numbers:
        photo(number).save(folder / f"{number}.png")
    rows = [(f"{n}.png", answer(n), *(own(n) for own in columns.values())) for n in numbers]
    write_table(folder / name, rows, ["image", "answer", *columns])
    return folder / name


def evaluated(*arguments, status=0):
    return json.loads(invoke("evaluate", *arguments, "--json", status=status).stdout)


@pytest.fixture(scope="module")
def fit(tmp_path_factory, tiny_encoder):
    def run(labels, *flags, question="Is it <b>red</b>?"):
        out = tmp_path_factory.mktemp("fitted") / "decider"
        invoke(
            "fit", labels, "--question", question, "--encoder", tiny_encoder, *flags, "--out", out
        )
        return out

    return run


@pytest.fixture(scope="module")
def promising(tinted_quick, fit):
    return fit(tinted_quick / "labels.csv", "--target", "0.7", "--max-miss", "0.3", "--no-guard")


@pytest.fixture(scope="module")
def of_classes(tmp_path_factory, fit):
    table = labelled(tmp_path_factory.mktemp("colours"), range(80), lambda n: COLOURS[n % 4])
    return fit(table, "--classes", "--no-guard", question="Which colour?")


def test_it_scores_the_decisions_that_decide_gives(tinted_quick, tmp_path):
    numbers, truth = range(500, 540), [is_red(n) != (n < 505) for n in range(500, 540)]
    table = labelled(tmp_path, numbers, lambda n: truth[n - 500])
    photo(539).point(lambda _: 128).save(tmp_path / "539.png")
    decider = Decider.load(tinted_quick / "decider")
    decisions = [decider.decide(tmp_path / f"{n}.png") for n in numbers]
    (score,) = evaluated(decider.folder, "--on", table)["deciders"]
    task, given = score["tasks"]["answer"], [own.decision for own in decisions]
    matrix = metrics.confusion_matrix(
        [ANSWERS[t] for t in truth], given, labels=[*ANSWERS, "abstain"]
    )
    assert (score["id"], task["confusion"]) == (decider.id, matrix[:2].tolist())
    chances, values = [own.p_yes for own in decisions], task["measures"]
    assert values["auroc"]["value"] == pytest.approx(metrics.roc_auc_score(truth, chances))
    assert values["brier"]["value"] == pytest.approx(metrics.brier_score_loss(truth, chances))
    assert values["unfamiliar"]["count"] == sum("unfamiliar" in own for own in decisions) > 0
    assert task["commoner"]["answer"] == "yes"  # 21 of 40
    assert task["commoner"]["measures"] == pytest.approx(
        {"coverage": 1, "unfamiliar": 0, "accuracy": 0.525, "miss": 0, "false_alarm": 1}
        | {"auroc": 0.5, "brier": 0.525 * 0.475}
    )
    wrong = sorted(
        (n for n in range(5) if given[n] != "abstain"), key=lambda n: -decisions[n].confidence
    )
    assert [own["name"] for own in task["errors"]] == [f"{500 + n}.png" for n in wrong] != []
    unguarded = evaluated(decider.folder, "--on", table, "--no-guard")["deciders"][0]
    assert unguarded["tasks"]["answer"]["measures"]["unfamiliar"]["count"] == 0


@pytest.mark.parametrize(
    ("photos", "answer", "status", "said"),
    [
        (40, is_red, 0, r"holds\. It is 0\.0% of 20 true yeses, and so at most 13\.9%"),
        (40, lambda n: not is_red(n), 1, r"BROKEN\. It is 100\.0% of 20 .* at least 86\.1%"),
        (6, is_red, 0, r"not enough photos.* about 12 photos more would show that it holds"),
        (6, lambda n: False, 0, r"not enough photos\. There are no true yeses.* at least 9\."),
    ],
)
def test_a_promise_gets_its_verdict(promising, tmp_path, photos, answer, status, said):
    """0.05 ** (1 / 20) is 0.861, and 0.7 ** 9 is the first power under 0.05."""
    table = labelled(tmp_path, range(500, 500 + photos), answer)
    printed = invoke("evaluate", promising, "--on", table, status=status).stdout
    assert re.search(f"Promise that at most 30% of the true yeses get a no: {said}", printed)
    assert "Promise that at least 70% of its decisions are right" in printed


def test_fitted_and_picked_photos_are_left_out_for_every_decider(promising, fit, tmp_path):
    first = labelled(tmp_path / "a", range(200, 240), group=lambda n: f"lot {n}")
    other = fit(first, question="Rot?")
    table = labelled(
        tmp_path,
        [*range(120), 200, *range(500, 520)],
        group=lambda n: "lot 201" if n == 500 else "",
        deferred=lambda n: "yes" if n == 501 else "",
    )
    photo(200).save(tmp_path / "200.png", compress_level=1)
    found = evaluated(promising, other, "--on", table)
    causes = {own["name"]: (own["decider"], own["cause"]) for own in found["left_out"]}
    assert causes == {f"{n}.png": (str(promising), "the same file") for n in range(120)} | {
        "200.png": (str(other), "a copy or near-duplicate"),
        "500.png": (str(other), "a photo of the same group"),
        "501.png": (None, "deferred or picked"),
    }
    assert [own["tasks"]["answer"]["photos"] for own in found["deciders"]] == [18, 18]
    printed = invoke("evaluate", promising, other, "--on", table).stdout
    for words in (
        "122 photos known",
        "1 photo that a decider",
        "asks 'Rot?'",
        "no clear difference",
    ):
        assert words in printed
    assert "no photo is left" in invoke("evaluate", other, "--on", first, status=2).stderr
    assert "same decider" in invoke("evaluate", other, other, "--on", table, status=2).stderr


def test_a_decider_of_the_release_cannot_be_checked_for_its_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(tmp_path))
    table = labelled(tmp_path / "new", range(4))
    printed = invoke("evaluate", "deciders/certified", "--on", table).stdout
    for words in ("Scored on 4 photos", "they cannot be checked for", "of its decisions are right"):
        assert words in printed


def test_a_lost_list_of_fitted_photos_is_refused(tinted_quick, tmp_path):
    folder = shutil.copytree(tinted_quick / "decider", tmp_path / "decider")
    (folder / "photos.json").unlink()
    arguments = ["evaluate", folder, "--on", tinted_quick / "labels.csv"]
    assert "photos.json" in invoke(*arguments, status=2).stderr


def test_yes_and_groups_are_those_of_fitting_unless_given(fit, tmp_path):
    for number in [*range(60), *range(500, 530)]:
        day = 0 if number == 500 else number // 2
        folder = tmp_path / ("old", "new")[number >= 500] / ("plain", "Red")[is_red(number)]
        folder.mkdir(parents=True, exist_ok=True)
        photo(number).save(folder / f"day{day}_{number}.png")
    decider = fit(tmp_path / "old", "--yes", "red", "--group-by", r"day\d+", "--no-guard")
    found = evaluated(decider, "--on", tmp_path / "new")
    task = found["deciders"][0]["tasks"]["answer"]
    assert [own["name"] for own in found["left_out"]] == ["day0_500.png"]
    assert (task["groups"], task["measures"]["auroc"]["value"]) == (15, 1)
    found = evaluated(decider, "--on", tmp_path / "new", "--yes", "plain", "--group-by", "")
    task = found["deciders"][0]["tasks"]["answer"]
    assert (task["groups"], task["measures"]["auroc"]["value"], len(found["warnings"])) == (
        30,
        0,
        2,
    )


def test_a_chain_is_scored_task_by_task_and_says_what_it_skips(tinted_quick, fit, tmp_path):
    tasks = ["--task", "red", "--task", "blue", "--chain", "blue", "red", "--no-guard"]
    decider = fit(tinted_quick / "labels.csv", *tasks)
    table = labelled(
        tmp_path, range(500, 520), red=is_red, blue=lambda n: "" if n < 504 else is_blue(n)
    )
    (score,) = evaluated(decider, "--on", table)["deciders"]
    assert {name: own["confusion"] for name, own in score["tasks"].items()} == {
        "red": [[10, 0, 0], [0, 10, 0]],
        "blue": [[8, 0, 0], [0, 8, 0]],
    }
    assert re.search(
        "True yeses skipped.* 5 of 10", invoke("evaluate", decider, "--on", table).stdout
    )


def test_classes_get_a_confusion_matrix(of_classes, tinted_quick, tmp_path):
    table = labelled(tmp_path, range(500, 520), lambda n: COLOURS[n % 4 if n > 500 else 2].upper())
    task = evaluated(of_classes, "--on", table)["deciders"][0]["tasks"]["answer"]
    assert task["answers"] == ["Red <i>", "green", "purple", "青"]
    assert [row[:4] for row in task["confusion"]][3][:3] == [0, 1, 0]
    assert task["classes"]["green"]["false_alarm"]["count"] == 1
    assert re.search(r"\n青 +0 +1 +0 ", invoke("evaluate", of_classes, "--on", table).stdout)
    for flags, message in (
        ([tinted_quick / "decider", "--on", table], "different tasks or answers"),
        (["--on", tinted_quick / "labels.csv"], "no such class"),
        (["--on", table, "--yes", "green"], "--yes names a class"),
    ):
        assert message in invoke("evaluate", of_classes, *flags, status=2).stderr


def test_a_bad_photo_is_named_or_skipped(promising, tmp_path):
    table = labelled(tmp_path, range(500, 504))
    (tmp_path / "500.png").write_bytes(b"cut")
    assert "--skip-unreadable" in invoke("evaluate", promising, "--on", table, status=2).stderr
    assert evaluated(promising, "--on", table, "--skip-unreadable")["photos"] == 3


def test_the_contact_sheet_replaces_only_its_own_kind(promising, tmp_path):
    arguments = ["evaluate", promising, "--on", labelled(tmp_path, range(500, 504)), "--out"]
    (tmp_path / "mine.html").write_text("<p>mine")
    assert "is no contact sheet" in invoke(*arguments, tmp_path / "mine.html", status=2).stderr
    assert (tmp_path / "mine.html").read_text() == "<p>mine"
    assert ".html" in invoke(*arguments, tmp_path / "500.png", status=2).stderr
    assert "cannot write" in invoke(*arguments, tmp_path / "500.png/a.html", status=2).stderr
    for _ in range(2):
        invoke(*arguments, tmp_path / "new/errors.html")
    assert "was wrong on none" in (tmp_path / "new/errors.html").read_text()


def test_the_contact_sheet_shows_the_errors_with_their_names_as_text(of_classes, tmp_path):
    table = labelled(tmp_path, range(500, 508), lambda n: COLOURS[(n + (n < 506)) % 4])
    (tmp_path / "500.png").rename(tmp_path / ODD_NAME)
    table.write_text(table.read_text("utf-8").replace("500.png", ODD_NAME), "utf-8")
    found = evaluated(of_classes, "--on", table, "--out", tmp_path / "errors.html")
    errors = found["deciders"][0]["tasks"]["answer"]["errors"]
    assert {"name": ODD_NAME, "truth": "Red <i>", "decision": "green"}.items() <= next(
        own for own in errors if Path(own["image"]).name == ODD_NAME
    ).items()
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "errors.html").as_uri())
        assert page.locator("figcaption").all_inner_texts() == [
            f"Answered {e['decision']} at {e['confidence']:.1%}\nLabelled {e['truth']}\n{e['name']}"
            for e in errors
        ]
        assert page.evaluate("[...document.images].map(i => i.naturalWidth)") == [24] * len(errors)
        for width in 360, 1280:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
