"""Read a number between 0 and 1 as people write it: 95%, 0.95, 95 or 9/10."""

import re
from decimal import Decimal

NUMBER = r"(?>\d{1,6}(?:[.,]\d{1,20})?|\.\d{1,20})"
_QUANTITY = re.compile(
    rf"""(?P<sign>[-\u2212])?(?<![\w.])(?P<value>{NUMBER})(?!\d|e[-+\d])[\])>]?\ ?
    (?P<percent>\\?%|percent|per\ cent)?
    (?P<range>\ ?(?:[-\u2013]|to|and|or)\ ?\d)?
    (?:\ ?\(?(?:/|out\ of)\ ?(?P<total>{NUMBER}))?""",
    re.IGNORECASE | re.VERBOSE,
)


def read_quantity(line: str, *, in_percent: bool = False) -> float | None:
    """The line's first number. Without a unit it is a fraction up to 1 and a percentage above 10.

    Between those it could be a mark out of ten, or the answer repeated, so like a range it says
    nothing, unless the caller knows that the reply counts `in_percent`.
    """
    found = _QUANTITY.search(line)
    if found is None or found["sign"] or found["range"]:
        return None
    value = _decimal(found["value"])
    if found["percent"]:
        total = Decimal(100)
    elif found["total"]:
        total = _decimal(found["total"])
    elif re.search(r"\w", line[: found.start()]):  # as in "High, seen in 2 views"
        total = Decimal("." in found["value"])
    elif in_percent or value > 10:
        total = Decimal(100)
    else:
        total = Decimal(1)
    return float(value / total) if total > 0 and value <= total else None


def is_bare_percentage(line: str) -> bool:
    found = _QUANTITY.match(line.strip())
    return bool(
        found and not (found["percent"] or found["total"]) and _decimal(found["value"]) > 10
    )


def _decimal(written: str) -> Decimal:
    return Decimal(written.replace(",", "."))
