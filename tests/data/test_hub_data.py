import json
import shutil

import datasets
import pytest
from huggingface_hub import constants, metadata_load

from mock_hub import mock_hub
from project import Project, closed_project, closed_rows, invoke
from published import benchmark_rows, parquet, picture
from vlmcal.data.hub_layout import choose_tables
from vlmcal.data.images import load_image
from vlmcal.errors import InputError
from vlmcal.planning.making import make_plan
from vlmcal.planning.stand_ins import awaited_datasets
from vlmcal.study.loading import load_study

OLD, NEW = "a" * 40, "b" * 40
CARD = b"""---
configs:
- config_name: art
  data_files:
  - {split: validation, path: art/validation-*}
  - {split: test, path: art/test-*}
  - {split: testmini, path: art/testmini-*}
- config_name: maps
  data_files: maps/*.parquet
---
"""
FILES = {
    "README.md": CARD,
    "figure.png": picture(99),
    "art/validation-00000-of-00001.parquet": parquet(benchmark_rows([0])),
    "art/test-00000-of-00002.parquet": parquet(benchmark_rows([1, 2])),
    "art/test-00001-of-00002.parquet": parquet(benchmark_rows([3])),
    "art/testmini-00000-of-00001.parquet": parquet(benchmark_rows([4, 5])),
    "maps/all.parquet": parquet(benchmark_rows(range(6, 10))),
}
TEST = {"subset": "art", "split": "test"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock_hub(tmp_path / "cache") as hub:
        hub.datasets["lab/quiz"], hub.tags["v1"] = {OLD: FILES}, OLD
        yield hub


@pytest.fixture
def study(tmp_path, tiny_folder):
    def write(**keys):
        datasets = {"d": {"format": "hub", "path": "lab/quiz"} | keys}
        Project(tmp_path).configure(
            name="s", models={"m": {"id": str(tiny_folder)}}, datasets=datasets, strategies=["swap"]
        )
        return tmp_path / "study.yaml"

    return write


def plan(file, fetch=True):
    return make_plan(load_study(file), file, file.parent / "results" / "s", fetch=fetch)


def upload(hub):
    changed = {"art/test-00001-of-00002.parquet": parquet(benchmark_rows([7, 8]))}
    hub.datasets["lab/quiz"][NEW] = FILES | changed


@pytest.mark.parametrize(
    ("keys", "numbers", "split"),
    [
        (TEST, [1, 2, 3], "test"),
        ({"subset": "art", "split": "validation"}, [0], "dev"),
        ({"subset": "art", "split": "dev"}, [0], "dev"),
        ({"subset": "art", "split": "testmini"}, [4, 5], None),
        ({"subset": "art", "hub_split": "testmini", "split": "dev"}, [4, 5], "dev"),
        ({"subset": "maps", "split": {"train": 1}}, [6, 7, 8, 9], "train"),
    ],
)
def test_only_the_chosen_split_is_fetched_and_read(hub, study, keys, numbers, split):
    made = plan(study(**keys))
    assert made.items["d"].select("question", "split").rows() == [
        (f"Which {n}?", split) for n in numbers
    ]
    assert sorted(hub.fetched) == ["README.md", *made.snapshots["d"].files]
    assert type(made).thawed(made.frozen().encode()).spec_of("d") == made.spec_of("d")


def test_a_commit_stays_pinned_until_the_study_names_another(hub, study):
    assert plan(study(**TEST)).snapshots["d"].commit == OLD
    upload(hub)
    hub.asked.clear()
    assert (plan(study(**TEST)).items["d"].height, hub.asked) == (3, [])
    assert plan(study(**TEST, revision=NEW)).items["d"].height == 4
    assert plan(study(**TEST, revision="v1")).snapshots["d"].commit == OLD


def test_the_lock_holds_the_commit_on_another_machine(hub, study, tmp_path):
    invoke("protocol", "lock", file := study(**TEST))
    upload(hub)
    for folder in ("results", "cache"):
        shutil.rmtree(tmp_path / folder)
    assert plan(file).snapshots["d"].commit == OLD
    with pytest.raises(InputError, match=r"revisions.\(data set d\)"):
        plan(study(**TEST, revision=NEW))


@pytest.mark.parametrize("listed", [True, False])
def test_check_fetches_and_then_no_network_is_needed(hub, study, tmp_path, monkeypatch, listed):
    file = study(**TEST)
    assert (awaited_datasets(load_study(file), file), hub.asked) == (["d"], [])
    counts = json.loads(invoke("check", file, "--json").stdout)["datasets"]
    assert counts == {"d": {"images": 3, "closed": 0, "open": 0, "choice": 3}}
    assert awaited_datasets(load_study(file), file) == []
    if not listed:  # as `load_dataset` leaves the cache
        shutil.rmtree(tmp_path / "cache/datasets--lab--quiz/trees")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.asked.clear()
    assert (plan(file).items["d"].height, hub.asked) == (3, [])
    next(tmp_path.glob("cache/*/snapshots/*/art/test-00001*")).unlink()
    with pytest.raises(InputError, match="not all of it"):
        plan(file)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "has the subsets art, maps. Choose one with 'subset'"),
        ({"subset": "arts"}, "no subset 'arts'.*Did you mean 'art'"),
        ({"subset": "art"}, "has the splits validation, test, testmini"),
        ({"subset": "art", "split": "train"}, "no split 'train', only validation, test, testmini"),
        (TEST | {"revision": "v9"}, "at revision 'v9' does not exist"),
        ({"path": "lab/quizz"}, "'lab/quizz' is not on the Hub"),
        ({"path": "../data/quiz"}, "must be a Hub id"),
        (TEST | {"path": "lab/closed"}, "is gated. Accept its terms at .*/datasets/lab/closed"),
    ],
)
def test_what_cannot_be_fetched_is_explained(hub, study, keys, message):
    hub.datasets["lab/closed"], hub.gated = {OLD: FILES}, {"lab/closed"}
    with pytest.raises(InputError, match=message):
        plan(study(**keys))


