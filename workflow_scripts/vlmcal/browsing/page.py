"""Write the error browser as one page, which unpacks only the answers that it shows."""

import base64
import gzip
import json
from collections.abc import Mapping
from typing import Any

import jinja2
import polars as pl

from vlmcal.browsing.answers import Answers
from vlmcal.locations import PACKAGE
from vlmcal.reporting.terms import title

MARKER = "<!-- vlmcal error browser -->"  # the first line after the doctype
ROWS_IN_A_PACK = 250
FILTERS = {"model": "Model", "strategy": "Strategy", "kind": "Kind", "dataset": "Data set"}
SHOWN = ["item_id", "image_id", "image", "question", "options", "wording", "answer", "confidence"]
SHOWN += ["status", "replies", "draws", "references", "label_source", "option_probabilities"]
SHOWN += ["p_yes", "verdict_id", "accepted", "override", "checked"]


def write_page(
    answers: Answers, pictures: dict[str, str], labels: Mapping[str, str], **words: Any
) -> str:
    """`words` has the study's `name`, and the `override` command that a verdict's id completes."""
    rows, index = answers.rows, dict[str, Any]()
    for column in (*FILTERS, "outcome"):
        values = rows[column].unique().sort().to_list()
        codes = rows[column].cast(pl.Enum(values)).to_physical().to_list()
        names = [labels.get(v, v) if column == "model" else title(v, column) for v in values]
        index[column] = {"names": names, "codes": codes}
    details = rows.select(name for name in SHOWN if name in rows.columns)
    folders = [PACKAGE / "browsing", PACKAGE / "reporting"]
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(folders), autoescape=True)
    return pages.get_template("page.html.j2").render(
        words,
        marker=MARKER,
        filters=FILTERS,
        answers=answers,
        pictures=pictures,
        index=_packed(json.dumps(index)),
        packs=(_packed(part.write_json()) for part in details.iter_slices(ROWS_IN_A_PACK)),
        rows_in_a_pack=ROWS_IN_A_PACK,
    )


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=5, mtime=0)).decode()
