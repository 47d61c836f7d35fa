"""The error browser shows single answers as they were graded, and nothing that is sealed."""

import base64
import gzip
import io
import json
import re
from contextlib import chdir

import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect

from checked import check, fill, judge, open_study, replies, verdicts_in
from project import invoke
from served import DESKTOP, PHONE, chromium
from synthetic import plan_of
from vlmcal.browsing.answers import gather_answers
from vlmcal.browsing.page import write_page
from vlmcal.data.images import load_image

MARKUP = "</script><img src=x onerror=alert(1)>"


def held(page, kind):
    return dict(re.findall(rf'<script id="{kind}-([^"]+)" type="text/plain">([^<]*)<', page))


def rows_in(page):
    packs = (gzip.decompress(base64.b64decode(own)) for own in held(page, "pack").values())
    return [row for pack in packs for row in json.loads(pack)]


def browser_of(project, *flags):
    invoke("errors", project.results, *flags)
    return (project.results / "errors.html").read_text()


def test_each_answer_has_its_own_replies_reference_and_image(closed_run, tmp_path):
    project = closed_run.copy(tmp_path / "copy")
    rows, scores = rows_in(page := browser_of(project)), project.scores()
    wrong = scores.filter(correct=False)["confidence"].sort(descending=True, nulls_last=True)
    assert len(rows) == scores.height
    assert [row["confidence"] for row in rows[: len(wrong)]] == pytest.approx(wrong.to_list())
    raw = pl.read_parquet(project.results / "work/answers/tiny/mine.parquet")
    sampled = [row for row in rows if row["replies"]]
    assert len(sampled) == 6
    for row in sampled:
        number = int(re.search(r"\d", row["question"])[0])
        assert (row["references"], row["image"]) == ([("yes", "no")[number % 2]], f"{number}.png")
        drawn = raw.filter(pl.col("draw") < 3, role="sampling", view=0, question=row["question"])
        shown = [own["text"] for own in row["replies"] for _ in range(own["count"])]
        assert sorted(shown) == sorted(drawn["text"])
        jpeg = io.BytesIO()
        load_image(project.folder / row["image"]).save(jpeg, "JPEG", quality=75)
        assert base64.b64decode(held(page, "picture")[row["image_id"]]) == jpeg.getvalue()
    assert len(held(browser_of(project, "--images", "2"), "picture")) == 2
    assert held(browser_of(project, "--images", "0"), "picture") == {}
    invoke("verify", project.results)
    with chdir(project.folder):
        assert "results/tiny/errors.html" in invoke("errors", "study.yaml").stdout

    (project.results / "errors.html").write_text("my notes")
    assert "Rename it" in invoke("errors", project.results, status=2).stderr
    (project.results / "errors.html").unlink()
    Image.new("RGB", (8, 8)).save(project.folder / "0.png")
    assert "not up to date" in invoke("errors", project.results, status=2).stderr


def test_nothing_of_a_sealed_item_is_in_the_page(sealed_run, tmp_path):
    project = sealed_run.copy(tmp_path / "copy")
    page, scores = browser_of(project), project.scores()
    sealed, others = scores.filter(split="test"), scores.filter(pl.col("correct").is_not_null())
    assert sealed.height
    assert len(rows_in(page)) == others.height
    assert not {*sealed["image_id"]} & {
        *held(page, "picture"),
        *(r["image_id"] for r in rows_in(page)),
    }
    assert f"{scores.height - others.height:,} answers are left out" in page


def test_answers_that_wait_for_the_blind_check_are_left_out(tmp_path):
    project = open_study(tmp_path)
    judge(project, "sample", "--size", "10")
    answers = gather_answers(plan_of(project))  # with no run since the draw
    check(project)
    drawn = verdicts_in(project).filter("drawn")
    assert (answers.unchecked, answers.rows.height) == (drawn.height, 120 - drawn.height)
    assert not {*drawn["verdict_id"]} & {*answers.rows["verdict_id"]}
    fill(project)
    assert gather_answers(plan_of(project)).rows.height == 120
    in_other_words = drawn.filter(pl.col("answer").str.contains("van"))["verdict_id"].unique()
    said = judge(project, "sample")
    assert f"You disagree with {len(in_other_words)} verdicts" in said
    assert all(f"{key}: the judge called" in said for key in in_other_words)


def test_the_page_filters_searches_and_keeps_text_as_text(tmp_path):
    rows = [*replies("alpha", 300), *replies(MARKUP, 300)]
    rows[302] |= {"reply": f"Answer: {MARKUP}\nConfidence: 99%"}
    answers = gather_answers(plan_of(open_study(tmp_path, rows)))
    words = {"name": MARKUP, "override": "vlmcal judge override s.yaml", "results": ""}
    (file := tmp_path / "errors.html").write_text(write_page(answers, {}, {}, **words))
    with chromium() as browser:
        for viewport in (PHONE, DESKTOP):
            page, faults = browser.new_page(viewport=viewport), []
            page.on("pageerror", faults.append)
            page.goto(file.as_uri())
            count, first = page.locator("#count"), page.locator("article").first
            expect(count).to_have_text("20 of 600 answers.")
            expect(first).to_contain_text("Wrong, at a confidence of 99%What is 2?")
            expect(first.locator(".reply")).to_have_text(f"Answer: {MARKUP}\nConfidence: 99%")
            expect(first).to_contain_text("Referencevan 2JudgeIt called the answer wrong.")
            expect(first.locator("code")).to_have_text(re.compile(r"s.yaml \w+ right$"))
            page.select_option("#model", label="alpha")
            page.select_option("#outcome", label="Right")
            page.get_by_role("button", name="Show more").click()
            expect(count).to_have_text("40 of 100 answers.")
            page.fill("#search", "IS 297?")
            expect(count).to_have_text("1 found among 100 answers.")
            assert (faults, page.locator("img").count()) == ([], 0)
            assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
