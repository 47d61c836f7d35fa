"""Ask an OpenAI-compatible server, at the address that the user gave and no other."""

import base64
import io
import json
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import urllib3
from PIL.Image import Image
from scipy.special import logsumexp

from vlmcal.engine.backends import Record, Sight
from vlmcal.engine.requests import Draws, Readout, Request, Trace, View
from vlmcal.errors import InputError

TOP_LOGPROBS = 20  # the most that servers allow
WEIGHED_STREAMS = ("clean", "perturbed")  # the draws behind the hallucination scores


class _Retry(urllib3.Retry):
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
Reply = dict[str, Any]


def load(spec: dict[str, Any], study_folder: Path) -> "OpenAiBackend":
    return OpenAiBackend(spec["id"], spec["server"])


class OpenAiBackend:
    on_cpu = False

    def __init__(self, model: str, server: dict[str, Any]) -> None:
        self._model, self._server = model, server
        self._address = f"{server['base_url']}/chat/completions"
        self._key = os.environ.get(server["api_key_env"], "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"${server['api_key_env']} holds characters that no key has.")
        self._pool = urllib3.PoolManager(maxsize=server["concurrency"], timeout=server["timeout"])
        self.batch_size = 2 * server["concurrency"]
        self.facts: dict[str, Any] = {"device": "server", "fast_path": False}

    def look(self, image: Image) -> Sight:
        image.save(png := io.BytesIO(), "PNG")
        return Sight(image, f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")

    def check(self, request: Request, sight: Sight) -> None:
        """A server may charge for each request, so the first batch is the check."""

    def take(self, requests: list[Request], sights: dict[View, Sight], most: int) -> list[Request]:
        return requests[:most]

    def answer(self, batch: list[Request], sights: dict[View, Sight]) -> dict[Request, Record]:
        """One call for each draw: few servers allow `n`, and each draw has its own seed."""
        calls = [(r, draw) for r in batch for draw in range(getattr(r.task, "n", 1))]
        with ThreadPoolExecutor(self._server["concurrency"]) as pool:
            replies = list(pool.map(lambda c: self._call(c[0], c[1], sights[c[0].view]), calls))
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

    def _call(self, request: Request, draw: int, sight: Sight) -> Reply:
        started, body = time.perf_counter(), self._body(request, draw, sight)
        reply = self._post(body)
        try:
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            tokens = (choice.get("logprobs") or {}).get("content") or []
            text = choice["message"].get("content") or ""
            if (
                _needs_logprobs(request)
                and not tokens
                and (text or "max_tokens" not in vars(request.task))
            ):
                raise InputError(
                    f"{self._address} returns no log-probabilities, which swap, logit and the "
                    "hallucination scores need. Use sampling or a verbalized strategy, with "
                    "'hallucination: []'."
                )
            if isinstance(request.task, Readout):
                found: Reply = {
                    "option_logprobs": _options(request.task, tokens[0]["top_logprobs"])
                }
            else:
                temperature = getattr(request.task, "temperature", 0)
                capped = choice.get("finish_reason") == "length"
                found = _draw(
                    text, tokens, temperature, capped, usage.get("completion_tokens") or 0
                )
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            raise InputError(f"{self._address} sent no chat completion ({error!r}).") from None
        found |= {
            "prompt_tokens": usage.get("prompt_tokens") or 0,
            "served_model": reply.get("model"),
        }
        return found | {"seconds": time.perf_counter() - started}

    def _body(self, request: Request, draw: int, sight: Sight) -> dict[str, Any]:
        parts = [
            {"type": "image_url", "image_url": {"url": sight.inputs}},
            {"type": "text", "text": request.prompt},
        ]
        task, messages = request.task, [{"role": "user", "content": parts}]
        body: dict[str, Any] = {"model": self._model, "messages": messages, "temperature": 0}
        body["max_tokens"] = task.max_tokens if isinstance(task, Draws | Trace) else 1
        if request.reply_prefix:
            messages.append({"role": "assistant", "content": request.reply_prefix})
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if isinstance(task, Draws) and task.temperature:
            body |= {"temperature": task.temperature, "seed": request.draw_seed(draw) % 2**31}
            if filters := task.filters:
                body["top_p"] = filters.top_p
                body |= {"top_k": filters.top_k} if filters.top_k else {}
                if filters.repetition_penalty != 1:
                    body["repetition_penalty"] = filters.repetition_penalty
        if _needs_logprobs(request):
            body |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        return {k: v for k, v in (body | self._server["extra_body"]).items() if v is not None}

    def _post(self, body: dict[str, Any]) -> Any:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            response = self._pool.request(
                "POST", self._address, json=body, headers=headers, retries=RETRY, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            cause = self._without_key(str(getattr(error, "reason", error)))
            raise InputError(f"{self._address} did not answer ({cause}). Is it running?") from None
        said = self._without_key(response.data.decode(errors="replace"))
        if response.status != 200:
            remedy = "Check 'server' and the model's id"
            if response.status in (401, 403):
                remedy = f"Set ${self._server['api_key_env']} to your key"
            elif "logprobs" in said:
                remedy = "It gives no log-probabilities, so use sampling or a verbalized strategy"
            raise InputError(
                f"{self._address} answered {response.status}: {said[:300]!r}. {remedy}."
            )
        try:
            return json.loads(said)
        except ValueError:
            raise InputError(f"{self._address} sent no JSON: {said[:100]!r}.") from None

    def _without_key(self, text: str) -> str:
        """Servers echo keys in their errors. A placeholder such as "x" is no secret, and common."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _needs_logprobs(request: Request) -> bool:
    return not isinstance(request.task, Draws) or request.task.stream in WEIGHED_STREAMS


def _options(task: Readout, listed: list[Reply]) -> list[float]:
    """An option that is not listed gets the least that is, which bounds it. NaN if none is."""
    found = [
        [t["logprob"] for t in listed if t["token"].strip() in words] for words in task.options
    ]
    least = min(t["logprob"] for t in listed) if any(found) else math.nan
    return [float(logsumexp(own)) if own else least for own in found]


def _draw(text: str, tokens: list[Reply], temperature: float, capped: bool, count: int) -> Reply:
    """Without log-probabilities all draws weigh the same."""
    logprobs = [_tempered(token, temperature) for token in tokens] or [0.0] * count
    end = None if capped and logprobs else 0.0
    # Some servers list the end token too. It is the one that adds nothing to the text.
    if tokens and not capped and "".join(t["token"] for t in tokens[:-1]).strip() == text.strip():
        end = logprobs.pop()
    return {"text": text, "logprobs": logprobs, "end_logprob": end}


def _tempered(token: Reply, temperature: float) -> float:
    """Servers report the value before temperature. The likeliest tokens stand in for all."""
    if not temperature:
        return float(token["logprob"])
    others = [t["logprob"] for t in token.get("top_logprobs") or () if t["token"] != token["token"]]
    scaled = [logprob / temperature for logprob in (token["logprob"], *others)]
    return float(scaled[0] - logsumexp(scaled))
