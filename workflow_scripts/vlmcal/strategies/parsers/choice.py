"""Read which option of a multiple-choice question a reply commits to."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from vlmcal.data.answers import normalise
from vlmcal.strategies.parsers.answers import parse_open

_LETTER = re.compile(r"(?:option )?\(?([a-z])(?:$|[.):] ?(.*))")


def parse_choice(text: str, options: Sequence[str | float]) -> str | None:
    """The upper-case letter of the one option that the reply commits to."""
    texts = dict(zip(ascii_uppercase, (normalise(str(o)) for o in options), strict=False))
    answer = normalise(parse_open(text) or "")
    named = {letter for letter, own in texts.items() if own == answer}
    if found := _LETTER.fullmatch(answer):
        named = {letter for letter, own in texts.items() if own == found[2]} if found[2] else set()
        named.add(found[1].upper())
    return named.pop() if len(named) == 1 and named <= texts.keys() else None
