"""`vlmcal why`, `vlmcal verify`, and the provenance in both reports."""

import base64
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest

from project import closed_rows, command, reinstall, write_table
from report_page import check_report
from vlmcal.digests import file_digest

FIGURE = "results/tiny/figures/risk_coverage"


@pytest.fixture
def project(closed_run, tmp_path):
    return closed_run.copy(tmp_path / "moved")


def why(project, *arguments):
    done = project.vlmcal("why", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def verify(project):
    done = project.vlmcal("verify", "results/tiny")
    problems = dict(re.findall(r"^(\S+): (.*)$", done.stdout, re.MULTILINE))
    if any(cause.startswith("edited") for cause in problems.values()):
        assert "Delete it, and run the study" in done.stderr
    else:
        assert done.stderr == ""
    assert done.returncode == bool(problems)
    return problems


def test_why_leads_from_a_figure_to_its_data_models_and_code(closed_run):
    found = why(closed_run, FIGURE)
    order = [job["rule"] for job in found["jobs"]]
    stages = ["figure", "statistics", "score", "judge", "parse", "sample", "preprocess", "ingest"]
    assert sorted(stages, key=order.index) == stages
    assert (found["unchanged"], found["lost"]) == (True, [])
    said = closed_run.vlmcal("why", f"{FIGURE}.png").stdout
    model, label = (found["jobs"][order.index(rule)] for rule in ("sample", "label"))
    for fact in (
        "figures/risk_coverage.csv",
        f"at revision {model['revision']}, in float32",
        repr(model["params"]["prompts"]["sampling"]),
        "42 in sample",
        label["params"]["content"],
        f"torch {model['packages']['torch']}",
        model["git"]["commit"] or "outside git",
    ):
        assert fact in said


def test_a_pasted_copy_is_traced_as_it_was_made_even_without_the_store(project, tmp_path):
    copies = {
        ending: shutil.copy(project.folder / f"{FIGURE}.{ending}", tmp_path / f"fig1.{ending}")
        for ending in ("png", "pdf", "csv")
    }
    then = why(project, FIGURE)
    write_table(
        project.folder / "items.csv", [["0.png", "Is it number 0?", "no"], *closed_rows()[1:]]
    )
    project.run("figures/risk_coverage.png")
    assert why(project, FIGURE)["summary"]["Data"] != then["summary"]["Data"]

    shutil.rmtree(project.folder / "results/store")
    for ending, results in (("png", project.results), ("pdf", project.results.parent)):
        done = command(
            "vlmcal", "why", copies[ending], "--results", results, "--json", cwd=tmp_path
        )
        assert json.loads(done.stdout)["jobs"] == then["jobs"]
    assert why(project, copies["csv"])["unchanged"]
    with copies["png"].open("ab") as file:
        file.write(b"retouched")
    assert "CHANGED" in project.vlmcal("why", copies["png"]).stdout
    lost = command("vlmcal", "why", copies["pdf"], cwd=tmp_path)
    assert (lost.returncode, then["id"] in lost.stderr, "--results" in lost.stderr) == (
        2,
        True,
        True,
    )


def test_verify_names_what_was_edited_is_missing_or_has_no_provenance(project):
    assert verify(project) == {}
    with (project.results / "tables/posthoc.md").open("a") as file:
        file.write("A better number")
    (project.results / "figures/reliability.pdf").unlink()
    for file in project.results.glob("tables/replies.*"):
        file.unlink()
    (project.results / "figures/handmade.png").write_text("")
    shutil.rmtree(project.results / "work/images")
    assert {name: cause.partition(":")[0] for name, cause in verify(project).items()} == {
        "tables/posthoc.md": "edited",
        "figures/reliability.pdf": "missing",
        **{f"tables/replies.{ending}": "missing" for ending in ("csv", "md", "tex")},
        "figures/handmade.png": "no provenance",
    }


def test_an_edit_is_noticed_even_if_its_sidecar_was_mended(project):
    table, sidecar = (project.results / f"tables/posthoc.{end}" for end in ("tex", "prov.json"))
    before = file_digest(table)
    table.write_text("A better number")
    sidecar.write_text(sidecar.read_text().replace(before, file_digest(table)))
    assert "sidecar differs" in verify(project)["tables/posthoc.tex"]


def test_an_edited_raw_output_makes_all_that_follows_stale(project):
    (output,) = project.folder.glob("results/store/readout/*.parquet")
    output.write_bytes(b"other replies")
    problems = verify(project)
    assert problems[f"../store/readout/{output.name}"] == "edited"
    assert problems["figures/reliability.png"].startswith("stale: ../store/readout")
    assert "tables/datasets.csv" not in problems


@pytest.mark.parametrize(
    ("change", "stale", "cause", "fresh"),
    [
        (
            lambda p: p.configure(bootstrap={"resamples": 5}),
            "tables/overconfidence.csv",
            "resamples",
            "scores.parquet",
        ),
        (
            lambda p: p.configure(sampling={"n": 3, "max_tokens": 4}),
            "scores.parquet",
            "its requests",
            "tables/datasets.csv",
        ),
        (
            lambda p: write_table(p.folder / "items.csv", closed_rows(5)),
            "tables/datasets.csv",
            "the data",
            None,
        ),
        (
            lambda p: p.configure(analyses=["overconfidence"]),
            "figures/reliability.png",
            "no longer",
            "figures/risk_coverage.png",
        ),
        (
            lambda p: reinstall(
                p, p.folder / "new", "analyses/posthoc/reliability_figure.py", lambda s: s + "a = 1"
            ),
            "figures/reliability.png",
            "the code of figure",
            "figures/risk_coverage.png",
        ),
    ],
)
def test_verify_names_what_the_study_would_now_make_otherwise(project, change, stale, cause, fresh):
    change(project)
    problems = verify(project)
    assert re.match(f"stale: .*{cause}", problems[stale])
    assert ("report.html" in problems, fresh in problems) == (True, False)


def test_verify_says_so_when_it_cannot_see_the_study(closed_run, tmp_path):
    archive = shutil.copytree(closed_run.results, tmp_path / "archive")
    (archive / "origin.json").unlink()
    done = command("vlmcal", "verify", archive)
    assert (done.returncode, "scores.parquet: unchecked" in done.stdout) == (1, True)
    assert command("vlmcal", "verify", tmp_path).returncode == 2


def test_each_figure_of_the_report_opens_to_its_data_and_provenance(closed_run):
    page, found = (closed_run.results / "report.html").read_text(), why(closed_run, FIGURE)
    (figure,) = (part for part in page.split("<figure>") if 'download="risk_coverage.csv"' in part)
    data = base64.b64decode(re.search(r'text/csv;base64,([^"]*)', figure)[1])
    assert data == (closed_run.folder / f"{FIGURE}.csv").read_bytes()
    assert f"Provenance: {found['id']}" in figure
    folder, _, revision = found["summary"]["Models"][0].partition(" at revision ")
    assert f"<dd>{Path(folder).name} at revision {revision}</dd>" in figure
    assert found["summary"]["Data"][0].rpartition(" ")[2] in figure
    assert f"<dd>{found['summary']['Code'][0]}</dd>" in figure
    assert "Resamples for each interval: 99" in figure
    check_report(closed_run.results)


def test_snakemakes_own_report_has_captions_and_categories(project):
    project.run("--report", project.folder / "all.zip")
    with zipfile.ZipFile(project.folder / "all.zip") as archive:
        page = archive.read("all/report.html").decode()
    sidecar = json.loads((project.folder / f"{FIGURE}.prov.json").read_text())
    assert sidecar["title"] in page
    assert sidecar["id"] in page
    assert '"Overconfidence": {"Other": ["' in page
