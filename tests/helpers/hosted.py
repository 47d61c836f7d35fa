"""Ask the mock server through the openai backend."""

import pytest

from local_model import LETTERS, VIEW
from mock_server import mock_server
from tinted import photo as tinted_photo
from vlmcal.engine.backends.openai import runner as openai_backend
from vlmcal.engine.requests import Request
from vlmcal.study.model import Server

KEY = "sk-not-a-real-key-0123456789"
SWAP = Request(VIEW, "A. yes\nB. no", LETTERS, "Answer:")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("VLMCAL_API_KEY", KEY)
    monkeypatch.setattr(
        openai_backend, "RETRY", openai_backend.RETRY.new(backoff_factor=0.01, backoff_jitter=0)
    )
    with mock_server() as running:
        yield running


def ask(base_url, request, image=None, model="m", **settings):
    backend = openai_backend.OpenAiRunner(model, Server(base_url=base_url, **settings))
    return backend.answer([request], {VIEW: backend.look(image or tinted_photo(1))})[request]
