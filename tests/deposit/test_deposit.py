"""One study in which private values are planted, exported once and then rebuilt and maltreated."""

import hashlib
import io
import json
import os
import platform
import re
import shutil
import stat
import zipfile
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import polars as pl
import pytest
import rocrate
import xlsxwriter
import yaml
from rocrate.rocrate import ROCrate

from checked import filled, judge, sheet_of, verdicts_in
from deposited import export, holders, members, pack, round_trip, tables_of
from project import Project, invoke
from released import unpack
from small_study import replace_in, why
from vlmcal.protocol.corrections import Corrections

USER, HOST, SERVER = "zeldaq", "gpu-node17.lab.example.org", "llm.inner.example.org"
KEY, OTHER_KEY = "k3y-in-the-environment", "k3y-in-the-study"
CREDIT = "Photos by the Noise Archive, CC BY 4.0, https://example.org/noise"
JPEG = (b"\xff\xd8\xff\xe0", b"/9j/4AAQ")  # how one begins, as it is and in base64


@pytest.fixture(scope="module")
def planted(closed_run, tmp_path_factory):
    """The model is a folder with an absolute path, and the report shows one of the images."""
    base = tmp_path_factory.mktemp("planted")
    project = closed_run.copy(base / USER / "my project")
    for record in project.folder.glob("results/**/*.json"):
        host = f'"host": "{platform.node()}"'
        record.write_text(record.read_text().replace(host, f'"host": "{HOST}"'))
    server = {
        "base_url": f"https://{SERVER}:8443/team/v1",
        "api_key_env": "MY_SERVER",
        "extra_body": {"api_key": OTHER_KEY},
    }
    project.configure(
        note=f"Run by {USER} on {HOST}, from /mnt/lab/scans and with {KEY}.",
        data_root=str(project.folder),
        datasets={"mine": {"path": "items.csv", "credit": CREDIT}},
        assistants={"hosted": {"id": "big", "backend": "openai", "server": server}},
        analyses=["overconfidence", "posthoc", "views"],
    )
    project.file.write_text(project.file.read_text() + "# Ask colleague Quentin for access.\n")
    project.run()
    (project.results / "errors.html").write_bytes(JPEG[1])  # as `vlmcal errors` leaves it
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOGNAME", USER)
        patch.setenv("MY_SERVER", KEY)
        done = export(project.results, base / "study.zip", "--license", "CC-BY-4.0")
    return SimpleNamespace(project=project, zip=base / "study.zip", said=done.stdout, base=base)


@pytest.fixture
def files(planted):
    return members(planted.zip)


