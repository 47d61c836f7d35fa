import re

import polars as pl
import pytest

from project import REPOSITORY
from specs import MEDICAL, built_in, medical
from vlmcal.data.datasets import ITEM_SCHEMA
from vlmcal.errors import InputError
from vlmcal.planning.results import choose_results
from vlmcal.study.loading import data_roots, load_study
from vlmcal.study.schema import Study
from vlmcal.templates import fill

SMALLEST = "name: s\nmodels: {m: {id: a/b}}\ndatasets: {d: {format: table, path: t.csv}}\n"


def results_of(study):
    items = pl.DataFrame([{"kind": "closed", "split": "test"}], schema=ITEM_SCHEMA)
    return choose_results(study, dict.fromkeys(study.datasets, items), sealed=False)


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "study.yaml").write_text(text)
        return load_study(tmp_path / "study.yaml")

    return from_text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALLEST + "stratgies: []", "unknown key 'stratgies'. Did you mean 'strategies'"),
        (SMALLEST + "sampling: {temprature: 1}", "sampling: unknown key.*'temperature'"),
        (SMALLEST.replace("id:", "idd:"), "models.m: unknown key 'idd'. Did you mean 'id'"),
        (SMALLEST + "strategies: [samplng]", "strategies.0: .*Did you mean 'sampling'"),
        (SMALLEST + "sampling: {n: 0}", "sampling.n: .*greater than 0"),
        (SMALLEST + "sampling: {temperature: nan}", "sampling.temperature: .*finite"),
        (SMALLEST + "sampling: {filters: checkpoint, top_k: 5}", "would ignore 'top_k'"),
        (SMALLEST + "note: " + "[" * 5000, "line 4: .*30 levels"),
        (SMALLEST + "note: &a [*a]", "line 4: .*30 levels"),
        (
            SMALLEST
            + "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9)),
            "200,000 values",
        ),
        (SMALLEST + "#" * 2_000_000, "the limit is 1 MB"),
        (SMALLEST + "benchmark: {target: 95}", "target: .*less than or equal to 1"),
        (SMALLEST + "judge: nli", "judge: expected settings"),
        (SMALLEST + "name: t", "line 4: .*'name' appears twice"),
        (SMALLEST + "seed: [", "not valid YAML"),
        (SMALLEST + "prompts: {vanilla: Answer.}", "prompts.vanilla: .*must contain {question}"),
        (SMALLEST + "prompts: {logit: '{questoin}'}", "Did you mean 'question'"),
        (SMALLEST.replace("name: s", "name: ../s"), "name: .*file name"),
        (SMALLEST.replace("{d:", "{pooled:"), "'pooled' means all data sets"),
        (SMALLEST.replace("name: s\n", ""), "name: this key is required"),
        (SMALLEST.replace("table", "folders"), "datasets.d: the format 'folders' needs 'question'"),
        (SMALLEST.replace("t.csv", "t.csv, classes: [a]"), "would ignore 'classes'"),
        (SMALLEST.replace("t.csv", "t.csv, split: {dev: 0.5}"), "must add up to 1"),
        (SMALLEST.replace("t.csv", "t.csv, paraphrase: '{colour}?'"), "not {colour}"),
        (SMALLEST + "benchmark: {comparisons: {P1: [m, mm]}}", "P1: the study has no 'mm'"),
        (SMALLEST + "benchmark: {comparisons: {P1: [m, m]}}", "a model with itself"),
        (SMALLEST + "review: {model: m, datasets: [d]}", "need its 'definition'"),
        (SMALLEST + "heads: {tasks: {a: {}}, chain: {gate: a, then: b}}", "'shared_question'"),
        (SMALLEST + "strategies: [logit]\nheads: {tasks: {d: {}}}", "Add that to 'strategies'"),
        ("", "needs keys such as"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_bad_study_is_refused_with_its_key_and_remedy(load, text, message):
    with pytest.raises(InputError, match=rf"(?s)study\.yaml.*{message}"):
        load(text)


def test_bare_words_and_numbers_keep_their_meaning(load):
    study = load(
        "name: 007\nmodels: {no: {id: a/b, revision: 0123, size: 500M}}\n"
        "datasets: {on: {path: 1.10}}\nimages: {max_side: null}"
    )
    assert (study.name, study.models["no"].revision, study.datasets["on"].path) == (
        "007",
        "0123",
        "1.10",
    )
    assert (study.models["no"].size, study.images.max_side) == (0.5, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_as_windows_saves_it(tmp_path, encoding):
    text = SMALLEST + "note: caf\xe9\nbenchmark: {target: 97%}\nsampling:\n  temperature: 0,5\n"
    (tmp_path / "s.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    study = load_study(tmp_path / "s.yaml")
    assert (study.note, study.benchmark.target, study.sampling.temperature) == (
        "caf\xe9",
        0.97,
        0.5,
    )


def test_a_preset_fills_in_what_the_study_leaves_out(load):
    model = load(SMALLEST.replace("a/b", "internlm/Intern-Decision-0.8B, lineage: Mine")).models[
        "m"
    ]
    assert (model.size, model.lineage, model.release) == (0.8, "Mine", "intern_decision")


def test_a_model_overrides_only_the_sampling_keys_that_it_names(load):
    study = load(SMALLEST.replace("a/b", "a/b, sampling: {n: 5}") + "sampling: {temperature: 1.5}")
    assert {"n": 5, "temperature": 1.5}.items() <= study.sampling_of("m").model_dump().items()


def test_data_is_looked_for_in_order(load, tmp_path, monkeypatch):
    assert data_roots(load(SMALLEST), tmp_path) == [tmp_path]
    monkeypatch.setenv("VLMCAL_DATA", str(tmp_path / "shared"))
    assert data_roots(load(SMALLEST), tmp_path) == [tmp_path / "shared", tmp_path]
    assert data_roots(load(SMALLEST + "data_root: own"), tmp_path) == [tmp_path / "own"]


def test_an_unsupported_analysis_is_skipped_or_if_asked_for_refused(load):
    assert results_of(load(SMALLEST)).skipped["comparison"] == "two models"
    with pytest.raises(InputError, match="'transfer' needs two data sets"):
        results_of(load(SMALLEST + "analyses: [transfer]"))


def test_the_papers_study_gets_every_analysis():
    results = results_of(load_study(REPOSITORY / "studies/medical.yaml"))
    assert results.analyses == [*MEDICAL, "data"]
    assert set(results.tables) == {*medical("tables"), "datasets", "replies"}
    assert set(results.figures) == set(medical("figures"))


def test_a_question_is_never_read_as_a_template():
    assert fill("{question} {form} {}", question="{form} \\1", form="x") == "{form} \\1 x {}"


def test_every_key_analysis_and_result_is_documented():
    documented = set(
        re.findall(r"\w+", "".join(p.read_text() for p in REPOSITORY.glob("docs/*.md")))
    )
    schema = Study.model_json_schema()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part["properties"]}
    shown = (
        name for kind in ("tables", "figures") for own in built_in(kind).values() for name in own
    )
    assert {*keys, *built_in("tables"), *shown} - documented == set()


def test_conda_environments_use_the_pinned_versions():
    pins = (REPOSITORY / "envs/pins.txt").read_text().lower().replace("_", "-").split()
    listed = re.findall(r"\S+==\S+", "".join(p.read_text() for p in REPOSITORY.glob("envs/*.yaml")))
    assert listed
    assert set(listed) <= set(pins)
