"""What the report says of replies that were unread, cut off, or readouts with no mass."""

import math

import polars as pl

from scored import ASKED, USUAL
from specs import statistic
from synthetic import make_project, plan_of
from vlmcal.analyses.data.cautions import Examples, reply_examples, unusable_readouts
from vlmcal.analyses.data.report import replies_table
from vlmcal.engine.outputs import OUTPUT_SCHEMA
from vlmcal.stages import report
from vlmcal.strategies.replies import read_replies


def replies(role, outputs):
    rows = [
        ASKED | USUAL | {"role": role, "kind": "closed", "question": f"{n}?"} | output
        for n, output in enumerate(outputs)
    ]
    answers = read_replies(pl.DataFrame(rows, schema=OUTPUT_SCHEMA))
    answers = answers.with_columns(model=pl.lit("m"), dataset=pl.lit("d"))
    order = {"model": ["m"], "dataset": ["d"], "strategy": [role]}
    return statistic("replies", answers.lazy(), order=order, draws={"m": 1})


def test_the_commonest_unread_and_cut_off_replies_are_shown_briefly():
    cut_off = {"text": f"<think>{'a' * 999}z", "end_logprob": None}
    found = replies("sampling", [*[{"text": "Yes"}] * 7, *[{"text": "Hmm"}] * 2, cut_off])
    brief = f"<think>{'a' * 143} [...] {'a' * 149}z"
    assert reply_examples(found) == [
        Examples("m", "could not be read", [("sampling", "Hmm"), ("sampling", brief)]),
        Examples("m", "hit the token cap", [("sampling", brief)]),
    ]
    assert "Hmm" not in replies_table(found).frame.write_csv()


def test_a_confidence_without_an_answer_is_unread_too():
    reply = "Answer: No image was provided.\nConfidence: 90%"
    assert reply_examples(replies("vanilla", [{"text": reply}])) == [
        Examples("m", "could not be read", [("stated", reply)])
    ]


def test_a_rare_unread_reply_brings_no_warning():
    found = replies("sampling", [*[{"text": "Yes"}] * 19, {"text": "Hmm"}])
    assert (reply_examples(found), unusable_readouts(found)) == ([], None)


def test_readouts_of_low_mass_are_counted_as_unread():
    chances = [0.4, 0.4, 0.4, 1e-5]
    found = replies("logit", [{"option_logprobs": [math.log(p)] * 2} for p in chances])
    assert found.select("parse_rate", "low_mass_rate").row(0) == (0.75, 0.25)
    assert "m, token-probability: 1 of 4" in unusable_readouts(found)


def test_the_report_warns_and_shows_a_reply_as_text(tmp_path):
    plan = plan_of(make_project(tmp_path, {"m": {}}, {"d": (6, 6, 0)}, analyses=[]))
    items = plan.items["d"].with_columns(dataset=pl.lit("d"))
    unread = replies("sampling", [{"text": "<script>alert(1)</script>"}])
    faint = replies("logit", [{"option_logprobs": [-12.0, -12.0]}])
    found = {
        "datasets": statistic("datasets", items, failed=plan.failed),
        "replies": pl.concat([unread, faint]),
    }
    page, _ = report.write_page(found, {}, {}, report.Settings.of(plan))
    assert "Share parsed: m (sampling 0%, token-probability 0%)" in page
    assert "Unusable readouts" in page
    assert ("&lt;script&gt;alert(1)" in page, "<script>alert" in page) == (True, False)
