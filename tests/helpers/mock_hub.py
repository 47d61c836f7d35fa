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
        if path.startswith(("/api/datasets/", "/datasets/")):
            return self.serve_dataset(path)
        api, model, rest = re.fullmatch(r"(/api/models)?/([^/]+/[^/]+)(.*)", path).groups()
        if model not in hub.models:
            return self.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
        files = hub.models[model]
        if api and rest.startswith("/tree/"):
            return self.list_files(files)
        if api:
            described = {"id": model, "sha": COMMIT}
            if count := hub.parameters.get(model):
                described["safetensors"] = {"parameters": {"BF16": count}, "total": count}
            return self.reply(200, json.dumps(described).encode())
        if model in hub.gated:
            return self.reply(401, b"", {"X-Error-Code": "GatedRepo"})
        name = rest.split("/", 3)[3]
        return self.send_file(name, files[name], COMMIT)

    do_HEAD = do_GET  # noqa: N815

    def serve_dataset(self, path):
        """`hub.datasets` has each one's files by commit. The last commit is that of `main`."""
        hub = self.server
        hub.asked.append(path)
        pattern = r"(/api)?/datasets/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?"
        api, dataset, action, revision, name = re.fullmatch(pattern, path).groups()
        if dataset not in hub.datasets:
            return self.reply(401, b"", {"X-Error-Code": "RepoNotFound"})
        commits = hub.datasets[dataset]
        commit = [*commits][-1] if revision in (None, "main") else hub.tags.get(revision, revision)
        if commit not in commits:
            return self.reply(404, b"", {"X-Error-Code": "RevisionNotFound"})
        files = commits[commit]
        if action == "tree":
            return self.list_files(files)
        if api:
            return self.reply(200, json.dumps({"id": dataset, "sha": commit}).encode())
        if dataset in hub.gated and name != "README.md":
            return self.reply(401, b"", {"X-Error-Code": "GatedRepo"})
        return self.send_file(name, files[name], commit)

    def list_files(self, files):
        listed = [
            {"type": "file", "path": name, "oid": _etag(content)}
            | {"size": self.server.claimed_sizes.get(name, len(content))}
            for name, content in files.items()
        ]
        return self.reply(200, json.dumps(listed).encode())

    def send_file(self, name, content, commit):
        if self.command == "GET":
            self.server.fetched.append(name)
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_etag(content)}"'}
        return self.reply(200, content, headers, cut=name in self.server.dropped)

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
        vars(hub).update(claimed_sizes={}, parameters={}, datasets={}, tags={}, asked=[])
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
