"""Seeded walks of honest slips over one study, with four rules checked after each step.

1. What is stored is what was hashed.
2. `verify` passes only what it checked.
3. The lock covers all that can change a test result.
4. A label that has been seen stays seen.

`Walk` keeps its own account of what has happened, and asks vlmcal nothing to keep it.
"""

import json
import random
import shutil
from itertools import count
from typing import NamedTuple

import polars as pl
import pytest
import yaml
from PIL import Image

import replay
from project import invoke
from small_study import kinds, verify, why
from vlmcal.errors import InputError
from vlmcal.planning.making import make_plan
from vlmcal.study.loading import load_study

# Each edit is a file, with the bytes to replace in it. Making it a second time undoes it.
FILE_EDITS = {
    "labels": ("tints.csv", b"photos/7.png,Red?,yes", b"photos/7.png,Red?,no"),
    "groups": ("tints.csv", b"photos/2.png,Red?,no,van0", b"photos/2.png,Red?,no,van2"),
    "weights": ("model/model.safetensors", b'"pt"', b'"PT"'),
    "judge": ("judge/model.safetensors", b'"pt"', b'"PT"'),
    "photo": ("photos/5.png", b"IEND\xaeB`\x82", b"IEND\xaeB`\x82 retouched"),
}
STUDY_EDITS = {
    "resamples": lambda study: study["bootstrap"].update(resamples=49),
    "split": lambda study: study["datasets"]["tints"].update(split={"dev": 0.25, "test": 0.75}),
    "note": lambda study: study.update(note="A draft."),
    "table name": lambda study: study["datasets"]["tints"].update(path="tints, final.csv"),
    "typo": lambda study: study.update(bootsrap={}),
}
UNLOCKED = {"note", "table name"}
ASK_ANEW = {"weights", "judge", "photo"}  # a run would need a model, so no walk runs with these
RESULTS = ["scores.parquet", "report.html", "tables/splits.md", "tables/head_fits.csv"]
STORED = {  # with what `verify` calls a damaged one
    "readout/*.parquet": "edited",
    "sample/*.parquet": "edited",
    "records/*/*/*-0/*.json": "damaged",
    "verdicts/*/*.json": "damaged",
    "images/*/*/*.png": "damaged",
}


class Event(NamedTuple):
    number: int
    action: str
    edits: frozenset
    too_late: bool  # whether the test labels had been scored by then