def test_a_folder_of_images_with_its_metadata(hub, study):
    row = b'{"file_name": "a.png", "question": "Is it?", "answer": "no"}'
    files = {"test/metadata.jsonl": row, "test/a.png": picture(0)}
    other = {"train/metadata.jsonl": row, "train/a.png": picture(1)}
    hub.datasets["lab/quiz"] = {OLD: files | other}
    assert plan(study(split="test")).items["d"]["image"].to_list() == ["test/a.png"]
    assert sorted(hub.fetched) == sorted(files)


@pytest.mark.parametrize(
    ("names", "subset", "split", "chosen"),
    [
        (
            ["data/test-00000-of-00001-ab12.parquet", "data/train-00000-of-00001.parquet"],
            None,
            "test",
            [0],
        ),
        (
            ["en/test/0000.parquet", "en/test/0001.parquet", "fr/test/0000.parquet"],
            "en",
            None,
            [0, 1],
        ),
        (["quiz.tsv", "dataset_infos.json"], None, None, [0]),
        (["quiz_en.tsv", "quiz_fr.tsv"], None, "quiz_fr", [1]),
        (["quiz_dev.tsv", "quiz_test.tsv"], None, "validation", [0]),
    ],
)
def test_without_a_card_the_names_of_files_decide(names, subset, split, chosen):
    assert choose_tables({}, names, subset, split)[2] == [names[n] for n in chosen]


def test_hub_data_is_asked_and_prepared_as_its_files_would_be(hub, tiny_folder, tmp_path):
    project = closed_project(tmp_path / "project", tiny_folder, shards=1)
    shares = {"split": {"dev": 0.5, "test": 0.5}}
    project.configure(datasets={"mine": {"path": "items.csv"} | shares})
    from_files = plan(project.file)
    rows = [
        {
            "image": [{"bytes": (project.folder / name).read_bytes()}],
            "question": text,
            "answer": answer,
        }
        for name, text, answer in closed_rows()
    ]
    rows.append(rows[0] | {"image": rows[0]["image"] * 2})
    hub.datasets["lab/quiz"] = {OLD: {"data/train-00000-of-00001.parquet": parquet(rows)}}
    dataset = {"format": "hub", "path": "lab/quiz", "skip": "several_images"}
    project.configure(datasets={"mine": dataset | shares})
    assert [job.digest for job in plan(project.file).model_jobs] == [
        job.digest for job in from_files.model_jobs
    ]

    project.run("work/images/mine/shard-0", "tables/datasets.csv")  # with HF_HUB_OFFLINE set
    for name, image_id in from_files.items["mine"].select("image", "image_id").rows():
        prepared = project.results / f"work/images/mine/shard-0/{image_id}.png"
        assert load_image(prepared) == load_image(project.folder / name)
    assert (project.results / "work/duplicates.parquet").exists()
    recorded = json.loads((project.results / "work/datasets/mine.prov.json").read_text())
    assert recorded["params"]["spec"]["snapshot"]["commit"] == OLD
    assert project.table("datasets").select("n", "several_images").rows() == [(6, 1)]


@pytest.mark.parametrize("card", [CARD, None])
def test_the_files_are_those_that_load_dataset_would_read(tmp_path, card):
    files = (
        FILES
        if card
        else {name.replace("art/", "data/"): own for name, own in FILES.items() if "art/" in name}
    )
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    described = metadata_load(tmp_path / "README.md") if card else {}
    for subset in ["art", "maps"] if card else ["default"]:
        builder = datasets.load_dataset_builder(
            str(tmp_path), subset, cache_dir=str(tmp_path / ".cache")
        )
        assert builder.config.data_files
        for split, theirs in builder.config.data_files.items():
            ours = choose_tables(described, list(files), subset, str(split))[2]
            assert [str(tmp_path / name) for name in ours] == list(theirs)
