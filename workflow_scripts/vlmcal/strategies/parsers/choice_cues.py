"""The words by which a reply gives, praises, doubts or denies an option of a choice."""

import re

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
# What is rewritten or removed before a reply is read.
_LETTER_NEXT = r"(?=[\ *:(\[]{0,4}(?-i:[A-Z])(?![a-z]))"
TRANSLATED = [
    (re.compile(pattern, _FLAGS), english)
    for pattern, english in [
        (
            r"所以|因此|综上(?:所述)?|故(?=选|答)",
            " so ",
        ),
        (r"\[答案\]:?|答案?\*{0,2}\ ?:", " Answer: "),
        (
            r"(?:答案|正解|正确的?选项)(?:应该?)?[是为為は]",
            " answer is ",
        ),
        (rf"(?<![不能])选择?{_LETTER_NEXT}", " answer is "),
        (r"(?:antwort|r\u00e9ponse|respuesta|resposta|risposta)\*{0,2}\ ?:", "Answer:"),
    ]
]
CHOICE_KEY = re.compile(
    r"""(?<=["'])(?:(?:answer|selected|correct|final|best|chosen)[_\ ]?)?(?:choice|option|letter)
    (?=["']\ ?:)""",
    _FLAGS,
)
LETTER_Q = re.compile(r"^\ ?Q(?=\ ?$|:[^?\n]*$)", _FLAGS)  # which would pass for a new question
CONFIDENCE = re.compile(
    r"""\(?\b(?:confidence|probability)(?:\ (?:level|score)|\ ?\([^()\n]{0,20}\))?\ ?:\s{0,3}
        (?:(?!answer)[^\n]){0,200}
    | (?:\bI(?:'m|\ am)\ |\bwith\ |\()?
        (?<![\d.])[\d.]{1,6}\ ?%\ (?:confiden(?:t|ce)|sure|certain)\b\)?""",
    _FLAGS,
)

# What leads up to an answer. The last two forms of a cue count only with an option right after.
_BEST = r"""(?:correct|right|best|better|final|closest|selected|chosen
    |most\ (?:likely|appropriate|accurate|suitable|plausible|fitting|reasonable|logical))"""
_ADVERB = r"""(?:therefore|thus|then|clearly|definitely|probably|(?:most\ )?likely|actually|indeed
    |obviously|simply|maybe|perhaps|approximately|about|also)"""
_IS = rf"(?:is|(?:would|should|must|will|has\ to|seems\ to|appears\ to)\ (?:{_ADVERB}\ )?be)"
STATEMENT = re.compile(
    rf"""(?P<label>(?:\b(?:{_BEST}|my|answer)\ (?:option|choice|letter|selection)|^ans)\ ?:
        | ^(?:final\ )?answer\ -\ )
    | (?P<phrase>
        \b(?:{_BEST}|my|answer)\ (?:option|choice|letter|one|match|guess|pick|response)
            (?:\ (?!is\b)[\w']{{1,20}}){{0,12}}?\ {_IS}\b
        | \banswer(?:\ (?:to|for|here|from|among|that)\b[^\n.]{{0,150}}?\ {_IS}|\ (?!is\b){_IS})\b
        | \b(?:I|we)(?:'d|'ll|'m|\ would|\ will|\ should|\ am)?
            \ (?:choose|pick|select|(?:going\ to\ )?go\ with|going\ with)\b
        | ^(?:option|choice|letter|conclusion|prediction)\ ?:)
    | \b(?:so|therefore|thus|hence|actually|wait|i\ mean)[,:]?\ (?:no,\ )?
    | \bmissing(?:\ (?!is\b)\w{{1,20}}){{1,8}}?\ {_IS}\b""",
    _FLAGS,
)
UP_TO_VALUE = re.compile(
    rf"""(?:[\s:,=_#>"'(\[{{<\u2022-]|\b(?:{_ADVERB}|the|an?|that|it\ {_IS}|it's|both)\b)*+""",
    _FLAGS,
)

