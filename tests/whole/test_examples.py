"""The six plug-ins in `examples/`, in one study with a real language model."""

import json
import shutil

import polars as pl
import pytest

from project import REPOSITORY, Project, noise_image

EXAMPLES = sorted(REPOSITORY.glob("examples/*.py"))


def test_the_docs_show_each_example_as_it_is():
    page = (REPOSITORY / "docs/extending.md").read_text()
    assert len(EXAMPLES) == 6
    for file in EXAMPLES:
        assert file.read_text().partition('"""\n\n')[2] in page, file.name


@pytest.mark.slow
def test_all_six_kinds_work_in_one_study(tmp_path):
    records = []
    for number in range(8):
        noise_image(tmp_path / f"{number}.png", number)
        asked = {
            f"<image>\nIs {number} an even number?": ("Yes", "No")[number % 2],
            "Is it red?": ("Yes", "No")[number % 3 > 0],
        }
        records.append(
            {
                "image": f"{number}.png",
                "conversations": [{"value": text} for turn in asked.items() for text in turn],
            }
        )
    (tmp_path / "talks.json").write_text(json.dumps(records))
    for file in EXAMPLES:
        shutil.copy(file, tmp_path)
    project = Project(tmp_path)
    project.configure(
        name="examples",
        plugins=[file.name for file in EXAMPLES],
        settings={"confident_errors": {"threshold": "50%"}},
        models={"blind": {"id": "HuggingFaceTB/SmolLM2-135M-Instruct", "backend": "text_only"}},
        datasets={"talks": {"format": "conversations", "path": "talks.json"}},
        strategies=["logit", "token_probability"],
        hallucination=["flip_rate"],
        sampling={"max_tokens": 3},
        hallucination_scoring={"clean_draws": 1},
        perturbation={"views": 1},
        calibration={"methods": ["beta"], "headline": "beta", "folds": 2},
        bootstrap={"resamples": 99},
        analyses=["confident_errors"],
    )
    project.run("report.html", "work/calibration/blind.calibrated.parquet")

    scores = project.scores()
    readouts, same = scores.filter(strategy="logit"), scores.filter(question="Is it red?")
    assert (scores.height, set(scores["flip_rate"]) <= {0, 1}) == (32, True)
    assert same.n_unique(["strategy", "confidence"]) == 2  # it cannot tell the images apart
    row = project.table("confident_errors").filter(strategy="logit").row(0, named=True)
    assert (row["n"], row["wrong"]) == (16, pytest.approx(1 - readouts["correct"].mean()))
    assert row["wrong_low"] < row["wrong"] < row["wrong_high"]
    calibrated = pl.read_parquet(project.results / "work/calibration/blind.calibrated.parquet")
    assert calibrated.filter(strategy="logit")["beta"].count() == 16
    assert 'download="confident_errors.pdf"' in (project.results / "report.html").read_text()
