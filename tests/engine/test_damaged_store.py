"""A damaged file of the store is noticed, set aside and made again."""

import errno
import json
import math
import os
import shutil
import stat
from pathlib import Path

import polars as pl
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from project import noise_image
from vlmcal.data import memo
from vlmcal.data.images import load_image
from vlmcal.data.memo import DigestMemo
from vlmcal.digests import file_digest, path_digest
from vlmcal.engine import finished
from vlmcal.engine.finished import set_aside_damaged_outputs, was_lost
from vlmcal.engine.prepared import PreparedImages
from vlmcal.engine.records import Records
from vlmcal.errors import InputError, exit_on_input_error
from vlmcal.provenance import sidecar
from vlmcal.provenance.ledger import Ledger
from vlmcal.snakemake_glue.cache import copy_linked_results, set_aside_damaged_entries


@pytest.fixture(autouse=True)
def every_file_is_remembered(monkeypatch):
    monkeypatch.setattr(memo, "SETTLED_NANOSECONDS", -(10**9))


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def record_of(job_id, *outputs):
    job = {"rule": "r", "stage": "s", "code_digest": "c", "wildcards": {}, "params": {}}
    record = sidecar.begin(job | {"inputs": {}, "parents": []}) | {"id": job_id}
    written = {output.name: path_digest(output) for output in outputs}
    return record | {"outputs": written, "paths": list(written), "finished": record["started"]}


def stored_output(store, name="a", logprob=-1.0):
    file = store / "readout" / f"{name}.parquet"
    file.parent.mkdir(exist_ok=True)
    pl.DataFrame({"logprobs": [[logprob]]}).write_parquet(file, metadata={"job_id": name})
    Ledger(store).add(record := record_of(name, file))
    sidecar.write(file.with_suffix(".prov.json"), record)
    return file


def edit_a_value(file):
    pl.DataFrame({"logprobs": [[-2.0]]}).write_parquet(file, metadata={"job_id": file.stem})


def lose_its_records(file):
    shutil.rmtree(file.parents[1] / "provenance")
    file.with_suffix(".prov.json").unlink()


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (cut_short, "not a whole Parquet file"),
        (lambda file: file.write_bytes(b""), "not a whole Parquet file"),
        (edit_a_value, "not those that its job wrote"),
        (lambda file: pl.read_parquet(file).write_parquet(file), "not those that its job wrote"),
        (lambda file: shutil.copy(file.with_stem("b"), file), "not those that its job wrote"),
        (lambda file: stored_output(file.parents[1], logprob=math.nan), "NaN"),
        (lose_its_records, "cannot be checked"),
    ],
)
def test_a_damaged_output_is_named_and_set_aside(tmp_path, capsys, damage, fault):
    file, other = stored_output(tmp_path), stored_output(tmp_path, "b")
    set_aside_damaged_outputs(tmp_path, [file, other])
    assert (file.exists(), was_lost(file)) == (True, False)
    damage(file)
    content = file.read_bytes()
    set_aside_damaged_outputs(tmp_path, [file, other])
    warning = capsys.readouterr().err
    assert (f"warning: {file} " in warning, fault in warning) == (True, True)
    assert (file.exists(), was_lost(file), other.exists()) == (False, True, True)
    assert Path(f"{file}.damaged").read_bytes() == content


@pytest.mark.parametrize("name", ["readout/a.prov.json", "provenance/a.json"])
def test_an_outputs_sidecar_and_its_ledger_entry_mend_each_other(tmp_path, name):
    file, whole = stored_output(tmp_path), (tmp_path / name).read_text()
    cut_short(tmp_path / name)
    set_aside_damaged_outputs(tmp_path, [file])
    assert (file.exists(), (tmp_path / name).read_text()) == (True, whole)


def test_an_output_that_was_supplied_from_outside_is_left_alone(tmp_path):
    (file := tmp_path / "readout/a.parquet").parent.mkdir()
    pl.DataFrame({"text": ["yes"]}).write_parquet(file)
    set_aside_damaged_outputs(tmp_path, [file])
    assert list(file.parent.iterdir()) == [file]