# What is said of an option, just after it or just before.
_CLOSERS = r"""[)\]}>"'_]{0,3}"""
ENDS_CLAUSE = re.compile(
    rf"""{_CLOSERS}(?:\ *$|\ ?[.,;:!(]|\ -|\ (?:because|since|as|based)\b|的)""", _FLAGS
)
IS_ASKED = re.compile(rf"{_CLOSERS}\?")
IS_NOT = re.compile(
    rf"""{_CLOSERS}(?:\ (?:is|are|was|would|does|do|can|could|seems?|looks)
        (?:n't|'t|\ ?not|\ (?:{_ADVERB}\ )?(?:not|incorrect|wrong|false|unlikely|absent|too|tempting
            |(?:be\ )?(?:ruled\ out|eliminated|excluded)|be\ (?:wrong|incorrect)))\b
        | \ ?(?:选项|项)?(?:不|错))""",
    _FLAGS,
)
_REMARK = rf"{_CLOSERS}[\ .,:(-]{{0,4}}(?:(?:this|that|which|it)(?:\ (?:option|one))?\ is\ )?"
CALLED_WRONG = re.compile(
    rf"""{_REMARK}(?:(?:incorrect|wrong|not\ (?:correct|right|the\ answer))\b|[\u2717\u2718\u274c])
    | {_CLOSERS}(?:\ -|:)\ no(?:[.,]|$)""",
    _FLAGS,
)
CALLED_RIGHT = re.compile(
    rf"""{_CLOSERS},?\ (?:{_IS}|seems|looks)\ (?:{_ADVERB}\ )?
        (?:(?:the|my)\ (?:{_BEST}\ (?:answer|option|choice|one|match|fit)|answer)\b
        | (?:the\ )?{_BEST}(?=\ *$|[.,;!]|\ (?:because|since|as|here|and)\b))
    | {_REMARK}(?:(?:the\ )?correct(?:\ (?:answer|option|choice))?(?=\ *$|[.,;!)]|\ because)
        | [\u2713\u2714\u2705])
    | {_CLOSERS}(?:\ -|:)\ yes(?:[.,]|$) | {_CLOSERS}\ ?(?:选项|项)?是?正确""",
    _FLAGS,
)
POINTS_TO = re.compile(
    r"\b(?:correspond(?:s|ing)\ to|match(?:es|ing)|which\ is|closest\ to)\ \Z", _FLAGS
)
DENIED = re.compile(
    r"""(?:\b(?:not|no|never|neither|nor|cannot|unable|than|unlike|except|without|besides|between
        |instead\ of|rul(?:e|es|ed|ing)\ out|eliminat\w+|exclud\w+|unsure|unclear|either|sorry
        |negative\ for|(?:absence|free)\ of)\b
    | n't\b | [不非没])(?:(?!\bbut\b|\bso\b|而是|\ -\ )[^.,;:!?\n])*\Z""",
    _FLAGS,
)

# What shows how far a reply in prose has come.
NO_ANSWER = re.compile(
    r"""\b(?:can(?:not|'t)|unable\ to|not\ (?:able|possible)\ to|impossible\ to|do(?:\ not|n't))
        \ (?:be\ )?(?:answer|determined?|tell|say|know|help|assist|provide|identify
            |see\ (?:the|an|any)\ image)
    | \bnone\ of\ the\b | \bno\ image\b | \bnot\ (?:among|listed|one\ of|an\ option)\b""",
    _FLAGS,
)
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)\ +|\n\s*")
GIVES_REASON = re.compile(r"\b(?:because|since)\b", _FLAGS)
OPENS_SENTENCE = re.compile(r"(?:[.!:] |\n[ #>]{0,8})\Z")
INTRODUCES_OPTIONS = re.compile(r"\b(?:options|choices|each)\b[^\n]*\s*\Z|\?\s*\Z", _FLAGS)
PLANS = re.compile(r"\b(?:let(?:'s|\ me|\ us)|need\ to|first,|next,|step\ \d)", _FLAGS)
FINISHED = re.compile(r"""(?:(?<!\.\.)[.!][)"']?|\))\Z""")
SHORT_TAIL = re.compile(
    r"""(?:\ (?!(?:the|an?|and|or|but|is|are|of|in|on|to|with|which|that)\b)\w+){0,2}\W?""", _FLAGS
)