@pytest.fixture(scope="module")
def rebuilt(planted, tmp_path_factory):
    """By the real program, with a home of its own, and with the study and its models gone."""
    folder = tmp_path_factory.mktemp("elsewhere")
    for name in ("home", "tmp", "cwd", "traps"):
        (folder / name).mkdir()
    for name in ("torch", "transformers", "snakemake"):
        (folder / "traps" / f"{name}.py").write_text("raise SystemExit('a heavy import')")
    (folder / "traps/sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, _: event.startswith(('socket.c', 'socket.getaddr')) "
        "and os._exit(7))\n"
    )
    reviewer = Project(
        folder / "cwd",
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], str(folder / "home")),
        TMPDIR=str(folder / "tmp"),
        POLARS_MAX_THREADS="5",
        PYTHONPATH=os.pathsep.join([str(folder / "traps"), os.environ.get("PYTHONPATH", "")]),
    )
    hidden = planted.project.folder.rename(planted.base / "away")
    try:
        done = reviewer.vlmcal("rebuild", planted.zip, "--out", "again")
    finally:
        hidden.rename(planted.project.folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return SimpleNamespace(folder=folder, out=folder / "cwd/again", said=done.stdout)


def test_no_private_value_is_in_any_file(planted, tiny_folder):
    report = (planted.project.results / "report.html").read_text()
    assert [own for own in (USER, HOST, KEY, "/mnt/lab") if own not in report] == []
    private = [USER, HOST, "gpu-node17", SERVER, "/team/", KEY, OTHER_KEY, "Quentin", "/mnt/lab"]
    private += [planted.base, tiny_folder.parent, "my project/", "/site-packages/"]
    assert {own: found for own in private if (found := holders(planted.zip, own))} == {}
    assert "results/report.html" in holders(planted.zip, "Run by removed-user on removed-host")
    assert [name for name in holders(planted.zip, "Is it number 3?") if "store/" in name]


def test_the_zips_entries_tell_nothing_of_their_maker(planted):
    with zipfile.ZipFile(planted.zip) as archive:
        told = {(e.date_time, e.extra, e.comment, e.external_attr) for e in archive.infolist()}
    assert told == {((1980, 1, 1, 0, 0, 0), b"", b"", (stat.S_IFREG | 0o644) << 16)}


def test_every_file_is_the_studys_own_or_is_named_as_changed(planted, files):
    changes, results = json.loads(files["deposit.json"])["changes"], planted.project.results
    places = {"results": results, "store": results.parent / "store"}
    altered = set()
    for name, content in files.items():
        top, _, rest = name.partition("/")
        original = places[top] / rest if top in places else None
        if original and not (original.exists() and original.read_bytes() == content):
            altered.add(name)
    assert altered == {name for name in changes if name.partition("/")[0] in places}
    assert {name for name in altered if not name.endswith(".json")} == {"results/report.html"}
    assert "key replaced" in changes["study/study.yaml"]
    for said in (planted.said, files["README.md"].decode()):
        assert "user name replaced: study/study.yaml" in said
        assert "made again from the deposit's files: results/report.html" in said


def test_it_holds_the_study_its_evidence_its_versions_and_its_credits(planted, files):
    study = yaml.safe_load(files["study/study.yaml"])
    assert study["sampling"] == planted.project.study["sampling"]
    assert study["datasets"]["mine"]["credit"] == CREDIT
    wanted = ["store/sample/", "store/readout/", "results/work/judged.parquet", "results/tables/"]
    wanted += ["results/scores.parquet", "results/figures/reliability.pdf", "results/provenance/"]
    assert [own for own in wanted if not any(name.startswith(own) for name in files)] == []
    assert f"polars=={pl.__version__}" in files["requirements.txt"].decode().split()
    assert f"- mine: {CREDIT}" in files["README.md"].decode()
    assert "- torch " in files["README.md"].decode()


def test_it_meets_the_musts_of_the_ro_crate_profile(planted, files):
    document = json.loads(files["ro-crate-metadata.json"])
    graph = {entity["@id"]: entity for entity in document["@graph"]}
    assert len(graph) == len(document["@graph"])
    assert document["@context"] == "https://w3id.org/ro/crate/1.3/context"
    terms = json.loads((Path(rocrate.__file__).parent / "data/ro-crate.jsonld").read_bytes())
    for entity in graph.values():
        assert {entity["@type"], *entity} - {"@id", "@type"} <= terms["@context"].keys()
        values = [v for own in entity.values() for v in (own if isinstance(own, list) else [own])]
        assert all(isinstance(own, str) or own.keys() == {"@id"} for own in values)
    descriptor, root = graph["ro-crate-metadata.json"], graph["./"]
    assert descriptor["conformsTo"] == {"@id": "https://w3id.org/ro/crate/1.3"}
    assert (descriptor["about"], root["@type"], root["name"]) == ({"@id": "./"}, "Dataset", "tiny")
    assert root["description"]
    assert datetime.fromisoformat(root["datePublished"])
    assert graph[root["license"]["@id"]]["name"] == "CC-BY-4.0"
    assert [graph[own["@id"]]["creditText"] for own in root["isBasedOn"]] == [CREDIT]
    parts = {unquote(part["@id"]): graph[part["@id"]] for part in root["hasPart"]}
    assert parts.keys() == files.keys() - {"ro-crate-metadata.json"}
    for name in parts.keys() - {"SHA256SUMS"}:
        assert parts[name]["@type"] == "File"
        assert parts[name]["sha256"] == hashlib.sha256(files[name]).hexdigest()
    assert len(ROCrate(planted.zip).data_entities) == len(parts)


def test_it_holds_no_image_unless_asked(planted, tmp_path):
    assert holders(planted.zip, *JPEG) == []
    assert [name for name in members(planted.zip) if "perturbed_views" in name] == []
    assert (
        "An image and its perturbed views"
        not in members(planted.zip)["results/report.html"].decode()
    )

    export(planted.project.results, asked := tmp_path / "asked.zip", "--images")
    assert "results/report.html" in holders(asked, *JPEG)
    ids = planted.project.scores()["image_id"].unique()
    assert {f"images/{own}.png" for own in ids} <= members(asked).keys()
    assert "results/figures/perturbed_views.png" in members(asked)


def test_a_rebuild_elsewhere_gives_the_same_bytes(planted, rebuilt, files):
    assert tables_of(rebuilt.out) == tables_of(planted.project.results) != {}
    for name in ("figures/reliability.png", "figures/reliability.pdf"):
        assert (rebuilt.out / name).read_bytes() == (planted.project.results / name).read_bytes()
    assert (rebuilt.out / "report.html").read_bytes() == files["results/report.html"]
    assert hashlib.sha256(planted.zip.read_bytes()).hexdigest() in rebuilt.said
    assert "The versions are the same." in rebuilt.said


def test_a_rebuild_names_what_it_copied_and_its_results_keep_their_provenance(rebuilt):
    copied = json.loads((rebuilt.out / "rebuild.json").read_text())["copied"]
    assert "deposit/results/work/labels/mine.items.parquet" in copied["questions and labels"]
    assert {"raw replies", "questions and labels"} == copied.keys()
    assert "raw replies (3)" in rebuilt.said
    traced = why(rebuilt.out / "figures/reliability.png")
    assert traced["unchanged"]
    assert "sample" in {job["rule"] for job in traced["jobs"]}


def test_a_rebuild_writes_nothing_outside_its_folder(rebuilt):
    written = [f for name in ("home", "tmp", "cwd") for f in (rebuilt.folder / name).iterdir()]
    assert written == [rebuilt.out]
    assert list(rebuilt.out.glob(".*")) == list(rebuilt.out.rglob("__pycache__")) == []


def with_steps(files, edit):
    described = json.loads(files["deposit.json"])
    edit(described)
    return files | {"deposit.json": json.dumps(described).encode()}


def step(described, stage):
    return next(own for own in described["steps"] if own["stage"] == stage)


def without_figures(described):
    drawn = ("figure", "report")
    described["steps"] = [own for own in described["steps"] if own["stage"] not in drawn]


def test_a_changed_reply_reaches_the_tables_and_other_versions_are_named(files, tmp_path):
    (name,) = (own for own in files if own.startswith("store/readout/") and ".parquet" in own)
    swapped = pl.read_parquet(files[name]).with_columns(pl.col("option_logprobs").list.reverse())
    swapped.write_parquet(buffer := io.BytesIO())

    def edit(described):
        without_figures(described)
        described["packages"]["scipy"] = ["0.1"]
        described["templates"] = "other"
        step(described, "calibrate")["code_digest"] = "0" * 64

    forged = with_steps(files | {name: buffer.getvalue()}, edit)
    forged["results/tables/datasets.csv"] = files["results/tables/datasets.csv"].replace(b"6", b"9")
    file = pack(tmp_path / "forged.zip", forged, resum=True)
    said = invoke("rebuild", file, "--out", tmp_path / "out", status=1).stdout
    assert "tables/overconfidence.csv: " in said
    assert "scores.parquet: its rows differ" in said
    assert "by at most 3 where both are numbers" in said.partition("tables/datasets.csv: ")[2]
    assert (tmp_path / "out/tables/datasets.csv").read_bytes() == files[
        "results/tables/datasets.csv"
    ]
    assert "report.html: no step of the deposit computes it" in said
    assert not (tmp_path / "out/report.html").exists()
    assert "here, and was 0.1" in said.partition("scipy is ")[2]
    assert "vlmcal's templates" in said
    assert "the code of these rules differs: calibrate\n" in said


def refusal(file, tmp_path):
    before = set(tmp_path.rglob("*"))
    said = invoke("rebuild", file, "--out", tmp_path / "out", status=2).stderr
    assert set(tmp_path.rglob("*")) == before
    return said


TABLE = "results/tables/datasets.csv"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({TABLE: b"n\n7\n"}, f"{TABLE}: edited"),
        ({"ro-crate-metadata.json": b"{}"}, "ro-crate-metadata.json: edited"),
        ({"deposit.json": b"{}"}, "deposit.json: edited"),
        ({TABLE: None}, f"{TABLE}: missing"),
        ({"results/tables/more.csv": b""}, "results/tables/more.csv: added"),
        ({"SHA256SUMS": b"nonsense"}, "SHA256SUMS: damaged"),
        ({"SHA256SUMS": None}, "is no deposit of vlmcal, or was edited"),
    ],
)
def test_an_edited_deposit_is_named_as_such(files, tmp_path, change, said):
    edited = {name: own for name, own in (files | change).items() if own is not None}
    assert said in refusal(pack(tmp_path / "edited.zip", edited), tmp_path)


