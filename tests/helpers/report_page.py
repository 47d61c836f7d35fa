"""What every whole report must satisfy, and a browser to read one in."""

import base64
import json
import re
import shutil
import socket
from contextlib import contextmanager
from html.parser import HTMLParser

from playwright.sync_api import sync_playwright

SNAKE_CASE = re.compile(r"\b[A-Za-z0-9]+(?:_[A-Za-z0-9]+)+\b")
BARE_NAMES = re.compile(r"\b(vase|radflag|platt|vanilla|punish|linguistic|auroc|aurc|ece|ace)\b")
KEY_TO_TYPE = re.compile(r"'[\w.]+'")  # a remedy quotes a key of the study file
JARGON = ["ECE", "ACE", "AUROC", "AURC", "HAC", "VASE", "Brier", "Holm", "Platt", "LAC", "APS"]
INTERVAL = re.compile(r"95% interval\D{0,25}\d[\d.%]* to [-+]?\d")
A4_PIXELS = 703  # between the margins


class Page(HTMLParser):
    """The text that a reader can see with everything unfolded, and the files that they can save."""

    def __init__(self, html):
        super().__init__()
        self.texts, self.files, self.links, self.ids, self._tag = [], [], set(), [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self._tag, own = tag, dict(attributes)
        self.ids += [own["id"]] if "id" in own else []
        self.links |= {own[key] for key in ("href", "src") if key in own}
        if "download" in own:
            self.files.append((own["download"], base64.b64decode(own["href"].partition(",")[2])))

    def handle_endtag(self, tag):
        self._tag = None

    def handle_data(self, data):
        if self._tag not in ("style", "script") and data.strip():
            self.texts.append((self._tag, data))


def check_report(results, own_names=(), left_out=()):
    """`own_names` are the user's, which are shown as they were written.

    `left_out` are the figures that hold a photo.
    """
    html = (results / "report.html").read_text()
    page = Page(html)
    text = "\n".join(own for _, own in page.texts)
    scanned = KEY_TO_TYPE.sub("", text)
    assert {*SNAKE_CASE.findall(scanned), *BARE_NAMES.findall(scanned)} <= set(own_names)

    assert len(page.ids) == len(set(page.ids))
    assert {link for link in page.links if not link.startswith("data:")} <= {
        f"#{name}" for name in page.ids
    }
    saved = [*results.glob("tables/*.csv"), *results.glob("figures/*.[cp][sd][vf]")]
    assert sorted(page.files) == sorted(
        (file.name, file.read_bytes()) for file in saved if file.stem not in left_out
    )
    assert not re.search(rf"\b{re.escape(socket.gethostname())}\b", text)
    for content in (text.encode(), *(content for _, content in page.files)):
        assert str(results.parents[2]).encode() not in content

    for word in JARGON:
        if first := re.search(rf"\b{word}\b", body := re.sub(r'"data:[^"]*"', "", html)):
            explained = re.search(rf"<dfn>{word}\b", body)
            assert explained, word
            between = body[first.start() : explained.start()]
            assert not re.search(r"<h[23]|<figure|<table|<li><strong", between), word

    findings = re.findall(r"^  <li><strong>.*?^  </li>", html, re.DOTALL | re.MULTILINE)
    assert [own for own in findings if 'href="#table-' not in own] == []
    summary = json.loads((results / "report.findings.json").read_text())
    assert [own for own in summary["limits"] if own not in text] == []
    return findings, summary


@contextmanager
def opened(file, **context):
    """The page in Chromium. It may fetch nothing and raise nothing."""
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(**context)
        faults = []
        page.on("request", lambda own: own.url.startswith("data:") or faults.append(own.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.goto(file.as_uri())
        yield page
        assert faults == [file.as_uri()]


def check_in_print(page):
    """Every row of every table is laid out, folded or not, and no column leaves upright A4."""
    page.set_viewport_size({"width": A4_PIXELS, "height": 1000})
    page.emulate_media(media="print")
    tables = page.locator("details:not(.preview) table").evaluate_all(
        """tables => tables.map(table => [
            table.rows[table.rows.length - 1].checkVisibility(),
            ![...table.querySelectorAll("button")].some(own => own.checkVisibility()),
            table.getBoundingClientRect().right <= innerWidth,
            table.parentNode.scrollHeight <= table.parentNode.clientHeight + 1,
        ])"""
    )
    assert set(map(tuple, tables)) == {(True, True, True, True)}
    page.emulate_media(media="screen")
