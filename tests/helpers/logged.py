"""Logs that are written without a model."""

import io
import random
from types import SimpleNamespace

from tinted import photo
from vlmcal.decider.log.recording import Log
from vlmcal.decider.log.reviewing import Queue
from vlmcal.decider.log.settings import Settings


def described(id="a" * 12, promises=(), **changes):
    """All that a log reads of a decider. A promise is (task, kind, value)."""
    promises = [SimpleNamespace(task=task, kind=kind, value=v) for task, kind, v in promises]
    about = {"question": "Is it red?", "tasks": ["answer"], "answers": ["yes", "no"], "delta": 0.1}
    return SimpleNamespace(id=id, promises=promises, **about | changes)


def open_log(folder, decider=None, seed=0, **settings):
    return Log(folder, decider or described(), Settings(**settings), random.Random(seed))


def said(decision, **more):
    reason = {"reason": "unsure"} if decision == "abstain" else {}
    p_yes = {"yes": 0.95, "no": 0.05}.get(decision, 0.6)
    fields = {"p_yes": p_yes, "confidence": max(p_yes, 1 - p_yes), "threshold": 0.9}
    return fields | {"decision": decision} | reason | more


def png(number):
    file = io.BytesIO()
    photo(number).save(file, "PNG")
    return file.getvalue()


def answer_next(log, answer):
    """Answer the oldest waiting photo. `answer` is a word, or one for each task."""
    queue = Queue(log)
    ticket = queue.take()
    queue.answer(ticket, answer if isinstance(answer, dict) else {"answer": answer})
    return ticket
