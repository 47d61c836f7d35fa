"""The one spelling in which references and model answers are compared."""

import re
import unicodedata

_MARKUP = re.compile(r"[*`]+|__+")
_WRAPPERS = {"[": "]", "(": ")", '"': '"', "'": "'", "\u201c": "\u201d", "<": ">"}


def normalise(answer: str) -> str:
    return tidy(answer).removeprefix("the ")


def tidy(answer: str) -> str:
    """Lower case, without markup, wrapping quotes or a closing full stop.

    Inner punctuation stays, because decimal points, signs and ranges change the meaning.
    """
    text = " ".join(strip_markup(answer).casefold().split()).rstrip(".,;:! ")
    if len(text) > 1 and _WRAPPERS.get(text[0]) == text[-1] and text[-1] not in text[1:-1]:
        text = text[1:-1].strip().rstrip(".,;:! ")
    return text


def strip_markup(text: str) -> str:
    """Remove Markdown emphasis. A star after a letter or digit may be content, as in T2*."""
    text = unicodedata.normalize("NFC", text)
    return text if text.count("*") == 1 else _MARKUP.sub("", text)


def kind_of(reference: str) -> str:
    return "closed" if normalise(reference) in ("yes", "no") else "open"
