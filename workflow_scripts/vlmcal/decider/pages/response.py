"""Serve a page with what all pages share, under a policy that lets it reach only its own server."""

import base64
import hashlib
import re
from importlib.resources import files

from starlette.responses import HTMLResponse

SHARED = "<!-- shared -->"  # in a page's head, before its own style and script
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src blob: data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; script-src"
)


def page_response(package: str, name: str) -> HTMLResponse:
    """The HTML file `name` of `package`. Only the scripts that it has now can run in it."""
    head = (
        '<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<link rel="icon" href="data:,">\n'
        f"<style>{_read(__package__, 'style.css')}</style>\n"
        f"<script>{_read(__package__, 'client.js')}</script>"
    )
    html = _read(package, name).replace(SHARED, head, 1)
    digests = (
        base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        for script in re.findall(r"<script[^>]*>(.*?)</script>", html, re.DOTALL)
    )
    policy = " ".join([_POLICY, *(f"'sha256-{digest}'" for digest in digests)])
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})


def _read(package: str, name: str) -> str:
    return (files(package) / name).read_text(encoding="utf-8")
