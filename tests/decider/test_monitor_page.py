import json

import pytest
import urllib3
from playwright.sync_api import expect

from audited import Row, spread, write
from logged import answer_next, described, open_log, png
from project import invoke
from served import DESKTOP, PHONE, TOKEN, chromium, post, serving, sign_in, visiting
from vlmcal import Decider

MARKUP = "<img src=x onerror=alert(1)>"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def decider(tinted_quick):
    return Decider.load(tinted_quick / "decider")


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


def get(address, query="", headers=SIGNED):
    return urllib3.request("GET", f"http://{address}/v1/monitor{query}", headers=headers)


def test_the_route_gives_the_commands_report_behind_the_token(decider, tmp_path):
    log = open_log(tmp_path, decider, audit_share=1)
    with serving(decider, log, token=TOKEN) as address:
        for number in (501, 501, 503):
            assert post(address, png(number), SIGNED).json()["decision"] == "yes"
        for answer in ("yes", "yes", "no"):
            answer_next(log, answer)
        assert get(address, headers={}).status == 401
        assert get(address, "?since=May").status == 422
        served = get(address).json()
        printed = json.loads(invoke("monitor", tmp_path, "--json").stdout)
    log.close()
    assert served | {"time": 0} == printed | {"time": 0}
    (own,) = served["deciders"]
    assert (own["id"], own["decisions"], own["repeats"]) == (decider.id, 3, 1)
    assert own["measures"][0]["share"] == 0.5


def test_without_a_log_there_is_no_monitor(decider):
    with serving(decider) as address:
        assert get(address).status == 404


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_page_shows_a_broken_promise_and_its_charts(decider, browser, tmp_path, viewport):
    about = {"question": MARKUP, "tasks": [MARKUP, "b"], "promises": [(MARKUP, "accuracy", 0.9)]}
    write(tmp_path, spread(100, 25), described("old", **about), days=(90, 70))
    own = described("new", **about)
    write(write(tmp_path, spread(1000, 25), own, days=(70, 14)), spread(300, 3), own, days=(14, 0))
    log = open_log(tmp_path, own)
    with (
        serving(decider, log, token=TOKEN) as address,
        visiting(browser, address, "monitor", viewport) as page,
    ):
        sign_in(page)
        expect(page.locator("#question")).to_have_text(MARKUP)
        expect(page.locator("main > :first-child")).to_contain_text("Next step: Have a person")
        expect(page.locator(".card.error")).to_contain_text(f"of '{MARKUP}' at least 90%: broken")
        assert page.locator("img").count() == 0

        charts = page.locator("section svg")
        expect(charts).to_have_count(2 * 3 + 4)
        promise = float(charts.first.locator("[stroke-dasharray]").get_attribute("y1"))
        dots = [float(dot.get_attribute("cy")) for dot in charts.first.locator("circle").all()]
        assert dots[2] < promise < dots[-2]  # heights count from the top
        labels = charts.first.locator("text").evaluate_all(
            "all => all.map((text) => text.getBoundingClientRect().height)"
        )
        assert min(labels) > 12

        page.get_by_text("Retired decider old").click()
        page.locator("section").get_by_text("The same as a table").click()
        expect(page.locator("section tr").last).to_contain_text("All1,3000%0%1,300089.2%")
    log.close()


def test_the_page_starts_empty_shows_classes_and_recovers_from_a_fault(decider, browser, tmp_path):
    own = described(answers=["a", MARKUP, "c"])
    log = open_log(tmp_path, own)
    with serving(decider, log) as address, visiting(browser, address, "monitor") as page:
        expect(page.locator(".card")).to_contain_text("No decisions yet")
        write(tmp_path, [Row("a", MARKUP), Row("c", "c")], own)
        page.get_by_label("Leave out decisions before").fill("2999-01-01")
        page.get_by_role("button", name="Refresh").click()
        expect(page.locator(".card.error")).to_contain_text("Give an earlier date")
        page.get_by_label("Leave out decisions before").fill("2001-01-01")
        page.get_by_role("button", name="Try again").click()
        expect(page.locator(".card.warning")).to_have_text(
            "Decisions before 2001-01-01 are left out"
        )
        page.get_by_text("By class").click()
        expect(page.get_by_role("row", name=f"Misses of '{MARKUP}'")).to_contain_text("100%")
        assert "NaN" not in page.locator("main").inner_html()
    log.close()
