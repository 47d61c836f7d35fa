"""The logs of lmms-eval and VLMEvalKit. The layouts are those tools', and the rows are ours."""

import json
import math

import pytest

from imported import imported_scores, importing, warnings_of, write_rows
from synthetic import plan_of
from vlmcal.errors import InputError

PROMPT = "Which animal?\nA. a cat\nB. a dog\nC. a bird\nGive the letter."
OPTIONS = ["a cat", "a dog", "a bird"]
LOG = "logs/org__net-7b/20250101_120000_samples_pets.jsonl"
SHOWN = ["model", "item_id", "kind", "answer", "correct"]


def with_doc(number, reply, target="B", **doc):
    """A sample as versions 0.2.4 and 0.3.5 write it."""
    return {
        "doc_id": number,
        "doc": {"question": "Which animal?", "options": OPTIONS} | doc,
        "target": target,
        "arguments": {"0": "max_new_tokens"},
        "resps": [[reply]],
        "filtered_resps": [reply],
        "doc_hash": "0" * 64,
        "exact_match": 0.0,
        "input": PROMPT,
    }


def without_doc(number, reply, target="B", **more):
    """A sample as version 0.7.3 writes it."""
    return {"doc_id": number, "target": target, "filtered_resps": reply, "input": PROMPT} | more


@pytest.mark.parametrize("sample", [with_doc, without_doc])
@pytest.mark.parametrize("path", [LOG, "logs", "logs/*/*.jsonl"])
def test_an_lmms_eval_log_is_graded_under_the_name_of_its_folder(tmp_path, sample, path):
    write_rows(tmp_path / LOG, [sample(0, "It is a dog."), sample(1, "C")])
    (tmp_path / LOG).with_name("20250101_120000_results.json").write_text('{"results": {}}')
    project = importing(tmp_path, path=path)
    scores = imported_scores(project)
    assert scores.select(SHOWN).rows() == [
        ("org/net-7b", "0", "choice", "B", True),
        ("org/net-7b", "1", "choice", "C", False),
    ]
    assert scores.select("options", "family", "confidence").row(0) == (OPTIONS, "pets", None)
    assert not warnings_of(project)


def test_the_json_log_of_an_early_lmms_eval_names_its_model_in_its_arguments(tmp_path):
    arguments = {"model": "llava", "model_args": "pretrained=org/old,conv_template=v1"}
    whole = {"args": arguments, "model_configs": {}, "logs": [with_doc(0, "B")], "time": "0101"}
    (tmp_path / "pets.json").write_text(json.dumps(whole, indent=4))
    scores = imported_scores(importing(tmp_path, path="pets.json"))
    assert scores.select(SHOWN).rows() == [("org/old", "0", "choice", "B", True)]


def test_the_raw_reply_is_read_once_however_many_filters_logged_it(tmp_path):
    raw = ["Answer: B\nConfidence: 90%"]
    samples = [without_doc(0, filtered, resps=raw) for filtered in ("B", "[invalid]")]
    scores = imported_scores(importing(tmp_path, samples, LOG))
    assert scores.select("confidence", "correct").rows() == [(0.9, True)]


def test_repeats_are_draws(tmp_path):
    sample = with_doc(0, "B") | {"resps": [["B", "A", "B", "B"]]}
    scores = imported_scores(importing(tmp_path, [sample], LOG))
    assert scores.select("strategy", "confidence").rows() == [("sampling", 0.75)]


def test_the_option_with_the_least_loss_wins(tmp_path):
    losses = [[str(-math.log(p)), "False"] for p in (0.2, 0.7, 0.1)]
    project = importing(tmp_path, [without_doc(0, losses, resps=[[own] for own in losses])], LOG)
    (row,) = imported_scores(project).to_dicts()
    assert row["option_probabilities"] == pytest.approx([0.2, 0.7, 0.1])
    assert (row["strategy"], row["correct"]) == ("logit", True)
    assert "loss" in warnings_of(project)


def test_a_target_that_is_only_a_fields_name_is_no_reference(tmp_path):
    sample = with_doc(0, "Stop", "answer", options=[], answers=["halt", "stop"])
    assert imported_scores(importing(tmp_path, [sample], LOG))["correct"].to_list() == [True]
    with pytest.raises(InputError, match="no 'reference'"):
        plan_of(importing(tmp_path, [without_doc(0, "Stop", "answer")], LOG))


def test_a_metrics_copy_of_the_question_gives_its_options_and_its_rotations(tmp_path):
    def sample(number, index):
        copy = {"index": index, "question": "Which?", "A": "x", "B": "y", "C": "nan"}
        return without_doc(number, "y", submission=copy)

    samples = [sample(0, 7), sample(1, 1_000_007), sample(2, 8)]
    scores = imported_scores(importing(tmp_path, samples, LOG, columns={"id": "submission.index"}))
    assert scores.select("item_id", "options", "correct").row(1) == ("1000007", ["x", "y"], True)
    assert scores["group"][0] == scores["group"][1] != scores["group"][2]


def test_the_logs_of_several_tasks_keep_their_ids_apart(tmp_path):
    write_rows(tmp_path / LOG, [with_doc(0, "B")])
    write_rows(tmp_path / LOG.replace("pets", "farm"), [with_doc(0, "B", "A")])
    project = importing(tmp_path, path="logs")
    assert imported_scores(project)["item_id"].to_list() == ["farm/0", "pets/0"]
    assert "farm, pets count as one data set" in warnings_of(project)


