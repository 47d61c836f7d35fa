"""The lock covers every setting and item column, except those that are shown to decide nothing."""

import json
import shutil
from typing import get_args

import polars as pl
import pytest
from pydantic import BaseModel, create_model

from locking import HEADER, make_study, registry, rows, run, scores_of, standing, start_run
from plugged import METHODS
from project import Project, invoke, write_table
from stored_cases import cases
from synthetic import plan_of
from vlmcal.data.datasets import ITEM_SCHEMA, reload_items
from vlmcal.data.memo import DigestMemo
from vlmcal.data.questions import questions_of
from vlmcal.engine.stored import records_folder
from vlmcal.errors import InputError
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.protocol.terms import UNLOCKED, UNLOCKED_COLUMNS, StudyTerms
from vlmcal.stages.label import Settings as LabelSettings
from vlmcal.strategies.asking import list_asks
from vlmcal.study.dataset import Dataset
from vlmcal.study.schema import Study

ADDRESS = "http://127.0.0.1:9/v1"  # planned for, and never asked
SERVED = {"id": "x", "backend": "openai", "revision": "v1", "server": {"base_url": ADDRESS}}
EVERY_SECTION = {
    "name": "s",
    "models": {"a": {"id": "a/b", "sampling": {"n": 3}}, "b": {"id": "a/c"}},
    "assistants": {"served": SERVED},
    "datasets": {"d": {"path": "t", "definition": "x", "split": "test", "sample": {"test": 1}}},
    "imports": {"i": {"path": "t", "columns": {"id": "x"}, "models": {"c": {"size": 7}}}},
    "review": {"model": "a", "datasets": ["d"]},
    "benchmark": {"comparisons": {"P": ["a", "b"]}, "incumbent": {"model": "a"}},
    "heads": {
        "tasks": {"x": {"secondary": {"other": ["d"]}}, "y": {}},
        "shared_question": "Both?",
        "chain": {"gate": "x", "then": "y"},
        "baseline": {"model": "a"},
    },
    "rivals": {"models": ["served"]},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = make_study(tmp_path_factory.mktemp("terms"), assistants={"served": SERVED})
    edit(project, "datasets.cars.definition", "Be strict.")
    project.configure(review={"model": "served", "datasets": ["cars"]})
    (project.folder / "theirs.csv").write_text("model,id,confidence,correct\nc,1,0.5,1\n")
    project.configure(imports={"theirs": {"path": "theirs.csv", "models": {"c": {"size": 7}}}})
    registry(project).lock()
    return project


@pytest.fixture
def locked(original, tmp_path):
    return Project(shutil.copytree(original.folder, tmp_path / "copy"))


def edit(project, key, value):
    study = part = project.study
    *path, last = key.split(".")
    for name in path:
        part = part[name]
    part[last] = value
    project.configure(**study)


def terms(study, items=None):
    return StudyTerms.of(study, items or {}, {}, {})


def sections_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        inner = (sections_in(field.annotation) for field in annotation.model_fields.values())
        return {annotation}.union(*inner)
    return set().union(*map(sections_in, get_args(annotation)))


def variants(value, field=None):
    """Each way to change one thing in `value`, with the section and the key that hold it."""
    if isinstance(value, BaseModel):
        for name in type(value).model_fields:
            for place, other in variants(getattr(value, name), (type(value), name)):
                yield place, value.model_copy(update={name: other})
    elif isinstance(value, dict):
        yield field, dict(list(value.items())[1:]) if value else {"new": {}}
        for name, entry in value.items():
            yield from ((place, value | {name: other}) for place, other in variants(entry, field))
    elif isinstance(value, list | tuple):
        yield field, value[1:] + value[:1] if len(value) > 1 else [*value, "new"]
    else:
        yield field, "other" if value is None or isinstance(value, str) else int(not value)


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_every_key_of_the_schema_is_locked_or_listed(monkeypatch):
    monkeypatch.setattr(Study, "used_plugins", [])  # a varied name is that of nothing registered
    study = Study.model_validate(EVERY_SECTION)
    before, noticed, unnoticed = terms(study).values, set(), set()
    free = {(section, key) for section, keys in UNLOCKED.items() for key in keys}
    for place, other in variants(study):
        (noticed if terms(other).changes_since(before) else unnoticed).add(place)
    protocol = type(study.protocol)
    assert unnoticed == free - {(Study, "protocol")} | {(protocol, "sealed"), (protocol, "lock")}
    leaves = {
        (section, key)
        for section in sections_in(Study)
        for key, field in section.model_fields.items()
        if not sections_in(field.annotation)
    }
    assert leaves - noticed - unnoticed == set(), "add the new section to EVERY_SECTION"


@pytest.mark.parametrize("column", ITEM_SCHEMA)
def test_every_item_column_is_locked_or_listed(column):
    study = Study.model_validate(EVERY_SECTION)
    item = dict.fromkeys(ITEM_SCHEMA) | {"item_id": "1", "split": "test"}
    other = ["other"] if ITEM_SCHEMA[column] == pl.List(pl.String) else "other"
    before, after = (
        terms(study, {"d": pl.DataFrame([row], schema=ITEM_SCHEMA)})
        for row in (item, item | {column: other})
    )
    assert bool(after.changes_since(before.values)) == (column not in UNLOCKED_COLUMNS)


def test_a_later_key_or_column_breaks_no_lock_until_it_is_used(original):
    later_dataset = create_model("Dataset", __base__=Dataset, captions=(dict[str, str], {}))
    later = create_model(
        "Study", __base__=Study, sources=(list[str], []), datasets=(dict[str, later_dataset], ...)
    )
    items = plan_of(original).items["cars"]
    before = terms(Study.model_validate(EVERY_SECTION), {"d": items}).values

    def changes(options, **keys):
        wider = items.with_columns(options=pl.lit(options, pl.List(pl.String)))
        return terms(later.model_validate(EVERY_SECTION | keys), {"d": wider}).changes_since(before)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(UNLOCKED, later, UNLOCKED[Study])
        patch.setitem(UNLOCKED, later_dataset, UNLOCKED[Dataset])
        assert changes(None) == changes([], sources=[]) == []
        assert changes(["A"], sources=["mine.csv"]) == [
            "items.d.dev.options",
            "items.d.test.options",
            "sources",
        ]


def moved(project, old, new, key, value=None):
    (project.folder / old).rename(project.folder / new)
    edit(project, key, value or new)


def move_photos(project, key, also=()):
    (project.folder / "elsewhere").mkdir()
    for file in [*project.folder.glob("*.bmp"), *(project.folder / name for name in also)]:
        file.rename(project.folder / "elsewhere" / file.name)
    edit(project, key, "elsewhere")


def rename_a_photo(project):
    (project.folder / "3.bmp").rename(project.folder / "three.bmp")
    table = project.folder / "cars.csv"
    table.write_text(table.read_text().replace("\n3.bmp", "\nthree.bmp"))


def setting(key, value):
    return lambda project: edit(project, key, value)


def load_a_plugin_that_is_not_used(project, **keys):
    (project.folder / "methods.py").write_text(METHODS)
    project.configure(plugins=["methods.py"], **keys)


HARMLESS = {
    "Study.plugins": load_a_plugin_that_is_not_used,
    "Study.settings": lambda p: load_a_plugin_that_is_not_used(
        p, settings={"yeses": {"weight": 2}}
    ),
    "Study.name": setting("name", "other"),
    "Study.note": setting("note", "Hello"),
    "Study.data_root": lambda p: move_photos(p, "data_root", ["cars.csv", "theirs.csv"]),
    "Study.shards": setting("shards", 3),
    "Study.protocol": lambda p: moved(p, "study.lock.json", "l", "protocol", {"lock": "l"}),
    "Model.id": lambda p: moved(p, "a", "renamed", "models.a.id"),
    "Model.label": setting("models.a.label", "Model A"),
    "Model.revision": setting("models.a.revision", "main"),
    "Model.trust_code": setting("models.a.trust_code", True),
    "Model.device": setting("models.a.device", "cpu"),
    "Model.batch_size": setting("models.a.batch_size", 1),
    "Model.fast_path": setting("models.a.fast_path", False),
    "Server.base_url": setting("assistants.served.server.base_url", f"{ADDRESS}/moved"),
    "Server.extra_body": setting("assistants.served.server.extra_body", {}),
    "Server.api_key_env": setting("assistants.served.server.api_key_env", "OTHER"),
    "Server.concurrency": setting("assistants.served.server.concurrency", 1),
    "Server.timeout": setting("assistants.served.server.timeout", 5),
    "Dataset.path": lambda p: moved(p, "cars.csv", "autos.csv", "datasets.cars.path"),
    "Dataset.images": lambda p: move_photos(p, "datasets.cars.images"),
    "Dataset.download": setting("datasets.cars.download", True),
    "Dataset.credit": setting("datasets.cars.credit", "By the garage"),
    "Import.credit": setting("imports.theirs.credit", "By another lab"),
    "Import.path": lambda p: moved(p, "theirs.csv", "other.csv", "imports.theirs.path"),
    "ImportedModel.label": setting("imports.theirs.models.c.label", "Model C"),
    "Judge.device": setting("judge.device", "cpu"),
    "Judge.batch_size": setting("judge.batch_size", 1),
    "Judge.corrections": lambda p: (
        (p.folder / "checks").mkdir() or edit(p, "judge.corrections", "checks")
    ),
    "Review.sheets": setting("review.sheets", "done"),
    "image": rename_a_photo,
}


def what_decides_results(project):
    """The items, the key of every request, and the settings of the stages that compute."""
    plan = plan_of(project)
    items = plan.items["cars"]
    questions = questions_of(items, 1)
    requests = {
        ask.request.key(job.settings.model)
        for job in plan.model_jobs
        if job.purpose != "measured"
        for ask in list_asks(questions, job.settings)
    }

    def params(rule, **wildcards):
        return describe_job(plan, rule, wildcards)["params"]

    judge = params("judge")
    judge["judge"] = {
        k: v for k, v in (judge["judge"] or {}).items() if k not in ("device", "batch_size")
    }
    stages = [params("score"), params("cluster"), params("apply_heads", model="a")]
    stages += [
        params("statistics", statistic=name) for name in ("dev_vs_test", "arms", "head_arms")
    ]
    imported = [*plan.imports["theirs"].files.values()]
    return items.drop("image").rows(), requests, judge, stages, plan.verdicts, imported


@pytest.fixture(scope="module")
def as_locked(original):
    return what_decides_results(original)


def test_nothing_is_unlocked_without_being_shown_harmless():
    free = {f"{section.__name__}.{key}" for section, keys in UNLOCKED.items() for key in keys}
    assert free | UNLOCKED_COLUMNS == HARMLESS.keys()


@pytest.mark.parametrize("key", HARMLESS)
def test_an_unlocked_setting_changes_no_request_item_or_computation(locked, as_locked, key):
    HARMLESS[key](locked)
    assert what_decides_results(locked) == as_locked


def regroup(project):
    """Two groups swap a photo. Both are in the test split, so no item changes its side."""
    table = project.folder / "cars.csv"
    swapped = {"30.bmp": "car17", "34.bmp": "car15"}
    kept = pl.read_csv(table).rows()
    write_table(table, [(*row[:4], swapped.get(row[0], row[4])) for row in kept], HEADER)


def overwrite(name):
    return lambda project: (project.folder / name / "model.safetensors").write_text("retrained")


def reorder_models(project):
    project.configure(models=dict(reversed(project.study["models"].items())))


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (regroup, "items.cars.test.group"),
        (overwrite("judge"), "revisions.(judge)"),
        (overwrite("embedder"), "revisions.(embedder)"),
        (setting("heads.tasks.rust", {}), "heads.tasks.rust"),
        (setting("models.a.sampling", {}), "models.a.sampling"),
        (setting("assistants.served.server.extra_body", {"seed": 1}), "revisions.served"),
        (setting("assistants.served.revision", "v2"), "revisions.served"),
        (reorder_models, "models.(names)"),
    ],
)
def test_a_change_is_refused_until_it_is_amended(locked, change, key):
    change(locked)
    refused = invoke("plan", locked.file, "--results", locked.folder / "results", status=2)
    assert f"- {key}: " in refused.stderr
    registry(locked).amend("On purpose.")
    assert plan_of(locked).protocol.unrecorded == []


