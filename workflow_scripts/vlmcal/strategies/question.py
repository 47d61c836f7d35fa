"""One question about one image, with the settings under which it is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from pydantic import BaseModel, ConfigDict

from vlmcal.engine.asks import Ask
from vlmcal.engine.requests import Draws, Filters, Request, View
from vlmcal.registry import Chosen
from vlmcal.study.decisions import Rivals
from vlmcal.study.methods import Perturbation, SamplingKeys, Verbalized
from vlmcal.templates import fill


class Asking(BaseModel):
    """All that decides which requests a set of questions becomes."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    roles: Chosen  # the strategies, and the draws that hallucination scores need
    prompts: dict[str, str]  # only those that the roles use, since provenance lists them
    max_side: int | None
    letter_prefix: str
    seed: int
    sampling: SamplingKeys
    clean_draws: int
    perturbation: Perturbation
    verbalized: Verbalized
    rivals: Rivals | None
    closed_only: bool  # whether open items are left out
    choices: bool = True  # whether multiple-choice items are asked about
    paraphrases: bool
    definition: str | None = None  # of the label, for a rater or a baseline
    only: list[str] | None = None  # the ids of the images to ask about, if not all


@dataclass(frozen=True)
class Question:
    text: str  # without its options
    kind: str  # "closed" if its answer is yes or no, "choice" if it has options, and else "open"
    view: View
    role: str  # under which its replies are read
    asking: Asking
    options: tuple[str, ...] = ()  # the first is A

    def prompt(self, name: str, **values: str) -> str:
        """One of the study's prompts, filled in for this question."""
        return self.fill(self.asking.prompts[name], **values)

    def fill(self, template: str, **values: str) -> str:
        """A choice's options follow its question, unless the template has `{options}` for them."""
        form, definition = self.asking.prompts[f"{self.kind}_form"], self.asking.definition or ""
        text = self.text
        if self.options:
            values = {"options": option_lines(self.options)} | values
            if "{options}" not in template:
                text = f"{text}\nChoices:\n{values['options']}"
        return fill(template, question=text, form=form, definition=definition, **values)

    def ask(self, request: Request, **follow_ups: Any) -> Ask:
        return Ask(self.text, self.kind, self.role, request, options=self.options, **follow_ups)

    def draws(self, n: int, max_tokens: int, stream: str) -> Draws:
        """Draws at the study's temperature and seed. Those of two streams are independent."""
        sampling = self.asking.sampling
        filters = Filters(sampling.top_p, sampling.top_k, sampling.repetition_penalty)
        return Draws(
            max_tokens,
            n,
            sampling.temperature,
            None if sampling.filters == "checkpoint" else filters,
            self.asking.seed,
            stream,
        )


def option_lines(options: Sequence[str]) -> str:
    """An option's later lines are indented, so that none of them passes for another option."""
    return "\n".join(
        f"{letter}. " + "\n   ".join(option.splitlines())
        for letter, option in zip(ascii_uppercase, options, strict=False)
    )
