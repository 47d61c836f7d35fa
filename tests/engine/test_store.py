import json

import pytest
from huggingface_hub import constants

from vlmcal.atomic import atomic
from vlmcal.data.memo import DigestMemo
from vlmcal.engine.records import Records
from vlmcal.errors import InputError
from vlmcal.models import hardware, snapshots
from vlmcal.models.finder import ModelFinder


def test_two_writers_lose_nothing_and_the_first_counts(tmp_path):
    one, other = Records(tmp_path), Records(tmp_path)
    one.add({"a": 1, "both": "first"})
    other.add({"b": 2, "both": "second"})
    assert [Records(tmp_path)[key] for key in ("a", "b", "both")] == [1, 2, "first"]


@pytest.mark.parametrize(
    "damage", [lambda t: t[:-9], lambda t: t.replace("0.25", "0.75"), lambda t: ""]
)
def test_a_damaged_batch_is_reported_and_the_others_kept(tmp_path, capsys, damage):
    Records(tmp_path).add({"a": 0.25})
    (file,) = tmp_path.iterdir()
    Records(tmp_path).add({"b": 1})
    file.write_text(damage(file.read_text()))
    assert ("a" in Records(tmp_path), "b" in Records(tmp_path)) == (False, True)
    assert f"{file} is damaged" in capsys.readouterr().err


def test_a_store_from_a_newer_version_is_refused(tmp_path):
    (tmp_path / "batch.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer vlmcal"):
        Records(tmp_path)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def fail():
        with atomic(tmp_path / "file") as draft:
            draft.write_text("half")
            raise OSError("disk full")

    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"file": "old"}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Adds a snapshot to an offline model cache."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def add(commit, main=False):
        folder = tmp_path / "models--a--b" / "snapshots" / commit
        folder.mkdir(parents=True)
        for name in ("config.json", "model.safetensors"):
            (folder / name).write_text('{"model_type": "x"}')
        if main:
            (folder.parents[1] / "refs").mkdir(exist_ok=True)
            (folder.parents[1] / "refs" / "main").write_text(commit)

    return add


def revision(folder, model_id="a/b", purpose="any", fetch=True):
    finder = ModelFinder(folder, folder / "pins.json", {}, DigestMemo(), fetch=fetch)
    found, _ = finder.find(model_id, None, purpose)
    finder.download_weights()
    return found


def test_a_cache_of_pinned_snapshots_serves_offline_and_a_missing_model_is_named(cache, tmp_path):
    cache("1" * 40)
    assert revision(tmp_path) == "1" * 40
    with pytest.raises(InputError, match=r"'a/other'.*HF_HUB_OFFLINE"):
        revision(tmp_path, "a/other")
    assert revision(tmp_path, "a/other", fetch=False) == "not-downloaded:a/other@main"


def test_a_study_keeps_its_revision_when_the_hub_moves_on(cache, tmp_path):
    cache("1" * 40, main=True)
    revision(tmp_path)
    cache("2" * 40, main=True)
    assert revision(tmp_path) == "1" * 40
    (tmp_path / "pins.json").unlink()
    assert revision(tmp_path) == "2" * 40


@pytest.mark.parametrize(
    ("purpose", "needed"), [("vlm", "image processor"), ("nli", "entailment"), ("llm", "chat")]
)
def test_a_model_of_the_wrong_sort_is_refused_before_it_loads(cache, tmp_path, purpose, needed):
    cache("1" * 40)
    with pytest.raises(InputError, match=needed):
        revision(tmp_path, purpose=purpose)


def test_a_folders_revision_is_its_content(cache, tmp_path):
    cache("1" * 40)
    folder = snapshots.cached_snapshot("a/b", None)
    before = revision(tmp_path, str(folder))
    assert revision(tmp_path, folder.rename(tmp_path / "moved").name) == before
    (tmp_path / "moved" / "model.safetensors").write_text(json.dumps("tuned"))
    assert revision(tmp_path, "moved") != before


@pytest.mark.parametrize(
    ("device", "gpu", "cpu_bfloat16", "dtype"),
    [
        ("auto", 9.0, False, "bfloat16"),
        ("auto", 7.5, True, "float16"),
        ("auto", None, True, "bfloat16"),
        ("cpu", 9.0, False, "float32"),
        ("cuda", None, False, "bfloat16"),
    ],
)
def test_precision_suits_the_device_that_will_run(monkeypatch, device, gpu, cpu_bfloat16, dtype):
    monkeypatch.setattr(hardware, "_cuda_capability", lambda: gpu)
    monkeypatch.setattr(hardware, "_cpu_has_bfloat16", lambda: cpu_bfloat16)
    monkeypatch.setattr(hardware, "_is_apple_silicon", lambda: False)
    assert hardware.automatic_dtype(device) == dtype


def test_weights_under_a_stale_index_count_once_all_their_shards_are_there(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors.index.json").write_text(
        '{"weight_map": {"w": "old.safetensors"}}'
    )
    for number, whole in ((1, False), (2, True)):
        (tmp_path / f"model-0000{number}-of-00002.safetensors").touch()
        assert snapshots.has_weights(tmp_path) == whole