def test_a_job_on_a_compute_node_reads_the_same_protocol(original):
    plan = plan_of(original)
    assert Plan.model_validate_json(plan.frozen()).protocol == plan.protocol


def test_a_models_own_sampling_key_counts_even_at_its_default():
    def study(own):
        models = {"a": {"id": "a/b", "sampling": own}}
        given = {"name": "s", "models": models, "datasets": {"d": {"path": "t"}}}
        return Study.model_validate(given | {"sampling": {"n": 5}})

    assert [study(own).sampling_of("a").n for own in ({}, {"n": 20})] == [5, 20]
    assert terms(study({"n": 20})).changes_since(terms(study({})).values)


def test_an_empty_task_added_after_unsealing_is_exploratory(tmp_path):
    project = make_study(tmp_path)
    registry(project).lock()
    registry(project).unseal()
    assert plan_of(project).protocol.standing("heads") == "pre-registered"
    edit(project, "heads.tasks.rust", {})
    assert plan_of(project).protocol.standing("heads") == "exploratory"


def test_unsealing_fixes_the_precision_that_auto_came_to(tmp_path):
    project = make_study(tmp_path, models={"a": {"id": "a"}})
    registry(project).lock()
    plan = plan_of(project)
    records_folder(
        plan.site.store, plan.models.vision["a"].model_copy(update={"dtype": "float16"})
    ).mkdir(parents=True)
    registry(project).unseal()
    shutil.rmtree(plan.site.store)
    assert plan_of(project).models.vision["a"].dtype == "float16"


