"""What a cell means, in the ways that people and spreadsheets write it."""

import ast
import json
import math
import os
import re
import unicodedata
import warnings
from contextlib import suppress
from pathlib import Path

import polars as pl

from vlmcal.data.answers import normalise
from vlmcal.data.tables import Listed
from vlmcal.errors import InputError

_ENGLISH_PAIRS = [("yes", "no"), ("y", "n"), ("true", "false"), ("1", "0")]
# TRUE and FALSE as spreadsheets in other languages save them, and those languages' yes and no.
_FOREIGN = """
    wahr/falsch vrai/faux verdadero/falso vero/falso verdadeiro/falso waar/onwaar sant/falskt
    sand/falsk sann/usann tosi/epätosi prawda/fałsz pravda/nepravda igaz/hamis adevărat/fals
    doğru/yanlış DOĞRU/YANLIŞ истина/ложь істина/хибність αληθές/ψευδές ΑΛΗΘΕΣ/ΨΕΥΔΕΣ
    ja/nein ja/nee ja/nej ja/nei oui/non sí/no sì/no si/no sim/não sim/nao kyllä/ei tak/nie ano/ne
    igen/nem da/nu da/ne evet/hayır EVET/HAYIR да/нет так/ні ναι/όχι ΝΑΙ/ΟΧΙ
    是/否 はい/いいえ 예/아니요 예/아니오
"""  # noqa: RUF001
FOREIGN_PAIRS = [tuple(map(normalise, pair.split("/"))) for pair in _FOREIGN.split()]
_YES_OR_NO = {
    word: meaning
    for pair in (*_ENGLISH_PAIRS, *FOREIGN_PAIRS)
    for word, meaning in zip(pair, ("yes", "no"), strict=True)
}
CANNOT_TELL = "can't tell"
_CANNOT_TELL = re.compile(r"\W*can(not|[\s_-]+not|\S?t|\st)[\s_-]*tell\W*", re.IGNORECASE)
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(%?)", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_PART = re.compile(rf"""(?:np\.\w+\()?({_QUOTED}|[^\s,'"\[\]()|]++)\)?""")
_PRINTED_LIST = re.compile(rf"\[\s*+(?:{_PART.pattern}(?:\s*+,\s*+|\s++|(?=\])))*+\]")


def listed(cell: str) -> tuple[str, ...] | None:
    """The parts of a list, also of one that JSON, Python or NumPy has printed into a text."""
    if isinstance(cell, Listed):
        return cell.parts
    if not _PRINTED_LIST.fullmatch(cell):
        return None
    if "," in cell and not {"'", '"', "("} & set(cell):
        return tuple(part.strip() for part in cell[1:-1].split(","))
    return tuple(_unquoted(part).strip() for part in _PART.findall(cell))


def _unquoted(part: str) -> str:
    if part[0] not in "'\"":
        return part
    with suppress(ValueError):
        return str(json.loads(part))
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return str(ast.literal_eval(part))
    return part[1:-1]


def yes_or_no(cell: str) -> str | None:
    return _YES_OR_NO.get(re.sub(r"^([01])[.,]0+$", r"\1", normalise(cell)))


def is_cannot_tell(cell: str) -> bool:
    return bool(_CANNOT_TELL.fullmatch(cell))


def is_foreign(word: str) -> bool:
    """Whether a normalised word is a yes or a no only in another language."""
    return word in _YES_OR_NO and not any(word in pair for pair in _ENGLISH_PAIRS)


def label(cell: str, where: str) -> bool:
    if (answer := yes_or_no(cell)) is None:
        raise InputError(f"{where} is {cell[:40]!r}. Write yes or no, true or false, or 1 or 0.")
    return answer == "yes"


def as_number(cell: str) -> float | None:
    """A comma is a decimal comma: no number that vlmcal reads is in the thousands."""
    found = _NUMBER.fullmatch(cell.replace("\u2212", "-").strip())
    if found is None:
        return None
    digits = found[1].replace(",", ".")
    value = float(digits) if not found[2] else round(float(digits) / 100, 15)
    return value if math.isfinite(value) else None


def number(cell: str, where: str) -> float:
    if (value := as_number(cell)) is None:
        raise InputError(f"{where} is {cell[:40]!r}. Write a number, such as 0.95 or 95%.")
    return value


def probability(cell: str, where: str) -> float:
    if not 0 <= (value := number(cell, where)) <= 1:
        raise InputError(f"{where} is {cell}, not between 0 and 1. A percentage needs its % sign.")
    return value


def file_name(cell: str, folder: Path) -> str:
    """With Windows' slashes turned, and accents composed as the file on disk has them."""
    if cell.isascii() and "\\" not in cell:
        return cell
    turned = cell.replace("\\", "/")
    names = [
        cell,
        turned,
        unicodedata.normalize("NFC", turned),
        unicodedata.normalize("NFD", turned),
    ]
    return next((name for name in names if os.path.lexists(folder / name)), turned)


def inert(frame: pl.DataFrame) -> pl.DataFrame:
    """For a CSV file: a spreadsheet would run a cell that starts like a formula."""
    return frame.with_columns(pl.col(pl.String).str.replace(r"^[=+@\t\r-]", "'$0"))


def inert_path(path: str) -> str:
    """The same file, under a name that no spreadsheet takes for a formula or a reader trims."""
    return f"./{path}" if path.startswith(tuple("=+-@ \t\r")) else path
