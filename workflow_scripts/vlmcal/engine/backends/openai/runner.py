"""Ask an OpenAI-compatible server, at the address that the user gave and no other."""

import base64
import io
import json
import math
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

import urllib3
from PIL.Image import Image

from vlmcal.engine.backends.openai.completions import NoReplyError, Reply, read_completion
from vlmcal.engine.paid_calls import PaidCalls
from vlmcal.engine.requests import Draws, Readout, Request, Trace, View
from vlmcal.engine.runner import PreparedView, Record
from vlmcal.errors import InputError
from vlmcal.models.spec import ModelSpec
from vlmcal.progress import say
from vlmcal.study.model import Server

TOP_LOGPROBS = 20  # the most that servers allow
TEMPLATE_ARGUMENTS = "chat_template_kwargs"
CONTINUING = {"continue_final_message": True, "add_generation_prompt": False}
# Keys that vLLM and its like understand and a strict server refuses, with what is lost then.
EXTENSIONS = {
    (TEMPLATE_ARGUMENTS,): "so thinking is on if the model thinks by default",
    tuple(CONTINUING): "so a reply's prefix is sent as a message, which it may not continue",
}
_UNKNOWN_KEY = re.compile(r"unknown|unrecogni[sz]ed|unexpected|not permitted|not allowed", re.I)
_NO_CREDIT = re.compile(r"insufficient[ _](?:quota|balance|credit|funds)|billing_|credit balance")


class _Retry(urllib3.Retry):
    def increment(self, *arguments: Any, **keywords: Any) -> Self:
        """Waiting refills no account, so a spent quota uses up the retries at once."""
        response = keywords.get("response")
        retry = self.new(total=0) if response is not None and _is_spent(response) else self
        return urllib3.Retry.increment(retry, *arguments, **keywords)

    def parse_retry_after(self, retry_after: str) -> float:
        """Some servers send a fraction, or nonsense. Zero leaves the wait to the back-off."""
        with suppress(ValueError, OverflowError):
            retry_after = str(max(0, math.ceil(float(retry_after))))
        with suppress(urllib3.exceptions.InvalidHeader):
            return super().parse_retry_after(retry_after)
        return 0


RETRY = _Retry(
    total=6,
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.5,
    backoff_jitter=0.25,
    retry_after_max=600,
    raise_on_status=False,
)


def load(spec: ModelSpec) -> "OpenAiRunner":
    assert spec.server is not None
    return OpenAiRunner(spec.id, spec.server)


