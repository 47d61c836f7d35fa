"""Find an option's text in a reply, by whole words and by the value of numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from vlmcal.data.answers import strip_markup

CHINESE = "\u3040-\u30ff\u3400-\u9fff"  # with kana: scripts that set no space between words
# The words that can follow the letter A or I, but neither the article nor the pronoun.
AFTER_A_LETTER = r"""(?:is|and|or|nor|but|because|since|as|seems|appears|looks|matches|fits|with
    |to|in|for|only|based|which|here|has|shows|corresponds)\b(?!-)"""

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_UNITS = f"{_SMALL} fifteen sixteen seventeen eighteen nineteen".split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: n for n, word in enumerate(_UNITS)} | {w: 10 * n for n, w in enumerate(_TENS, 2)}
_SAME = {"degree": "\u00b0", "degrees": "\u00b0", "percent": "%", "&": "and", "grey": "gray"}
_ALSO_SAID = {"true": ["yes"], "false": ["no"], "yes": ["true"], "no": ["false"]} | {
    f"{word} of the above": [
        f"{word} of {these}" for these in ("these", "them", "the options", "the choices")
    ]
    for word in ("all", "none")
}
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    {"\u3002": ". ", "\u3001": ", ", "\u3010": "[", "\u3011": "]", "\u2212": "-", "\u2019": "'"}
    | dict.fromkeys("\u00a0\u202f\u3000\t", " ")
    | dict.fromkeys("\u201c\u201d\u300c\u300d", '"')
    | {"\u2018": "'", "\u2013": "-", "\u2014": " - ", "\r": "", "\u200b": "", "\ufeff": ""}
)
_LATEX = [
    (re.compile(r"\\(?:text(?:bf|rm|it)?|math(?:rm|bf)) ?\{([^{}]*)\}"), r"\1"),
    (re.compile(r"\\[dt]?frac\{(\w+)\}\{(\w+)\}"), r"\1/\2"),
    (re.compile(r"\^\{?\\circ\}?"), "\u00b0"),
    (re.compile(r"\\sqrt"), "\u221a"),
    (re.compile(r"\\pi\b"), "\u03c0"),
    (re.compile(r"\\[()\[\],; ]|\\(?=%)|\$"), " "),
]
_TOKEN = re.compile(
    rf"""(?P<digits>(?:(?<![a-z\d)%\u00b0])-)?
        (?:(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.)])\.\d+))
    | (?:{"|".join(_TENS)})[-\ ](?:{"|".join(_UNITS[1:10])})\b
    | [^\W\d_{CHINESE}][^\W_{CHINESE}]*(?:'[a-z]+)?
    | [^\s.,:;!?"'()\[\]{{}}_-]""",
    re.IGNORECASE | re.VERBOSE,
)
_STOP = re.compile(r"[.:;!?)\]\n]")
_UNIT = re.compile(r"[%\u00b0]|(?!(?:m|b|tr)illion|thousand|hundred)[a-z]{2,}|[msg]")
_OPTIONAL_START = re.compile(rf"(?:both|the|an|a(?!\ {AFTER_A_LETTER}))\ (?=\w)", re.I | re.X)


class Token(NamedTuple):
    key: str  # the same for every way of writing a word or a number
    start: int
    end: int
    follows_stop: bool
    is_number: bool


class Spelling(NamedTuple):
    letter: str
    tokens: list[Token]
    is_own: bool  # the option as it was given, which wins over another's variant


def half_width(text: str) -> str:
    """The text with ASCII in place of full-width letters and typographic marks."""
    return text.translate(_HALF_WIDTH)


def without_latex(text: str) -> str:
    for pattern, replacement in _LATEX:
        text = pattern.sub(replacement, text)
    return text


def tokenise(text: str) -> list[Token]:
    tokens, end = [], 0
    for found in _TOKEN.finditer(text):
        word = found[0].casefold()
        number = _digits(word) if found["digits"] else _number_in_words(word)
        follows_stop = bool(_STOP.search(text, end, found.start()))
        key, end = number or _SAME.get(word, word), found.end()
        tokens.append(Token(key, found.start(), end, follows_stop, bool(number)))
    return tokens


def _digits(written: str) -> str:
    whole, _, fraction = written.lstrip("-").replace(",", "").partition(".")
    return "-" * written.startswith("-") + f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0")


def _number_in_words(word: str) -> str | None:
    parts = word.replace("-", " ").split()
    return f"{sum(map(_VALUES.__getitem__, parts))}." if parts and parts[0] in _VALUES else None


class OptionTexts:
    """An item's options, in the spellings by which a reply may name them."""

    def __init__(self, options: Sequence[str]) -> None:
        self.texts = {
            letter: without_latex(strip_markup(half_width(option))).strip()
            for letter, option in zip(ascii_uppercase, options, strict=False)
        }
        self.tokens = {letter: tokenise(text) for letter, text in self.texts.items()}
        self._by_first: dict[str, list[Spelling]] = defaultdict(list)
        for letter, text in self.texts.items():
            for spelling in (text, *_variants(text)):
                if tokens := tokenise(spelling):
                    self._by_first[tokens[0].key].append(Spelling(letter, tokens, spelling is text))

    def longest_at(self, text: str, tokens: list[Token], index: int) -> tuple[set[str], int]:
        """The letters of the longest text that begins at this token, and its number of tokens."""
        fitting = [
            ((len(own.tokens), own.is_own), own.letter)
            for own in self._by_first.get(tokens[index].key, ())
            if _matches(own.tokens, tokens[index : index + len(own.tokens)])
        ]
        if not fitting:
            return set(), 0
        best = max(fitting)[0]
        letters = {letter for rank, letter in fitting if rank == best}
        if len(letters) > 1:  # as with "Aa" and "aa", or "(0, 1)" and "[0, 1]"
            start = tokens[index].start
            letters = {own for own in letters if self._is_verbatim(own, text, start)} or letters
        return letters, best[0]

    def quantity(self, letter: str) -> str | None:
        """The key of the option's number, if its text is only a number and perhaps a unit."""
        tokens = self.tokens.get(letter, [])
        is_quantity = 0 < len(tokens) < 3 and tokens[0].is_number
        return (
            tokens[0].key
            if is_quantity and all(_UNIT.fullmatch(t.key) for t in tokens[1:])
            else None
        )

    def _is_verbatim(self, letter: str, text: str, start: int) -> bool:
        return text.startswith(self.texts[letter].rstrip("."), start - self.tokens[letter][0].start)


def _variants(text: str) -> Iterator[str]:
    if optional := _OPTIONAL_START.match(text):
        yield text[optional.end() :]
    if (word := text.partition(",")[0]).casefold() in ("yes", "no"):
        yield word.casefold()
    yield from _ALSO_SAID.get(text.casefold().rstrip("."), ())


def _matches(own: list[Token], written: list[Token]) -> bool:
    """A text does not run across a stop that it lacks, so "A. dog" is not the text "a dog"."""
    return len(own) == len(written) and all(
        ours.key == theirs.key and (index == 0 or ours.follows_stop or not theirs.follows_stop)
        for index, (ours, theirs) in enumerate(zip(own, written, strict=True))
    )