class Walk:
    def __init__(self, finished, scratch, seed):
        self.random, self.scratch, self.numbers = random.Random(seed), scratch, count(1)
        self.folder, self.study = finished.copy(scratch / "0").folder, finished.file.read_text()
        self.jobs = why(finished.results / "report.html")["jobs"][::-1]
        self.first_scores, self.first_records = finished.scores(), records_in(finished.folder)
        self.first_images = {f.name: f.read_bytes() for f in self.store.glob("images/*/*/*.png")}
        self.edits = frozenset()
        self.events = (Event(0, "lock", self.edits, False),)
        self.backups = [(self.events, self.lock_file.read_bytes())]
        self.made_with = (self.edits, self.events)  # None once the results are deleted
        self.faults = {}  # of single files, by name
        self.study_is_away = self.lock_is_damaged = self.scored = self.work_is_gone = False

    file = property(lambda self: self.folder / "study.yaml")
    lock_file = property(lambda self: self.folder / "study.lock.json")
    results = property(lambda self: self.folder / "results/kept")
    store = property(lambda self: self.folder / "results/store")

    # What follows from the account.

    @property
    def is_readable(self):
        return not (self.study_is_away or self.lock_is_damaged or "typo" in self.edits)

    @property
    def unsealing(self):
        return next((event for event in self.events if event.action == "unseal"), None)

    @property
    def is_unrecorded(self):
        return bool(self.events) and self.edits - UNLOCKED != self.events[-1].edits - UNLOCKED

    @property
    def test_is_seen(self):
        """The other split moves development items, which the first run scored, into the test."""
        return self.scored or "split" in self.edits

    @property
    def can_plan(self):
        is_held = not self.unsealing and (self.is_unrecorded or self.test_is_seen)
        return self.is_readable and not is_held

    # Slips.

    def edit(self, name):
        if name in FILE_EDITS:
            file, *texts = FILE_EDITS[name]
            old, new = texts[::-1] if name in self.edits else texts
            file = self.table if file == "tints.csv" else self.folder / file
            assert old in file.read_bytes()
            file.write_bytes(file.read_bytes().replace(old, new, 1))
        table = self.table
        self.edits ^= {name}
        table.rename(self.table)
        if not self.study_is_away:
            self.write_study(self.file)

    @property
    def table(self):
        return self.folder / ("tints, final.csv" if "table name" in self.edits else "tints.csv")

    def write_study(self, file, **keys):
        study = yaml.safe_load(self.study)
        for name in self.edits & STUDY_EDITS.keys():
            STUDY_EDITS[name](study)
        file.write_text(yaml.safe_dump(study | keys, sort_keys=False))
        return file

    def move_the_study_file(self):
        self.study_is_away ^= True
        self.file.unlink() if self.study_is_away else self.write_study(self.file)

    def move_the_project(self):
        self.folder = self.folder.rename(self.scratch / f"moved {next(self.numbers)}")

    def copy_the_project(self):
        target = self.scratch / f"copy {next(self.numbers)}"
        self.folder = shutil.copytree(self.folder, target, copy_function=shutil.copy)

    def delete_work(self):
        shutil.rmtree(self.results / "work", ignore_errors=True)
        self.work_is_gone = True
        self.faults = {n: kind for n, kind in self.faults.items() if not n.startswith("work/")}

    def delete_the_ledger(self):
        """The store has another."""
        shutil.rmtree(self.results / "provenance", ignore_errors=True)

    def delete_the_results(self):
        shutil.rmtree(self.results, ignore_errors=True)
        self.faults = {n: kind for n, kind in self.faults.items() if n.startswith("../")}
        self.made_with = None

    def delete_heads(self):
        shutil.rmtree(self.results / "heads", ignore_errors=True)
        self.faults["heads/small"] = "missing"

    def spoil_a_result(self):
        name = self.random.choice(RESULTS)
        if not (file := self.results / name).exists():
            return
        how = self.random.choice(["delete", "append", "overwrite"])
        if how == "delete":
            file.unlink()
        elif how == "append":
            file.write_bytes(file.read_bytes() + b"\n")
        else:
            shutil.copy(self.results / "tables/datasets.csv", file)
        self.faults[name] = "missing" if how == "delete" else "edited"
        assert how == "delete" or not why(file)["unchanged"]

    def rotate_an_image_under_work(self):
        if files := sorted(self.results.glob("work/images/tints/shard-0/*.png")):
            with Image.open(file := self.random.choice(files)) as image:
                image.rotate(90).save(file)
            self.faults["work/images/tints/shard-0"] = "edited"

    def damage_the_store(self):
        pattern = self.random.choice(list(STORED))
        if files := sorted(self.store.glob(pattern)):
            file = self.random.choice(files)
            file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
            self.faults[f"../store/{file.relative_to(self.store)}"] = STORED[pattern]

    def delete_the_lock(self):
        self.lock_file.unlink(missing_ok=True)
        self.events, self.lock_is_damaged = (), False

    def damage_the_lock(self):
        if self.events:
            self.lock_file.write_text(self.lock_file.read_text().replace('"lock"', '"unseal"'))
            self.lock_is_damaged = True

    def restore_an_older_lock(self):
        self.events, content = self.random.choice(self.backups)
        self.lock_file.write_bytes(content)
        self.lock_is_damaged = False

    def overwrite_the_weights_after_planning(self):
        """The store is made to lack one photo's replies, so that a job turns to the model."""
        if not self.can_run or self.faults or self.work_is_gone or self.made_with is None:
            return
        plan = replay.start(self.file)
        job = next(job for job in self.jobs if job["rule"] == "readout")
        output = self.results / job["paths"][0]
        photo = pl.read_parquet(output)["image_id"][0]
        (view,) = self.store.glob(f"records/*/*/{photo}-0")
        moved = {path: path.rename(self.scratch / path.name) for path in (output, view)}
        self.edit("weights")
        with pytest.raises(InputError, match="changed after this run began"):
            replay.run_jobs(plan, [job])
        self.edit("weights")
        for path, aside in moved.items():
            assert not path.exists()
            aside.rename(path)

    # Commands, each of which must be refused exactly when the account says so.

    def protocol(self, action, allowed, *flags):
        results = self.results.parent
        invoke("protocol", action, self.file, *flags, "--results", results, status=2 - 2 * allowed)
        if allowed:
            self.events += (Event(next(self.numbers), action, self.edits, self.test_is_seen),)
            self.backups.append((self.events, self.lock_file.read_bytes()))

    def lock(self):
        self.protocol("lock", self.is_readable and not (self.events or self.test_is_seen))

    def amend(self):
        keeps_seal = bool(self.unsealing) or not self.test_is_seen
        allowed = self.is_readable and self.is_unrecorded and keeps_seal
        self.protocol("amend", allowed, "--reason", "A slip")

    def unseal(self):
        is_due = bool(self.events) and not (self.unsealing or self.is_unrecorded)
        self.protocol("unseal", self.is_readable and is_due)

    @property
    def can_run(self):
        return self.can_plan and bool(self.events) and not self.edits & ASK_ANEW

    def run(self):
        if self.edits & ASK_ANEW:
            return
        if not self.can_run:
            with pytest.raises(InputError):
                replay.start(self.file)
            return
        replay.run_jobs(replay.start(self.file), self.jobs)
        self.made_with, self.work_is_gone = (self.edits, self.events), False
        self.scored |= bool(self.unsealing)
        # A batch of records is set aside only when a job comes to read it.
        left = [n for n in self.faults if n.endswith(".json") and (self.results / n).exists()]
        self.faults = dict.fromkeys(left, "damaged")
        self.check_scores(pl.read_parquet(self.results / "scores.parquet"))

    def score_a_pilot_and_delete_it(self):
        """The same items under another name and with no protocol, as far as the scores."""
        if "typo" in self.edits or self.edits & ASK_ANEW or self.faults:
            return
        pilot = self.write_study(self.folder / "pilot.yaml", name="pilot", protocol={})
        last = [job["rule"] for job in self.jobs].index("score")
        jobs = [job for job in self.jobs[: last + 1] if job["rule"] not in ("statistics", "table")]
        replay.run_jobs(replay.start(pilot), jobs)
        shutil.rmtree(self.results.with_name("pilot"))
        pilot.unlink()
        self.scored = True

    # The four rules.

    def check_scores(self, scores):
        """Whatever was damaged and made again, the model's replies are those of the first run."""
        columns = ["image_id", "strategy", "confidence"]
        first, now = (s.select(columns).drop_nulls() for s in (self.first_scores, scores))
        both = first.join(now, on=columns[:2])
        assert both.height > 20
        assert both["confidence"].to_list() == pytest.approx(both["confidence_right"], abs=1e-4)
        if not self.unsealing:
            assert scores.filter(split="test")["correct"].count() == 0

    def check_the_store(self):
        assert records_in(self.folder) <= self.first_records
        for file in self.store.glob("images/*/*/*.png"):
            if f"../store/{file.relative_to(self.store)}" not in self.faults:
                assert file.read_bytes() == self.first_images[file.name]

    def check_verify(self):
        if self.made_with is None:
            return invoke("verify", self.results, status=2)
        found = kinds(verify(self.results))
        assert ("study" in found) == (not self.can_plan)
        is_current = self.can_plan and self.made_with == (self.edits, self.events)
        assert (not found) == (is_current and not self.faults)
        if is_current:
            assert {name: kind for name, kind in found.items() if kind != "stale"} == self.faults
        else:
            assert "report.html" in found
        if self.can_plan and (self.made_with[0] ^ self.edits) - {"note", "resamples"}:
            assert {"scores.parquet", "heads/small"} <= found.keys()
        return None

    def check_the_lock(self):
        if not self.is_readable:
            return
        arguments = (self.file, "--results", self.results.parent)
        status = json.loads(invoke("protocol", "status", *arguments, "--json").stdout)
        assert bool(status["unrecorded"]) == self.is_unrecorded
        is_sealed = bool(self.events) and not (self.unsealing or self.test_is_seen)
        assert (status["state"] == "sealed") == is_sealed
        if not self.can_plan:
            invoke("plan", *arguments, status=2)
        elif self.unsealing:
            plan = make_plan(load_study(self.file), self.file, self.results)
            is_as_unsealed = self.edits - UNLOCKED == self.unsealing.edits - UNLOCKED
            is_registered = is_as_unsealed and not self.unsealing.too_late
            assert (plan.protocol.standing("head_fits") == "pre-registered") == is_registered

    def check_what_was_seen(self):
        """A copy under a new name, with new results, cannot seal the same items."""
        if self.scored and "typo" not in self.edits:
            fresh = self.write_study(self.folder / "fresh.yaml", name="fresh")
            said = invoke("protocol", "lock", fresh, "--results", self.scratch / "new", status=2)
            assert "have been seen" in said.stderr
            fresh.unlink()

    def take(self, step):
        self.edit(step) if step in EDITS else getattr(self, step)()
        self.check_the_store()
        self.check_verify()
        self.check_the_lock()
        self.check_what_was_seen()

    def what_would_mend(self):
        """Without these, nearly every walk would soon be stuck with a study that cannot run."""
        steps = sorted(self.edits & {*ASK_ANEW, "typo", "split"})
        steps += ["move_the_study_file"] * self.study_is_away
        steps += ["restore_an_older_lock"] * (self.lock_is_damaged or not self.events)
        if self.is_readable and self.events and not self.can_plan:
            steps.append("amend" if self.is_unrecorded else "unseal")
        return steps or [
            "run" if self.made_with != (self.edits, self.events) or self.faults else None
        ]