def test_data_sets_share_their_groups_only_if_they_are_related(tmp_path):
    project = make_study(tmp_path, heads=None, analyses=[])
    tables = {"dent": rows()[:40:2], "rust": rows()[1:40:2]}
    tables["other"] = [(*row[:4], f"car{n // 2}") for n, row in enumerate(rows()[40::2])]
    for name, own in tables.items():
        write_table(tmp_path / f"{name}.csv", own, HEADER)
    project.configure(datasets={name: {"path": f"{name}.csv"} for name in tables})
    plan = plan_of(project)
    dent, rust, other = (set(items["group"]) for items in plan.items.values())
    assert (len(dent), len(other), dent == rust, dent & other) == (10, 10, True, set())
    label = LabelSettings.of(plan, dataset="rust")
    again = reload_items(label.spec, [tmp_path], DigestMemo(), label.content, labels=True)
    assert again.equals(plan.items["rust"])


def with_first_lock(folder, events):
    """The study under a lock that the first release made: locked, and then unsealed."""
    project = make_study(folder)
    lock = cases("first_lock")
    (folder / "study.lock.json").write_text(json.dumps(lock | {"events": lock["events"][:events]}))
    return project


def status(project):
    arguments = [project.file, "--results", project.folder / "results", "--json"]
    return json.loads(invoke("protocol", "status", *arguments).stdout)