def test_planning_opens_no_output_that_has_passed_before(tmp_path, monkeypatch):
    files, read = [stored_output(tmp_path, name) for name in "abc"], []
    set_aside_damaged_outputs(tmp_path, files[:2])
    monkeypatch.setattr(finished, "file_digest", lambda f: read.append(f) or file_digest(f))
    set_aside_damaged_outputs(tmp_path, files)
    assert read == files[2:]


def test_a_run_makes_damaged_outputs_again_from_the_records(closed_run, tmp_path):
    project = closed_run.copy(tmp_path / "project")
    store = project.folder / "results/store"
    (output,) = store.glob("readout/*.parquet")
    image = min(store.glob("images/*/*/*.png"))
    whole = image.read_bytes()
    assert {file.stat().st_nlink for file in closed_run.results.glob("work/images/*/*/*")} == {1}
    for file in (output, image):
        cut_short(file)
    shutil.rmtree(project.results / "work/images")
    assert f"{output} is damaged" in project.run("--until", "readout").stderr
    requests = json.loads(output.with_suffix(".prov.json").read_text())["requests"]
    is_sound = sidecar.beside(output)[1]["outputs"][output.name] == file_digest(output)
    assert (requests["computed"], is_sound, image.read_bytes()) == (0, True, whole)
    assert pl.read_parquet(output).equals(
        pl.read_parquet(closed_run.folder / output.relative_to(project.folder))
    )


@pytest.fixture
def prepared(tmp_path):
    """The images of a store, one photo, its work copy and its file in the store."""
    noise_image(photo := tmp_path / "photo.png", 0)
    images, image_id = PreparedImages(tmp_path / "store", 20), file_digest(photo)
    (copy := tmp_path / f"{image_id}.png").write_bytes(images.prepare(photo, image_id))
    (stored,) = tmp_path.glob("store/images/*/*/*.png")
    return images, photo, copy, stored


def rotate(file):
    """As a viewer that keeps the metadata would."""
    with Image.open(file) as image:
        text = PngInfo()
        for key, value in image.text.items():
            text.add_text(key, value)
        image.rotate(180).save(file, pnginfo=text)


def swap_for_another(file):
    noise_image(other := file.with_name("other.png"), 1)
    file.write_bytes(PreparedImages(file.parent, 20).prepare(other, file_digest(other)))


@pytest.mark.parametrize("damage", [cut_short, rotate, swap_for_another])
def test_a_damaged_image_is_set_aside_and_prepared_again(prepared, damage):
    images, photo, copy, stored = prepared
    damage(stored)
    assert images.prepare(photo, copy.stem) == stored.read_bytes() == copy.read_bytes()
    assert Path(f"{stored}.damaged").exists()


def test_an_image_without_a_digest_is_prepared_again_in_silence(prepared, capsys):
    images, photo, copy, stored = prepared
    load_image(photo, 20).save(stored)
    assert images.prepare(photo, copy.stem) == stored.read_bytes() == copy.read_bytes()
    assert capsys.readouterr().err == ""


def test_a_rotated_work_image_never_reaches_a_model(prepared, capsys):
    images, photo, copy, stored = prepared
    rotate(copy)
    assert images.loader(copy.parent)(copy.stem) == load_image(photo, 20)
    assert f"{copy} was edited" in capsys.readouterr().err
    stored.unlink()
    with pytest.raises(InputError, match=r"was edited or lost\. Delete its folder"):
        images.loader(copy.parent)(copy.stem)


def test_a_photo_that_changed_after_planning_is_not_prepared(prepared):
    images, photo, copy, stored = prepared
    stored.unlink()
    noise_image(photo, 1)
    with pytest.raises(InputError, match=f"{photo} changed after this run began"):
        images.prepare(photo, copy.stem)
    assert not stored.exists()