def test_two_runs_of_one_model_are_not_taken_for_draws(tmp_path):
    for day in ("0101", "0102"):
        write_rows(tmp_path / LOG.replace("0101", day), [with_doc(0, "B")])
    with pytest.raises(InputError, match=r"(?s)two runs.*20250101.*20250102"):
        plan_of(importing(tmp_path, path="logs"))


def predictions(**more):
    usual = {"question": "Which?", "hint": None, "A": "cat", "B": "dog", "C": None, "split": "dev"}
    rows = [
        {"index": 5, "answer": "B", "prediction": "B. dog"},
        {"index": 1_000_005, "answer": "A", "prediction": "cat", "A": "dog", "B": "cat"},
        {"index": 6, "answer": "C", "prediction": "Failed to obtain answer via API.", "C": "None"},
    ]
    return [usual | {"category": "pets"} | row | more for row in rows]


@pytest.mark.parametrize(
    ("file", "path"),
    [
        ("out/my_net/my_net_Pets_DEV.xlsx", "out"),
        ("out/my_net/T20250101_Gabcdef12/my_net_Pets_DEV.tsv", "out"),
        ("my_net_MMBench_DEV_EN.xlsx", None),
    ],
)
def test_vlmevalkit_predictions_are_graded_with_their_rotations_grouped(tmp_path, file, path):
    project = importing(tmp_path, predictions(), file, path=path or file)
    scores = imported_scores(project)
    assert scores.select(SHOWN).rows() == [
        ("my_net", "5", "choice", "B", True),
        ("my_net", "1000005", "choice", "B", False),
        ("my_net", "6", "choice", None, False),
    ]
    assert scores["group"][0] == scores["group"][1] != scores["group"][2]
    assert scores.select("family", "split").unique().rows() == [("pets", "dev")]
    assert "failed in VLMEvalKit" in warnings_of(project)


def test_a_folder_of_vlmevalkit_gives_its_predictions_and_not_its_results(tmp_path):
    write_rows(tmp_path / "out/net/net_Pets.xlsx", predictions())
    result = "out/net/net_Pets_openai_result.xlsx"
    write_rows(tmp_path / result, predictions(hit=1, log="Matched"))
    assert [*plan_of(importing(tmp_path, path="out")).imports["mine"].files] == [
        "out/net/net_Pets.xlsx"
    ]
    project = importing(tmp_path, path=result)
    assert imported_scores(project)["correct"].to_list() == [True, False, False]
    assert "verdicts are not used" in warnings_of(project)


def test_a_models_link_chooses_among_its_runs_and_the_users_own_table_is_kept(tmp_path):
    for run in ("T20250101_G1", "T20250102_G1"):
        write_rows(tmp_path / "out/net" / run / "net_Pets.tsv", predictions())
    (tmp_path / "out/net/net_Pets.tsv").symlink_to("T20250102_G1/net_Pets.tsv")
    write_rows(tmp_path / "out/mine.csv", [{"model": "mine", "id": 5, "reply": "B"}])
    files = plan_of(importing(tmp_path, path="out")).imports["mine"].files
    assert [*files] == ["out/mine.csv", "out/net/net_Pets.tsv"]


def test_vlmevalkits_json_has_nan_for_an_absent_option(tmp_path):
    rows = [row | {"C": row["C"] or math.nan} for row in predictions()]
    (tmp_path / "net_MMStar.json").write_text(json.dumps(rows, indent=4))
    scores = imported_scores(importing(tmp_path, path="net_MMStar.json"))
    assert scores["options"].list.len().to_list() == [2, 2, 3]


def test_vlmevalkits_listed_choices_and_joined_references(tmp_path):
    rows = [
        ("['cat', 'dog']", "dog", "B", "The answer is (B)"),
        ("['2', '1']", "2", "A", "B"),
        ("[]", "0.4<OR>2/5", "", "2/5"),
        ("", "left<AND>red", "", "left"),
    ]
    header = ("choices", "answer", "answer_option", "prediction")
    rows = [{"index": n} | dict(zip(header, row, strict=True)) for n, row in enumerate(rows)]
    project = importing(tmp_path, rows, "net_MathVista_MINI.tsv")
    assert imported_scores(project).select("kind", "reference", "correct").rows() == [
        ("choice", "B", True),
        ("choice", "A", False),
        ("open", None, True),
        ("open", None, False),
    ]
    assert "no partial credit" in warnings_of(project)


def test_vlmevalkits_open_and_closed_answers(tmp_path):
    rows = [
        {"index": 0, "answer": "['halt', 'stop']", "prediction": "Stop.", "image_path": "a.jpg"},
        {"index": 1, "answer": "[2014, 2016]", "prediction": "2014", "image_path": "a.jpg"},
        {"index": 2, "answer": "Yes", "prediction": "Yes, it is.", "image_path": "b.jpg"},
    ]
    scores = imported_scores(importing(tmp_path, rows, "any.tsv", model="net"))
    assert scores.select("model", "kind", "correct").rows() == [
        ("net", "open", True),
        ("net", "open", False),
        ("net", "closed", True),
    ]
    assert scores["group"].n_unique() == 2
