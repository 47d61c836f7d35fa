"""Turn prompts into a chat model's text, and option words into its tokens."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from vlmcal.errors import InputError

_REPLY = "A reply in full"


class Chat:
    """`formatter` is a processor or a tokenizer: whichever holds the chat template."""

    def __init__(self, formatter: Any, tokenizer: Any) -> None:
        self._formatter, self._tokenizer = formatter, tokenizer
        self._sees = hasattr(formatter, "image_processor")
        added = [token.content for token in tokenizer.added_tokens_decoder.values()]
        self._marks = tuple(token for token in added if token[0] in "<[" and len(token) > 2)
        self._markers = re.compile("|".join(map(re.escape, self._marks)) or "(?!)")

    def text(self, prompt: str, reply_prefix: str = "", *, image: bool) -> str:
        """One user turn, image first and thinking off, then the start of the model's turn."""
        words = self._defused(prompt)
        text = self._render([self._turn("user", words, image=image)], prompting=True)
        gap = " " if reply_prefix and self._needs_gap(text) else ""
        return text + gap + self._defused(reply_prefix)

    def stop_tokens(self, shipped: int | list[int] | None) -> set[int]:
        """The checkpoint's own, and the template's end of a reply, which some leave out."""
        marker = self._markers.match(self._around_a_reply[1].lstrip())
        ends = [
            *(shipped if isinstance(shipped, list) else [shipped]),
            self._tokenizer.eos_token_id,
        ]
        ends += [self._tokenizer.convert_tokens_to_ids(marker[0])] if marker else []
        return {token for token in ends if token is not None}

    def adds_special_tokens(self, text: str) -> bool:
        """False where the template already wrote the start token."""
        return not (self._tokenizer.bos_token and text.startswith(self._tokenizer.bos_token))

    def option_tokens(self, options: Sequence[Sequence[str]]) -> list[list[int]]:
        """For each option, every single token that spells one of its words."""
        tokens = [sorted({t for word in words for t in self._spellings(word)}) for words in options]
        if not all(tokens) or len(set().union(*tokens)) < sum(map(len, tokens)):
            raise InputError(
                f"this model has no separate single token for each of {[w[0] for w in options]}, "
                "so their probabilities cannot be read. Use the 'sampling' strategy instead."
            )
        return tokens

    @cached_property
    def _around_a_reply(self) -> tuple[str, str]:
        """What the template writes before a finished reply, and after it."""
        turns = [self._turn("user", "?"), self._turn("assistant", _REPLY)]
        return self._render(turns, prompting=False).partition(_REPLY)[::2]

    def _needs_gap(self, text: str) -> bool:
        """A reply follows a marker, such as Gemma's, directly unless the template spaces it."""
        if text.endswith(self._marks):
            return self._around_a_reply[0].endswith(" ")
        return not text[-1].isspace()

    def _turn(self, role: str, words: str, *, image: bool = False) -> dict[str, Any]:
        """A processor's template takes a list of parts, and a tokenizer's takes the text."""
        parts = [*[{"type": "image"}] * image, {"type": "text", "text": words}]
        return {"role": role, "content": parts if self._sees else words}

    def _render(self, turns: list[dict[str, Any]], *, prompting: bool) -> str:
        thinks = "enable_thinking" in str(self._formatter.chat_template)
        options = {"enable_thinking": False} if thinks else {}
        return str(
            self._formatter.apply_chat_template(
                turns, add_generation_prompt=prompting, tokenize=False, **options
            )
        )

    def _spellings(self, word: str) -> list[int]:
        encoded = [self._tokenizer.encode(s, add_special_tokens=False) for s in (word, f" {word}")]
        # SentencePiece adds a space when it encodes, which hides the bare word's own token.
        found = [
            self._tokenizer.convert_tokens_to_ids(word),
            *(e[0] for e in encoded if len(e) == 1),
        ]
        return [t for t in found if t is not None and self._tokenizer.decode([t]).strip() == word]

    def _defused(self, text: str) -> str:
        """Keep a user's `<image>` plain text, by breaking it with a space."""
        return self._markers.sub(lambda marker: f"{marker[0][0]} {marker[0][1:]}", text)