def test_a_first_version_lock_holds_and_says_what_it_does_not_cover(tmp_path):
    project = with_first_lock(tmp_path, 2)
    run(project)
    assert standing(project) == "pre-registered"
    assert "the items' groups and ids" in status(project)["uncovered"]
    regroup(project)
    assert standing(project) == "pre-registered"
    registry(project).amend("Cover the rest.")
    overwrite("judge")(project)
    assert status(project)["since_unsealing"] == ["revisions.(judge)"]


def test_a_first_version_lock_notices_an_empty_task_and_a_label(tmp_path):
    project = with_first_lock(tmp_path, 2)
    edit(project, "heads.tasks.rust", {})
    table = tmp_path / "cars.csv"
    table.write_text(table.read_text().replace("30.bmp,Dented?,no", "30.bmp,Dented?,yes"))
    assert status(project)["since_unsealing"] == ["heads.tasks.rust", "items.cars.test"]


def test_an_amendment_extends_a_first_version_lock(tmp_path):
    project = with_first_lock(tmp_path, 1)
    registry(project).amend("Cover the rest.")
    assert status(project)["uncovered"] == []
    regroup(project)
    with pytest.raises(InputError, match=r"items\.cars\.test\.group"):
        plan_of(project)


@pytest.mark.parametrize("known_from", ["scores", "lock"])
def test_a_first_version_lock_keeps_its_splits_and_folds_when_the_table_moves(tmp_path, known_from):
    project = with_first_lock(tmp_path, 1)
    if known_from == "scores":
        scores_of(start_run(project)).write_parquet(project.results / "scores.parquet")
    else:
        registry(project).unseal()
    moved(project, "cars.csv", "autos.csv", "datasets.cars.path")
    plan = plan_of(project)
    groups = plan.items["cars"].unique("group").sort("group")
    assert groups["group"].to_list() == sorted(f"cars.csv/car{n}" for n in range(20))
    assert "".join(split[0] for split in groups["split"]) == "dddddddtdtdtdtdtttdd"
    assert plan.protocol.unrecorded == []
