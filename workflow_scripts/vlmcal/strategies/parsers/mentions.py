"""Find each place at which a reply names an option, whether or not it commits to that option.

Every pattern looks at a bounded stretch around one word, so the whole takes linear time.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from vlmcal.strategies.parsers.option_texts import (
    AFTER_A_LETTER,
    CHINESE,
    OptionTexts,
    Token,
    tokenise,
)

UNCLEAR = "?"  # in place of a letter: two options at once, or one that the item does not have
NEAR = 60  # characters that are read on either side of a word

_FLAGS = re.IGNORECASE | re.VERBOSE
_NOUN = r"(?:(?:answer\ )?(?:option|choice)|letter|answer(?!\ ?:)|选项)"
_OPENS_LETTER = re.compile(
    rf"""(?P<noun>(?<![a-z])(?:the\ )?{_NOUN}\ {{0,2}})?
    (?:(?<![a-z\d])(?P<bracket>[(\[{{<"']\ ?))?\Z""",
    _FLAGS,
)
_CLOSES_LETTER = re.compile(r"""\.?\ ?[)\]}>]|["']""")
_LINE_START = re.compile(r"(?:\A|\n)[ #>*_\u2022-]{0,12}(?:\d{1,2}[.)] {1,3})?\Z")
_INSIDE_A_WORD = re.compile(r"(?:[\d\u2220\u25b3\u00b0^\\]|[a-z][-_]|\b[a-z]\.)\Z", _FLAGS)
_WORD_GOES_ON = re.compile(r"-\w|\.[a-z]\.|\ ?[=+^\u00d7]|_\w|\(\w\)", _FLAGS)
_WORD_FOLLOWS = re.compile(
    rf"""\ +(?!{AFTER_A_LETTER}|(?-i:[B-Z])\b(?!-|\ [a-z]{{2}}))["']?[^\W{CHINESE}]""", _FLAGS
)
_LEADS_TO_LETTER = re.compile(
    rf"""(?:[.,:;!?=\n{CHINESE}-]|\A|\b(?:is|be|it's|but|not|so|thus|therefore|hence|probably|likely
        |definitely|clearly|maybe|perhaps|actually|think|believe|say|guess|choose|pick|select
        |go\ with|going\ with))[\ _]{{0,4}}\Z""",
    _FLAGS,
)
_BEFORE_OWN_TEXT = re.compile(
    r"""(?:\.\ (?:it's|it\ is|this\ is))?[\ .,:="'(\[{_-]{0,8}(?:(?:the|an?)\ )?""", _FLAGS
)
_VERB = re.compile(
    r"""[)\]"']{0,2}\ (?:is|are|was|were|would|does|do|has|can|could|cannot|seems?)(?:n't)?\b""",
    _FLAGS,
)
_JOINS = re.compile(
    r"""(?:[\s.,;/&+"'()\[\]<>和或与-]
        |\b(?:or|and|nor|the|an?|also|(?:but\ )?(?:maybe|perhaps|possibly)
            |(?:but\ )?(?:it\ )?(?:could|may|might)\ (?:also\ )?be)\b)*+""",
    _FLAGS,
)
_CONJUNCTION = re.compile(r"\b(?:or|and|nor)\b", _FLAGS)
_OR_ANOTHER = re.compile(r"""[)\]"']{0,2},?\ \(?or\ (?!so\b)|\ (?:and|to)\ \d""", _FLAGS)
_PART_BEFORE = re.compile(r"(?:\w-|\b(?:non|step|figure)\ )\Z", _FLAGS)
_PART_AFTER = re.compile(r"-\w", _FLAGS)
_TERM_BEFORE = re.compile(
    r"(?:[\d)]\ ?[-+*/x\u00d7\u00f7^]\ ?|\d[:.]|[\u221a^/]\ ?[({]?"
    r"|(?:\d\ or|\d\ to|option|choice)\ )\Z",
    _FLAGS,
)
_TERM_AFTER = re.compile(
    r"""\ ?[-+*/x\u00d7\u00f7^=]\ ?[\d(] | [:.]\d | \ ?[\u221a\u03c0^%]
    | (?!(?:[ckm]?m|k?g|ml|s)\b)[a-z] | \ (?:hundred|thousand|million|billion|percent)\b""",
    _FLAGS,
)
# Where an option's word is used as something else: "no car", "none of these", "the one on top".
_OTHER_USE = re.compile(
    rf"""no\ (?!(?:because|since|as|it|there|the|this|is)\b)[a-z] | (?:none|one|all|both)\ of\b
    | right\ (?:answer|option|choice)\b | 是(?!的)[\w{CHINESE}]""",
    _FLAGS,
)
_ONE_AS_PRONOUN = re.compile(r"\b(?:the|this|that|which|each|no|any)\ (?:(?!is\ )\w+\ )?\Z", _FLAGS)
_ENDS_LINE = re.compile(r"""[\ .!)\]}>"'_]{0,8}(?:\n|\Z)""")
_LISTED_NUMBER = re.compile(r"[.)]\ +[^\W\d]")
_LEAVES_LIST = re.compile(r"\n\W{0,8}(?:explanation|reason|why|the\ other|other)", _FLAGS)


@dataclass
class Mention:
    letter: str  # or UNCLEAR
    start: int
    end: int
    by_letter: bool  # and not by its text alone
    is_plain: bool = True  # False for a letter that may be a label in the image: "point B"
    heads_line: bool = False
    is_joined: bool = False  # to another option, as in "A or B"
    follows_joined: bool = False
    is_listed: bool = False  # in an echo of the options, or a walk through them


def find_mentions(text: str, options: OptionTexts) -> list[Mention]:
    mentions: list[Mention] = []
    for new in _scan(text, tokenise(text), options):
        last = mentions[-1] if mentions else None
        if last and _are_joined(text, last, new):
            if last.letter == new.letter and "\n" not in text[last.end : new.start]:
                last.end, last.by_letter = new.end, last.by_letter or new.by_letter
                continue
            last.is_joined = new.follows_joined = last.letter != new.letter
        mentions.append(new)
    for mention in mentions:
        mention.is_joined |= bool(_OR_ANOTHER.match(text, mention.end))
    heads = [mention for mention in mentions if mention.heads_line]
    for first, second in pairwise(heads):
        if UNCLEAR != first.letter < second.letter:
            second.is_listed = True
            first.is_listed |= not _LEAVES_LIST.search(text, first.end, second.start)
    return mentions


def before(text: str, position: int) -> str:
    """The words just before a position. A mark stands for those that lie further back."""
    return text[:position] if position <= NEAR else f"~{text[position - NEAR : position]}"


def ends_line(text: str, position: int) -> bool:
    return bool(_ENDS_LINE.match(text, position))


def _scan(text: str, tokens: list[Token], options: OptionTexts) -> Iterator[Mention]:
    """An option's text of several words wins over a letter in it, as in "A and B" or "E. coli"."""
    index = 0
    while index < len(tokens):
        token, (letters, length) = tokens[index], options.longest_at(text, tokens, index)
        if length < 2 and re.fullmatch("[a-z]", token.key):
            mention, length = _letter(text, tokens, index, options, letters)
        elif length:
            mention = _text(text, token, tokens[index + length - 1], letters)
        else:
            mention = _without_unit(text, token, options) if token.is_number else None
        if mention:
            yield mention
        index += length or 1


def _letter(
    text: str, tokens: list[Token], index: int, options: OptionTexts, as_text: set[str]
) -> tuple[Mention | None, int]:
    """A single letter with any text that it labels, and the number of tokens that they take."""
    token, letter = tokens[index], tokens[index].key.upper()
    lead = before(text, token.start)
    opening = _OPENS_LETTER.search(lead)
    assert opening  # every part of the pattern is optional
    closing = _CLOSES_LETTER.match(text, token.end)
    is_marked = bool(opening["noun"] or (closing and (opening["bracket"] or ")" in closing[0])))
    if _INSIDE_A_WORD.search(lead) or (lead.endswith("(") and not opening["bracket"]):
        return None, 1
    start, lead = token.start - len(opening[0]), lead[: opening.start()]
    end = closing.end() if closing else token.end
    labelled, length = _labelled_text(text, tokens, index, end, options)
    if letter in labelled:
        end = tokens[index + length].end
    elif _is_a_word(text, token, lead, is_marked=is_marked):
        return None, 1
    heads_line = bool(_LINE_START.search(lead))
    is_plain = is_marked or letter in labelled or heads_line or bool(_LEADS_TO_LETTER.search(lead))
    if as_text and letter not in labelled and (letter not in options.texts or not is_plain):
        return _text(text, token, token, as_text), 1
    if letter not in options.texts and not text[token.start].isupper():
        return None, 1
    heads_line = heads_line and not _VERB.match(text, end)
    mention = Mention(letter, start, end, True, is_plain, heads_line)
    if letter in labelled:
        return mention, 1 + length
    if labelled and not _VERB.match(text, tokens[index + length].end):
        mention.letter, mention.end = UNCLEAR, tokens[index + length].end
        return mention, 1 + length
    if letter not in options.texts or _has_other_number(text, tokens, index, options):
        mention.letter = UNCLEAR
    return mention, 1


def _is_a_word(text: str, token: Token, lead: str, *, is_marked: bool) -> bool:
    """Whether a letter is the article, the pronoun, a variable, or part of a word like T-shirt."""
    written = text[token.start]
    if _WORD_GOES_ON.match(text, token.end):
        return True
    if written == "a" and token.end == len(text) and re.search(r"\w \Z", lead) and not is_marked:
        return True  # the reply was cut off after an article
    may_be_word = written.islower() or (written in "AI" and not is_marked)
    return may_be_word and bool(_WORD_FOLLOWS.match(text, token.end))


def _labelled_text(
    text: str, tokens: list[Token], index: int, end: int, options: OptionTexts
) -> tuple[set[str], int]:
    """The options whose text stands right after a letter, and the tokens up to that text's end."""
    for skipped in range(1, 5):
        if index + skipped < len(tokens):
            first = tokens[index + skipped]
            letters, length = options.longest_at(text, tokens, index + skipped)
            last = tokens[index + skipped + max(length, 1) - 1]
            is_other = first is last and (
                _OTHER_USE.match(text, last.start)
                or (last.key in ("a", "i") and _WORD_FOLLOWS.match(text, last.end))
            )
            is_term = last.is_number and _TERM_AFTER.match(text, last.end)
            is_next = _BEFORE_OWN_TEXT.fullmatch(text, end, first.start)
            if letters and is_next and not (is_other or is_term):
                return letters, skipped + length - 1
    return set(), 0


def _has_other_number(text: str, tokens: list[Token], index: int, options: OptionTexts) -> bool:
    """Whether a letter labels a number, as in "B. 7", that is not its option's."""
    own = options.quantity(tokens[index].key.upper())
    if own is None or index + 1 == len(tokens):
        return False
    number = tokens[index + 1]
    is_labelled = re.fullmatch(r"[.):] *", text[tokens[index].end : number.start])
    return bool(is_labelled and number.is_number and number.key != own) and ends_line(
        text, number.end
    )


def _text(text: str, first: Token, last: Token, letters: set[str]) -> Mention | None:
    lead = before(text, first.start)
    is_part = _PART_BEFORE.search(lead) or _PART_AFTER.match(text, last.end)
    is_term = (first.is_number and _TERM_BEFORE.search(lead)) or (
        last.is_number and _TERM_AFTER.match(text, last.end)
    )
    has_other_use = first is last and (
        _OTHER_USE.match(text, first.start)
        or (text[first.start : first.end] == "one" and _ONE_AS_PRONOUN.search(lead))
        or (first.is_number and _LINE_START.search(lead) and _is_list_number(text, first))
    )
    if is_part or is_term or has_other_use:
        return None
    return Mention(min(letters) if len(letters) == 1 else UNCLEAR, first.start, last.end, False)


def _is_list_number(text: str, token: Token) -> bool:
    """An opening "4. There are four" is an answer, but a list begins with 1 or further down."""
    return bool(_LISTED_NUMBER.match(text, token.end)) and (token.start > 0 or token.key == "1.")


def _without_unit(text: str, token: Token, options: OptionTexts) -> Mention | None:
    """A number that ends its line names the option that has this number and a unit."""
    letters = {letter for letter in options.texts if options.quantity(letter) == token.key}
    return _text(text, token, token, letters) if letters and ends_line(text, token.end) else None


def _are_joined(text: str, first: Mention, second: Mention) -> bool:
    """Whether two mentions stand side by side, and the second begins no remark of its own."""
    between = text[first.end : second.start]
    if not _JOINS.fullmatch(between):
        return False
    if "\n" in between or (". " in between and not second.by_letter):
        return ends_line(text, second.end)
    return not _VERB.match(text, second.end) or bool(
        _CONJUNCTION.search(between) and "," not in between
    )