def test_a_damaged_deposit_is_named_as_such(planted, tmp_path):
    content, file = planted.zip.read_bytes(), tmp_path / "damaged.zip"
    for broken in (content[: len(content) // 2], content[:-5], b"", b"<html>Sign in</html>"):
        file.write_bytes(broken)
        assert "is damaged or cut short" in refusal(file, tmp_path)
    with zipfile.ZipFile(planted.zip) as archive:
        at = archive.getinfo("results/report.html").header_offset + 500
    file.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    assert "results/report.html: damaged" in refusal(file, tmp_path)
    assert "no such file" in refusal(tmp_path / "absent.zip", tmp_path)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_no_entry_leads_out_of_the_folder(files, tmp_path):
    file = tmp_path / "odd.zip"
    for name in ("../escaped", f"{tmp_path}/escaped", "results/../../escaped", "..\\escaped"):
        pack(file, files | {name: b"x"}, resum=True)
        assert "a name that leads out of the deposit" in refusal(file, tmp_path)
    link = zipfile.ZipInfo("results/work/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    for entry, said in ((link, "a link"), (TABLE, "added a second time")):
        with zipfile.ZipFile(pack(file, files), "a") as archive:
            archive.writestr(entry, str(tmp_path))
        assert said in refusal(file, tmp_path)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"outputs": ["../escaped.csv"]}, "leads out of its folder"),
        ({"outputs": ["~/escaped.csv"]}, "leads out of its folder"),
        ({"outputs": ["deposit/results/tables/datasets.csv"]}, "would overwrite it"),
        ({"inputs": {"source": ["../store/../../other.parquet"]}}, "leads out of its folder"),
        ({"plugin_files": ["../other.py"]}, "leads out of its folder"),
        ({"stage": "fit_heads", "params": {"families": ["../../x"]}}, "leads out of its folder"),
        ({"stage": "ask"}, "recomputes no stage 'ask'"),
        ({"stage": "judge", "params": {"judge": {"id": "a/b"}}}, "recomputes no stage 'judge'"),
    ],
)
def test_no_step_leads_out_of_the_folder_or_to_a_model(files, tmp_path, keys, said):
    edited = with_steps(files, lambda described: step(described, "table").update(keys))
    assert said in refusal(pack(tmp_path / "odd.zip", edited, resum=True), tmp_path)


