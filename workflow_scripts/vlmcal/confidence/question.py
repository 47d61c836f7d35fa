"""One question about one view, with the settings under which it is asked."""

from dataclasses import dataclass
from typing import Any

from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Filters, Request, View
from vlmcal.templates import fill


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    view: View
    settings: dict[str, Any]

    def prompt(self, name: str, **values: str) -> str:
        return self.fill(self.settings["prompts"][name], **values)

    def fill(self, template: str, **values: str) -> str:
        form = self.settings["prompts"][f"{self.kind}_form"]
        definition = self.settings.get("definition") or ""
        return fill(template, question=self.text, form=form, definition=definition, **values)

    def ask(self, role: str, request: Request, **follow_ups: Any) -> Ask:
        return Ask(self.text, self.kind, role, request, **follow_ups)

    def draws(self, n: int, max_tokens: int, stream: str) -> Draws:
        sampling = self.settings["sampling"]
        filters = Filters(sampling["top_p"], sampling["top_k"], sampling["repetition_penalty"])
        return Draws(
            max_tokens,
            n,
            sampling["temperature"],
            None if sampling["filters"] == "checkpoint" else filters,
            self.settings["seed"],
            stream,
        )
