"""The page that fills a sample's sheet by keyboard."""

import pytest

from checked import judge, open_study, rows_of, sheet_of
from served import DESKTOP, PHONE, chromium
from vlmcal.protocol.corrections import Corrections

QUESTIONS = ["</script><img src=x onerror=alert(1)>", 'A "b", c;\nd 肺', "long" * 60]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_page_fills_the_sheet_offline_and_survives_a_reload(browser, tmp_path, viewport):
    rows = [
        {"model": "m", "id": n, "question": text, "reference": "van", "reply": "Answer: bus"}
        for n, text in enumerate(QUESTIONS)
    ]
    project = open_study(tmp_path, rows)
    judge(project, "sample")
    sheet, page, faults = rows_of(sheet_of(project)), browser.new_page(viewport=viewport), []
    address = sheet_of(project).with_suffix(".html").as_uri()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith((address, "blob:")) or faults.append(r.url))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(address)
    for row, key in zip(sheet, "rwu", strict=True):
        assert page.text_content("#question") == row["question"]
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
        page.keyboard.press(key)
        page.reload()
    assert "All are checked" in page.text_content("#status")
    page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="Right").click()
    with page.expect_download() as saved:
        page.keyboard.press("s")
    saved.value.save_as(sheet_of(project).with_name(saved.value.suggested_filename))
    checks = Corrections.read(project.folder, "study.corrections").checks
    assert [checks[row["id"]] for row in sheet] == [True, True, None]
    assert faults == []
