"""Read a number between 0 and 1 as people write it: 95%, 0.95, 95 or 9/10."""

import re
from decimal import Decimal

NUMBER = r"(?>\d{1,6}(?:[.,]\d{1,20})?|\.\d{1,20})"
_FLAGS = re.IGNORECASE | re.VERBOSE
_UP_TO = r"""\ {0,3}
    (?:[-~\u2010-\u2015\u2212\u223c\u301c\uff5e]{1,2}|\.{2,3}|\\sim|to|through|and|or)\ {0,3}"""
_QUANTITY = re.compile(
    rf"""(?P<sign>[-\u2212])?(?<![\w.])(?P<value>{NUMBER})(?!\d|e[-+\d])[\])>]?\ ?
    (?P<percent>\\?[%\uff05]|percent|per\ cent)?
    (?P<range>{_UP_TO}\.?\d|\+(?!/)|\ ?or\ (?:more|less|higher|lower|above|below)\b)?
    (?:\ ?\(?(?:/|(?:out\ )?of)\ ?(?P<total>{NUMBER}))?""",
    _FLAGS,
)
_BOUND = re.compile(
    r"""(?:[>\u2264\u2265]=?|<=?(?![\d.]+%?>)
    | \b(?:at\ (?:least|most)|(?:more|less|greater|higher|lower)\ than
        |over|under|above|below|up\ to)
    )\ ?(?=[\d.])""",
    _FLAGS,
)
_SPAN = rf"(?P<low>{NUMBER})\ ?%?(?:{_UP_TO}|\ (?=\d))(?P<high>{NUMBER})"
_SCALE_OF_LABEL = re.compile(
    rf"""{_SPAN} | (?:out\ of\ |/)(?P<top>{NUMBER}) | (?P<percent>%|percent\b)
    | \d[\ -]point | likert | scale(?!\D{{0,10}}\d) | \d\ ?(?:=|is\b|being\b)""",
    _FLAGS,
)
_SCALE_OF_VALUE = re.compile(
    rf"""(?:scale\W{{1,3}}(?:of\ |from\ )?|[(\[]|\bon\ an?\ ){_SPAN}(?=%?(?:[)\].,]|\ scale|$))
    | \d[\ -]point | likert | \d\ ?= | \blowest\b""",
    _FLAGS,
)


def read_quantity(line: str, *, in_percent: bool = False, label: str = "") -> float | None:
    """The line's first number. Without a unit it is a fraction up to 1 and a percentage above 10.

    Between those it could be a mark out of ten, or the answer repeated, so like a range or a bound
    it says nothing, unless the caller knows that the reply counts `in_percent`. A scale that the
    line or its `label` states comes before these rules.
    """
    found = _QUANTITY.search(line)
    if found is None or found["sign"] or found["range"]:
        return None
    if (bound := _BOUND.search(line)) and bound.end() == found.start():
        return None
    value = _decimal(found["value"])
    if found["percent"]:
        total = Decimal(100)
    elif found["total"]:
        total = _decimal(found["total"])
    elif scale := _SCALE_OF_LABEL.search(label) or _SCALE_OF_VALUE.search(line, found.end()):
        total = _top_of(scale.groupdict(), value)
    elif re.search(r"\w", line[: found.start()]):  # as in "High, seen in 2 views"
        total = Decimal("." in found["value"])
    elif in_percent or value > 10:
        total = Decimal(100)
    else:
        total = Decimal(1)
    return float(value / total) if total > 0 and value <= total else None


def _top_of(scale: dict[str, str | None], value: Decimal) -> Decimal:
    """Zero where a mark is no probability: the lowest of 1 to 5 means neither 0 nor a fifth."""
    top = (
        Decimal(100) if scale.get("percent") else _decimal(scale["high"] or scale.get("top") or "0")
    )
    low = _decimal(scale["low"] or "0")
    is_fraction = top > 1 and 0 < value < 1  # which may have ignored the scale
    return top if (low == 0 or (low == 1 and top == 100)) and not is_fraction else Decimal(0)


def is_bare_percentage(line: str) -> bool:
    found = _QUANTITY.match(line.strip())
    return bool(
        found and not (found["percent"] or found["total"]) and _decimal(found["value"]) > 10
    )


def _decimal(written: str) -> Decimal:
    return Decimal(written.replace(",", "."))
