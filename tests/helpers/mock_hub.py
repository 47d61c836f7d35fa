"""As much of the Hugging Face Hub as a download needs, on loopback, with faults to order."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, file_download, hf_api

COMMIT = "c0ffee" * 6 + "0123"
DESCRIPTIONS = {
    "config.json": b'{"model_type": "x"}',
    "preprocessor_config.json": b"{}",
    "chat_template.jinja": b"template",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        api, model, rest = re.fullmatch(r"(/api/models)?/([^/]+/[^/]+)(.*)", path).groups()
        if model not in hub.models:
            return self.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
        files = hub.models[model]
        if api and rest.startswith("/tree/"):
            listed = [
                {"type": "file", "path": name, "oid": _etag(content)}
                | {"size": hub.claimed_sizes.get(name, len(content))}
                for name, content in files.items()
            ]
            return self.reply(200, json.dumps(listed).encode())
        if api:
            described = {"id": model, "sha": COMMIT}
            if count := hub.parameters.get(model):
                described["safetensors"] = {"parameters": {"BF16": count}, "total": count}
            return self.reply(200, json.dumps(described).encode())
        if model in hub.gated:
            return self.reply(401, b"", {"X-Error-Code": "GatedRepo"})
        name = rest.split("/", 3)[3]
        if self.command == "GET":
            hub.fetched.append(name)
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{_etag(files[name])}"'}
        return self.reply(200, files[name], headers, cut=name in hub.dropped)

    do_HEAD = do_GET  # noqa: N815

    def reply(self, status, content, headers=None, cut=False):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[:1] if cut else content)

    def log_message(self, *_):
        pass


def _etag(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def mock_hub(cache):
    """This process and its children use it, and the cache given, in place of the real ones."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub, pytest.MonkeyPatch.context() as use:
        vars(hub).update(models={}, gated=set(), dropped=set(), fetched=[])
        vars(hub).update(claimed_sizes={}, parameters={})
        address = f"http://127.0.0.1:{hub.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        use.setattr(constants, "ENDPOINT", address)
        use.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        use.setattr(constants, "HF_HUB_CACHE", str(cache))
        use.setattr(constants, "HF_HUB_OFFLINE", False)
        use.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        use.setattr(hf_api.api, "endpoint", address)
        use.setattr(file_download, "time", _Impatient(file_download.time))
        use.setenv("HF_ENDPOINT", address)
        use.setenv("HF_HUB_CACHE", str(cache))
        use.setenv("HF_HUB_OFFLINE", "0")
        use.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        yield hub
        hub.shutdown()


class _Impatient:
    """The `time` module, without the waits between retries."""

    def __init__(self, time):
        self._time = time

    def __getattr__(self, name):
        return (lambda seconds: None) if name == "sleep" else getattr(self._time, name)