def test_a_damaged_batch_is_set_aside(tmp_path):
    Records(tmp_path).add({"a": 1})
    (file,) = tmp_path.iterdir()
    cut_short(file)
    assert "a" not in Records(tmp_path)
    assert [found.name for found in tmp_path.iterdir()] == [f"{file.name}.damaged"]


@pytest.mark.parametrize(
    "damage", [lambda text, own: text.replace(own, "0" * 64), lambda text, own: text[:-5]]
)
def test_a_damaged_memo_misnames_nothing(tmp_path, damage):
    (file := tmp_path / "file").write_text("content")
    first = DigestMemo(path := tmp_path / "memo.json")
    own = first.digest(file)
    first.save()
    path.write_text(damage(path.read_text(), own))
    assert DigestMemo(path).digest(file) == own
    assert Path(f"{path}.damaged").exists()


@pytest.fixture
def forbid(monkeypatch):
    """Makes a file another user's, with mode 0600. A mode alone would not stop root."""
    forbidden, opened = set(), Path.open

    def guarded(path, *given, **named):
        if path in forbidden:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        return opened(path, *given, **named)

    monkeypatch.setattr(Path, "open", guarded)
    return forbidden.add


def test_another_users_files_are_passed_over_or_bring_a_remedy(tmp_path, prepared, forbid, capsys):
    Records(folder := tmp_path / "records").add({"a": 1})
    (batch,), output = folder.iterdir(), stored_output(tmp_path)
    images, photo, copy, stored = prepared
    for file in (batch, output, stored):
        forbid(file)
    assert "a" not in Records(folder)
    Records(folder).add({"a": 2})
    assert (Records(folder)["a"], batch.exists()) == (2, True)
    assert capsys.readouterr().err.count(f"{batch} cannot be read") == 1
    assert images.prepare(photo, copy.stem) == copy.read_bytes()

    with pytest.raises(SystemExit, match="2"), exit_on_input_error():
        set_aside_damaged_outputs(tmp_path, [output])
    assert f"permission denied for {output}. Ask its owner" in capsys.readouterr().err


@pytest.mark.parametrize(("umask", "modes"), [(0o002, {0o664, 0o775}), (0o077, {0o600, 0o700})])
def test_new_files_honour_the_umask(tmp_path, umask, modes):
    noise_image(photo := tmp_path / "photo.png", 0)
    store, before = tmp_path / "store", os.umask(umask)
    try:
        Records(store / "records").add({"a": 1})
        PreparedImages(store, 20).prepare(photo, file_digest(photo))
        set_aside_damaged_outputs(store, [stored_output(store)])
    finally:
        os.umask(before)
    assert {stat.S_IMODE(path.stat().st_mode) for path in store.rglob("*")} == modes


@pytest.mark.parametrize("damaged", ["a.csv", "a.prov.json", "b_folder/head.json"])
def test_results_are_copied_out_of_the_cache_and_its_damaged_entries_set_aside(tmp_path, damaged):
    cache, results = tmp_path / "cache", tmp_path / "results"
    table, folder = cache / f"{'a' * 64}.csv", cache / f"{'b' * 64}_folder"
    for made in (folder, results):
        made.mkdir(parents=True)
    for file in (table, folder / "head.json", cache / f"{'c' * 64}.bam"):
        file.write_text("content")
    sidecar.write(table.with_suffix(".prov.json"), record_of("a", table))
    sidecar.write(cache / f"{'b' * 64}_sidecar.json", record_of("b", folder))
    (results / "table.csv").symlink_to(table)
    (results / "heads").symlink_to(folder)
    copy_linked_results(results, tmp_path)
    set_aside_damaged_entries(tmp_path)
    cut_short(cache / (damaged[0] * 63 + damaged))
    set_aside_damaged_entries(tmp_path)
    assert [path.name[0] for path in cache.glob("*.damaged")] == [damaged[0]] * 2
    assert {(results / name).read_text() for name in ("table.csv", "heads/head.json")} == {
        "content"
    }
