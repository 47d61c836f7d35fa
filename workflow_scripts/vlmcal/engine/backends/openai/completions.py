"""Read a server's chat completion as a draw or a readout, or find that it is neither."""

import math
from typing import Any

from scipy.special import logsumexp

from vlmcal.engine.requests import Readout, Request

NOT_LISTED = -9999.0  # what OpenAI and vLLM write in place of a log-probability
ROUNDING = 1e-7  # the probability that a server's float32 can lose beside 1
Reply = dict[str, Any]

_THINKING_OFF = "turn its thinking off in 'server.extra_body', such as with 'reasoning_effort'"


class NoReplyError(Exception):
    """The server reported success, but sent no reply. The message follows its address."""


def read_completion(completion: Any, request: Request) -> Reply:
    try:
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        tokens = (choice.get("logprobs") or {}).get("content") or []
        is_readout = isinstance(request.task, Readout)
        text = _text(choice, is_readout=is_readout)
        if request.needs_logprobs and not tokens and (text or is_readout):
            raise NoReplyError(
                "returns no log-probabilities, which swap, logit and the hallucination scores "
                "need. Use sampling or a verbalized strategy, with 'hallucination: []'."
            )
        if isinstance(request.task, Readout):
            found: Reply = {"option_logprobs": _options(request.task, tokens[0]["top_logprobs"])}
        else:
            temperature = getattr(request.task, "temperature", 0)
            capped = choice.get("finish_reason") == "length"
            found = _draw(text, tokens, temperature, capped, usage.get("completion_tokens") or 0)
        prompt_tokens = usage.get("prompt_tokens") or 0
    except (KeyError, IndexError, TypeError, AttributeError):
        raise NoReplyError(f"sent no chat completion: {str(completion)[:300]!r}.") from None
    return found | {"prompt_tokens": prompt_tokens, "served_model": completion.get("model")}


def _text(choice: Reply, *, is_readout: bool) -> str:
    """An empty text is a reply only where the model itself ended at once."""
    message, ending = choice["message"], choice.get("finish_reason")
    if message.get("refusal") or ending == "content_filter":
        raise NoReplyError(
            f"refused to answer ({str(message.get('refusal') or ending)[:200]!r}). Run again; "
            "if it still refuses, reword the question or leave that photo out."
        )
    if ending in ("error", "abort"):
        raise NoReplyError(f"broke off its reply (finish_reason {ending!r}). Run again.")
    text = message.get("content")
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    if text is not None and text.strip():
        return str(text)
    thought = message.get("reasoning") or message.get("reasoning_content")
    if is_readout and (thought or (not text and ending == "length")):
        raise NoReplyError(f"began with reasoning, so there is no answer to read: {_THINKING_OFF}.")
    if thought or (ending == "length" and not text):
        raise NoReplyError(
            f"spent its tokens on reasoning, and sent no answer: {_THINKING_OFF}, or raise its "
            "budget there with 'max_tokens' or 'max_completion_tokens'."
        )
    if text is None:
        raise NoReplyError(f"sent no content (finish_reason {ending!r}). Run again.")
    return str(text)


def _listed(tokens: list[Reply] | None) -> list[Reply]:
    return [t for t in tokens or () if t["logprob"] is not None and t["logprob"] > NOT_LISTED]


def _options(task: Readout, top: list[Reply]) -> list[float]:
    """An option that is not listed gets the least that is, which bounds it.

    Where no option is listed, none has any probability that could be read.
    """
    listed = _listed(top)
    found = [
        [t["logprob"] for t in listed if t["token"].strip() in words] for words in task.options
    ]
    if not any(found):
        return [NOT_LISTED] * len(found)
    bound = min(t["logprob"] for t in listed)
    if len(found) > 2:  # together they hold no more than the rest, and none ties with a listed one
        bound = min(bound - ROUNDING, _rest(listed) - math.log(found.count([]) or 1))
    elif sum(map(len, found)) == len(listed):  # the least is the other option's, and would tie
        bound = min(bound, _rest(listed))
    return [float(logsumexp(own)) if own else bound for own in found]


def _rest(listed: list[Reply]) -> float:
    """The log-probability of all the tokens that are not listed."""
    return math.log(max(1 - sum(math.exp(t["logprob"]) for t in listed), ROUNDING))


def _draw(text: str, tokens: list[Reply], temperature: float, capped: bool, count: int) -> Reply:
    """Without log-probabilities all draws weigh the same."""
    logprobs = [_tempered(token, temperature) for token in tokens] or [0.0] * count
    end = None if capped and logprobs else 0.0
    # Some servers list the end token too. It is the one that adds nothing to the text.
    if tokens and not capped and "".join(t["token"] for t in tokens[:-1]).strip() == text.strip():
        end = logprobs.pop()
    if capped and not logprobs:  # a server that counts no tokens has still written one
        logprobs, end = [0.0], None
    return {"text": text, "logprobs": logprobs, "end_logprob": end}


def _tempered(token: Reply, temperature: float) -> float:
    """Servers report the value before temperature. The likeliest tokens stand in for all."""
    others = [t for t in _listed(token.get("top_logprobs")) if t["token"] != token["token"]]
    if _listed([token]):
        own = token["logprob"]
    else:
        own = min((t["logprob"] for t in others), default=math.log(ROUNDING))
        own = min(own, _rest(others)) if len(others) == 1 else own
    if not temperature:
        return float(own)
    scaled = [logprob / temperature for logprob in (own, *(t["logprob"] for t in others))]
    return float(scaled[0] - logsumexp(scaled))
