"""Downloading models from a mock Hub that drops connections, keeps gates and lists huge files."""

import errno
import json
import os

import pytest

from mock_hub import COMMIT, DESCRIPTIONS, mock_hub
from vlmcal.data import room
from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.models import snapshots
from vlmcal.models.finder import ModelFinder

SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
FILES = DESCRIPTIONS | {
    "model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(SHARDS))}).encode(),
    "merges.txt": b"merges",
    "onnx/model.safetensors": b"for another runtime",
    SHARDS[0]: b"first half",
    SHARDS[1]: b"the second half",
}


@pytest.fixture
def hub(tmp_path):
    with mock_hub(tmp_path / "cache") as hub:
        hub.models = {"lab/one": FILES, "lab/two": FILES}
        yield hub


def fetch(folder, *model_ids, revision=None):
    finder = ModelFinder(folder, folder / "pins.json", {}, DigestMemo(), fetch=True)
    for model_id in model_ids:
        finder.find(model_id, revision, "vlm")
    finder.download_weights()


@pytest.mark.parametrize("revision", [None, COMMIT])
@pytest.mark.parametrize("dropped", [SHARDS[1], "merges.txt"])
def test_a_dropped_download_is_explained_and_resumed(hub, tmp_path, dropped, revision):
    hub.dropped = {dropped}
    with pytest.raises(InputError, match=r"'lab/one'.* broke off .* Finished files are kept"):
        fetch(tmp_path, "lab/one", revision=revision)
    assert snapshots.cached_snapshot("lab/one", revision) is None
    assert not (tmp_path / "pins.json").exists()

    arrived = set(hub.fetched) - {dropped}
    hub.dropped, hub.fetched = set(), []
    fetch(tmp_path, "lab/one", revision=revision)
    folder = snapshots.cached_snapshot("lab/one", revision)
    wanted = {name: content for name, content in FILES.items() if "/" not in name}
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == wanted
    assert (dropped in hub.fetched, arrived & set(hub.fetched)) == (True, set())


def test_no_weights_are_fetched_unless_all_the_models_fit(hub, tmp_path, monkeypatch):
    each = len(b"merges" + b"first half" + b"the second half")
    monkeypatch.setattr(room, "room_in", lambda _: room.Room(0, 2 * each - 1, None))
    with pytest.raises(InputError, match=r"the models would take .*cache has .* \$HF_HOME"):
        fetch(tmp_path, "lab/one", "lab/two")
    assert not set(SHARDS) & set(hub.fetched)

    fetch(tmp_path, "lab/one")
    monkeypatch.setattr(room, "room_in", lambda _: room.Room(0, each, None))
    fetch(tmp_path, "lab/one", "lab/two")  # what is in the cache takes no more room
    assert snapshots.cached_snapshot("lab/two", None)


def test_the_real_disk_is_asked(hub, tmp_path):
    hub.claimed_sizes[SHARDS[0]] = 900 * 10**15
    with pytest.raises(InputError, match=r"would take 9e\+05 TB"):
        fetch(tmp_path, "lab/one")


def test_a_gated_model_and_an_unknown_one_have_their_own_remedies(hub, tmp_path):
    hub.gated = {"lab/one"}
    with pytest.raises(InputError, match=r"'lab/one' is gated\. Accept its terms .*hf auth login"):
        fetch(tmp_path, "lab/one")
    with pytest.raises(InputError, match=r"'lab/tow' is not a folder.*Check the spelling"):
        fetch(tmp_path, "lab/tow")


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (OSError(errno.EDQUOT, os.strerror(errno.EDQUOT)), "has no room for"),
        (RuntimeError(f"I/O error: {os.strerror(errno.ENOSPC)} (os error 28)"), "has no room for"),
        (RuntimeError("Data processing error: CAS service error"), "broke off"),
        (PermissionError(errno.EACCES, "Permission denied"), "in which you may write"),
    ],
)
def test_other_faults_of_a_download_are_explained(hub, monkeypatch, error, words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(snapshots, "snapshot_download", fail)
    with pytest.raises(InputError, match=words):
        snapshots.download("lab/one", None, snapshots.EVERYTHING)
