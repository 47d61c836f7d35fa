"""A server on loopback in a thread, and a browser for its pages."""

import shutil
import socket
import threading
from contextlib import contextmanager

import pytest
import urllib3
import uvicorn
from playwright.sync_api import sync_playwright

from vlmcal.decider.request_guard import Limits
from vlmcal.decider.server import make_app

TOKEN = "a secret of some length"
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}


@contextmanager
def serving(decider, log=None, **limits):
    app = make_app(decider, Limits(**limits), log)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        try:
            yield f"127.0.0.1:{listening.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def post(address, content, headers=None, **fields):
    fields |= {"photo": ("a.png", content)}
    return urllib3.request(
        "POST", f"http://{address}/v1/decide", fields=fields, headers=headers, retries=False
    )


@contextmanager
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@contextmanager
def visiting(browser, address, path="", viewport=PHONE):
    """The page must raise no error, ask no other server, and fit the screen's width."""
    page, faults, own = (
        browser.new_page(viewport=viewport, has_touch=viewport is PHONE),
        [],
        f"http://{address}/",
    )
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.removeprefix("blob:").startswith(own) or faults.append(r))
    try:
        page.goto(own + path)
        yield page
        assert faults == []
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]
    finally:
        page.close()


def sign_in(page, token=TOKEN):
    page.get_by_label("Access token").fill(token)
    page.get_by_role("button", name="Continue").click()