def records_in(folder):
    """The key of each reply and verdict in a batch that can be read."""
    keys = set()
    for pattern in ("records/*/*/*/*.json", "verdicts/*/*.json"):
        for file in folder.glob(f"results/store/{pattern}"):
            if (text := file.read_text()).count("{") == text.count("}"):
                keys |= json.loads(text)["records"].keys()
    return keys


EDITS = [*FILE_EDITS, *STUDY_EDITS]
SLIPS = [
    *EDITS,
    *["move_the_study_file", "move_the_project", "copy_the_project", "delete_work"],
    *["delete_the_ledger", "delete_the_results", "delete_heads", "spoil_a_result"],
    *["rotate_an_image_under_work", "damage_the_store", "overwrite_the_weights_after_planning"],
    *["delete_the_lock", "damage_the_lock", "restore_an_older_lock"],
    *["lock", "amend", "unseal", "score_a_pilot_and_delete_it"],
]
WALKS = 4  # any further seed gives a further walk


@pytest.mark.parametrize("seed", range(WALKS))
def test_the_four_rules_hold_after_every_slip(sealed_run, tmp_path, seed):
    """Each four walks share out all the slips. Between slips, the user often mends something."""
    slips = random.Random(seed // WALKS).sample(SLIPS, len(SLIPS))[seed % WALKS :: WALKS]
    walk = Walk(sealed_run, tmp_path, seed)
    for slip in slips:
        print(slip)
        walk.take(slip)
        while walk.random.random() < 0.55 and (step := walk.random.choice(walk.what_would_mend())):
            print(f"  {step}")
            walk.take(step)


def test_scored_test_labels_are_not_sealed_again_by_any_handling_of_the_lock(sealed_run, tmp_path):
    walk = Walk(sealed_run, tmp_path, seed=0)
    for step in ("unseal", "run", "delete_the_results", "delete_the_lock", "lock"):
        walk.take(step)
    walk.backups = walk.backups[:1]
    for step in ("copy_the_project", "restore_an_older_lock", "run", "unseal"):
        walk.take(step)
    assert walk.unsealing.too_late