class OpenAiRunner:
    on_cpu = False

    def __init__(self, model: str, server: Server) -> None:
        self._model, self._server = model, server
        self._address = f"{server.base_url}/chat/completions"
        self._key = os.environ.get(server.api_key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"${server.api_key_env} holds characters that no key has.")
        self._pool = urllib3.PoolManager(maxsize=server.concurrency, timeout=server.timeout)
        self.batch_size = 2 * server.concurrency
        self.facts: dict[str, Any] = {"device": "server", "fast_path": False}
        self.paid: PaidCalls | None = None
        self._refused: set[str] = set()  # the extensions that this server does not know
        self._lock = threading.Lock()

    def look(self, image: Image) -> PreparedView:
        image.save(png := io.BytesIO(), "PNG")
        return PreparedView(
            image, f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        )

    def check(self, request: Request, prepared: PreparedView) -> None:
        """A server may charge for each request, so the first batch is the check."""

    def take(
        self, requests: list[Request], prepared_views: dict[View, PreparedView], most: int
    ) -> list[Request]:
        return requests[:most]

    def answer(
        self, batch: list[Request], prepared_views: dict[View, PreparedView]
    ) -> dict[Request, Record]:
        """One call for each draw: few servers allow `n`, and each draw has its own seed.

        After a failure no further call is begun, and those under way are kept as they arrive.
        """
        calls = [(r, draw) for r in batch for draw in range(getattr(r.task, "n", 1))]
        kept = {request: self.paid.of(request) for request in batch} if self.paid else {}
        failed = threading.Event()

        def reply_to(request: Request, draw: int) -> Reply:
            if kept and str(draw) in kept[request]:
                return dict(kept[request][str(draw)])
            if failed.is_set():
                return {}
            try:
                reply = self._call(request, draw, prepared_views[request.view])
                if kept:
                    with suppress(FileNotFoundError):  # another run has just stored the request
                        kept[request].add({str(draw): reply})
            except Exception:
                failed.set()
                raise
            return dict(reply)

        with ThreadPoolExecutor(self._server.concurrency) as pool:
            replies = list(pool.map(reply_to, *zip(*calls, strict=True)))
        records: dict[Request, Record] = {}
        for (request, _), reply in zip(calls, replies, strict=True):
            record = records.setdefault(request, {"seconds": 0.0})
            record["seconds"] += reply.pop("seconds")
            record |= {key: reply.pop(key) for key in ("prompt_tokens", "served_model")}
            if isinstance(request.task, Readout):
                record |= reply
            else:
                record.setdefault("draws", []).append(reply)
        return records

    def _call(self, request: Request, draw: int, prepared: PreparedView) -> Reply:
        started = time.perf_counter()
        completion = self._complete(self._body(request, draw, prepared))
        try:
            reply = read_completion(completion, request)
        except NoReplyError as error:
            raise InputError(
                f"{self._address} {error} Nothing was stored for this call, about the image "
                f"{request.view.image_id[:12]}."
            ) from None
        return reply | {"seconds": time.perf_counter() - started}

    def _body(self, request: Request, draw: int, prepared: PreparedView) -> dict[str, Any]:
        parts = [
            {"type": "image_url", "image_url": {"url": prepared.inputs}},
            {"type": "text", "text": request.prompt},
        ]
        task, messages = request.task, [{"role": "user", "content": parts}]
        body: dict[str, Any] = {"model": self._model, "messages": messages, "temperature": 0}
        body["max_tokens"] = task.max_tokens if isinstance(task, Draws | Trace) else 1
        if request.reply_prefix:
            messages.append({"role": "assistant", "content": request.reply_prefix})
            body |= CONTINUING
        if isinstance(task, Draws) and task.temperature:
            body |= {"temperature": task.temperature, "seed": request.draw_seed(draw) % 2**31}
            if filters := task.filters:
                body["top_p"] = filters.top_p
                body |= {"top_k": filters.top_k} if filters.top_k else {}
                if filters.repetition_penalty != 1:
                    body["repetition_penalty"] = filters.repetition_penalty
        if request.needs_logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        body |= self._server.extra_body
        if isinstance(arguments := body.get(TEMPLATE_ARGUMENTS, {}), dict):
            body[TEMPLATE_ARGUMENTS] = {"enable_thinking": False} | arguments
        return {key: value for key, value in body.items() if value is not None}

    def _complete(self, body: dict[str, Any]) -> Any:
        """Each extension that the server refuses is left out, in this call and the later ones."""
        left_out = set(self._refused)
        while True:
            sent = {key: value for key, value in body.items() if key not in left_out}
            response = self._post(sent)
            said = self._without_key(response.data.decode(errors="replace"))
            if response.status == 200:
                break
            refused = self._blamed(sent, said) if response.status in (400, 422) else ()
            if not refused:
                raise InputError(
                    f"{self._address} answered {response.status}: {said[:300]!r}. "
                    f"{self._remedy(response, said)}."
                )
            left_out.update(refused)
        self._remember(left_out)
        try:
            return json.loads(said)
        except ValueError:
            raise InputError(f"{self._address} sent no JSON: {said[:100]!r}.") from None

    def _blamed(self, sent: dict[str, Any], said: str) -> tuple[str, ...]:
        """The extension that an error names, or the first if it only speaks of an unknown key."""
        ours = sent.keys() - self._server.extra_body.keys()
        used = [keys for keys in EXTENSIONS if ours.intersection(keys)]
        named = [keys for keys in used if any(key in said for key in keys)]
        suspects = named or (used if _UNKNOWN_KEY.search(said) else [])
        return tuple(ours.intersection(suspects[0])) if suspects else ()

    def _remember(self, left_out: set[str]) -> None:
        with self._lock:
            for keys, loss in EXTENSIONS.items():
                if (left_out - self._refused).intersection(keys):
                    say(f"warning: {self._address} does not take '{keys[0]}', {loss}")
            if left_out:
                self._refused = self._refused | left_out
                self.facts["refused_keys"] = sorted(self._refused)

    def _post(self, body: dict[str, Any]) -> urllib3.BaseHTTPResponse:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            return self._pool.request(
                "POST", self._address, json=body, headers=headers, retries=RETRY, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            cause = self._without_key(str(getattr(error, "reason", error)))
            raise InputError(f"{self._address} did not answer ({cause}). Is it running?") from None

    def _remedy(self, response: urllib3.BaseHTTPResponse, said: str) -> str:
        if _is_spent(response):
            return "The account's quota is spent. Add credit and run again; paid replies are kept"
        if response.status in (401, 403):
            return f"Set ${self._server.api_key_env} to your key"
        if response.status == 429:
            return "Its rate limit outlasted every retry. Lower 'server.concurrency', or wait"
        if "logprobs" in said:
            return "It gives no log-probabilities, so use sampling or a verbalized strategy"
        if response.status >= 500:
            return "The fault is the server's. Run again once it is well"
        return "Check 'server' and the model's id"

    def _without_key(self, text: str) -> str:
        """Servers echo keys in their errors. A placeholder such as "x" is no secret, and common."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _is_spent(response: urllib3.BaseHTTPResponse) -> bool:
    """A limit for each minute may be called a quota too, but then says when to try again."""
    said = response.data.decode(errors="replace").lower()
    passes = "Retry-After" in response.headers or re.search(r"retry|try again|per.?minute", said)
    lasting = _NO_CREDIT.search(said) or ("quota" in said and not passes)
    return response.status == 402 or (response.status == 429 and bool(lasting))