def test_a_newer_format_is_refused(files, tmp_path):
    newer = with_steps(files, lambda described: described.update(format_version=2, steps=0))
    assert "by a newer vlmcal" in refusal(pack(tmp_path / "new.zip", newer, resum=True), tmp_path)


def test_a_setting_loads_no_installed_plugin_without_consent(files, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "mine-1.dist-info").mkdir(parents=True)
    (site / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (site / "mine-1.dist-info/entry_points.txt").write_text("[vlmcal.plugins]\nmine = mine\n")
    (site / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)

    def edit(described):
        step(described, "parse")["params"]["roles"] = {"mine": {}}
        described["steps"] = [step(described, "parse")]

    file = pack(tmp_path / "odd.zip", with_steps(files, edit), resum=True)
    assert "unknown strategy 'mine'" in refusal(file, tmp_path)
    invoke("rebuild", file, "--out", tmp_path / "out", "--trust-plugins", status=2)
    assert (tmp_path / "ran").exists()


def test_nothing_is_overwritten(planted, tmp_path):
    (mine := tmp_path / "mine.zip").write_text("mine")
    assert "nothing is overwritten" in export(planted.project.results, mine, status=2).stderr
    for out in (tmp_path, mine):
        assert "is in use" in invoke("rebuild", planted.zip, "--out", out, status=2).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def refused_export(project, tmp_path, *flags):
    (tmp_path / "out").mkdir(exist_ok=True)
    said = export(project.results, tmp_path / "out/no.zip", *flags, status=2).stderr
    assert list((tmp_path / "out").iterdir()) == []
    return said


def test_stale_edited_and_incomplete_results_are_refused(closed_run, tmp_path):
    project = closed_run.copy(tmp_path / "copy")
    shutil.move(project.results / "work/calibration", tmp_path / "kept")
    assert "--forceall" in refused_export(project, tmp_path)
    shutil.move(tmp_path / "kept", project.results / "work/calibration")
    replace_in(project.results / "tables/datasets.csv", "6", "7")
    assert "tables/datasets.csv: edited" in refused_export(project, tmp_path)
    replace_in(project.results / "tables/datasets.csv", "7", "6")
    project.configure(bootstrap={"resamples": 199})
    said = refused_export(project, tmp_path)
    assert "stale: resamples changed" in said
    assert f"vlmcal run {project.file}" in said


def test_what_the_release_wrote_gets_a_remedy(tmp_path):
    project = Project(unpack(tmp_path / "released"))
    assert "Bring it up to date with this command" in refused_export(project, tmp_path)


def test_a_question_is_never_changed_so_a_name_in_one_is_refused(closed_run, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "number")
    said = refused_export(closed_run, tmp_path)
    assert "mine.items.parquet, column 'question': the user name 'number'" in said
    assert "--allow TEXT" in said


def test_a_corrected_and_amended_study_with_heads_and_a_judge_rebuilds(sealed_run, tmp_path):
    project = sealed_run.copy(tmp_path / "copy")
    judge(project, "sample")
    rows = [row | {"note": "see /mnt/lab/notes.txt"} for row in filled(sheet_of(project))]
    sheet_of(project).unlink()
    with xlsxwriter.Workbook(sheet_of(project).with_suffix(".xlsx")) as workbook:
        workbook.set_properties({"author": "Quentin"})
        pl.DataFrame(rows).write_excel(workbook)
    verdict = verdicts_in(project).row(0, named=True)
    judge(project, "override", verdict["verdict_id"], "no" if verdict["accepted"] else "yes")
    reason = ["--reason", "As agreed in /mnt/lab/minutes.txt"]
    invoke("protocol", "amend", project.file, *reason, "--results", project.results.parent)
    project.run()

    found = round_trip(project, tmp_path)
    assert {"tables/judge_check.csv", "heads/small/red/H-task/head.json"} <= {*found["equal"]}
    assert {"the judge's verdicts", "checks and overrides of the judge"} <= found["copied"].keys()
    assert "override" in pl.read_parquet(tmp_path / "again/scores.parquet")["label_source"]
    assert holders(tmp_path / "deposit.zip", "/mnt/lab", "Quentin", b"PK\x03\x04\x14") == []
    kept = tmp_path / "again/deposit"
    ours, theirs = (
        Corrections.read(own, "study.corrections") for own in (project.folder, kept / "study")
    )
    assert (theirs.checks, theirs.overrides) == (ours.checks, ours.overrides) != ({}, {})
    ours, theirs = (
        json.loads((own / "study.lock.json").read_text())["events"]
        for own in (project.folder, kept / "study")
    )
    assert [event["digest"] for event in theirs] == [event["digest"] for event in ours]
    assert re.fullmatch(r"As agreed in folder-\d/minutes.txt", theirs[-1]["reason"])
    assert "no longer checks: study/study.lock.json" in (kept / "README.md").read_text()
