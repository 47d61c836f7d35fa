"""A request with its purpose, and the requests that may follow from its reply."""

import json
from dataclasses import dataclass, replace

from vlmcal.digests import digest
from vlmcal.engine.outputs import FORMAT_VERSION
from vlmcal.engine.requests import SEMANTICS_VERSION, Draws, Request, Stored
from vlmcal.models.spec import ModelSpec

FILL_IN_TOKENS = 12  # enough for a number or a phrase


@dataclass(frozen=True)
class Ask:
    """The model sees only `request`. `question`, `kind`, `options`, `role` and `step` label it."""

    question: str
    kind: str
    role: str
    request: Request
    step: str = "first"
    second_prompt: tuple[str, ...] | None = None  # a new conversation; the reply joins the parts
    forced_label: str | None = None  # appended to a final reply that lacks it
    options: tuple[str, ...] = ()  # of a choice, in the item's own order

    def labels(self) -> dict[str, str | list[str]]:
        return {
            "question": self.question,
            "kind": self.kind,
            "role": self.role,
            "step": self.step,
            **({"options": list(self.options)} if self.options else {}),
        }

    def stored(self) -> Stored:
        """The form that names an output. It is frozen, as a request's is."""
        follow_ups = {"second_prompt": self.second_prompt, "forced_label": self.forced_label}
        return {**self.labels(), "request": self.request.stored(), **follow_ups}

    def follow_up(self, reply: str) -> "Ask | None":
        if self.second_prompt is not None:
            request = replace(self.request, prompt=reply.strip().join(self.second_prompt))
            return replace(self, request=request, step="second", second_prompt=None)
        if self.forced_label is not None and self.forced_label.lower() not in reply.lower():
            prefix = f"{reply.strip()}\n{self.forced_label}".lstrip()
            request = replace(self.request, task=Draws(FILL_IN_TOKENS), reply_prefix=prefix)
            return replace(self, request=request, step="forced", forced_label=None)
        return None


def digest_asks(asks: list[Ask]) -> str:
    return digest(json.dumps([ask.stored() for ask in asks], sort_keys=True))


def name_output(asks_digest: str, model: ModelSpec) -> str:
    """The name of the file that holds this model's replies to those asks."""
    return digest([SEMANTICS_VERSION, FORMAT_VERSION, model.identity(), asks_digest])


def name_measurement(asks_digest: str, model: ModelSpec, run: int) -> str:
    """Unlike replies, times depend on where and how the model runs."""
    return digest([name_output(asks_digest, model), model.device, model.fast_path, run])
