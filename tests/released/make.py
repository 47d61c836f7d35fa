"""Have a released vlmcal store one file of each kind, and describe its interface.

    git worktree add ../released COMMIT
    PYTHONPATH=../released/workflow_scripts:tests/helpers python \\
        tests/released/make.py tests/released/COMMIT

A fixture is made once, when its commit is released. It is never made again with later code.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from typer.testing import CliRunner

import vlmcal
from interface import describe
from small_models import save_judge, save_vision_model
from vlmcal.cli.app import app
from vlmcal.decider.request_guard import Limits
from vlmcal.decider.server import make_app
from vlmcal.study.methods import Calibration

PHOTOS, DECIDER_PHOTOS = 48, 120
UNRELATED_SEED = 1
STUDY = {
    "name": "kept",
    "models": {"small": {"id": "model", "dtype": "float32", "batch_size": 1}},
    "datasets": {"tints": {"path": "tints.csv", "split": {"dev": 0.5, "test": 0.5}}},
    "strategies": ["swap", "logit", "sampling", "vanilla"],
    "hallucination": ["vase"],
    "hallucination_scoring": {"clean_draws": 2, "embedder": {"id": "judge"}},
    "perturbation": {"views": 1},
    "sampling": {"n": 3, "max_tokens": 2},
    "verbalized": {"max_tokens": 2, "force_confidence": True},
    "judge": {"id": "judge", "dtype": "float32"},
    "calibration": {"methods": ["platt"], "folds": 2},
    "bootstrap": {"resamples": 99},
    "heads": {"tasks": {"red": {}}},
    "protocol": {"sealed": True},
    "analyses": ["posthoc", "head_fits"],
}
FITS = {
    "certified": ["labels.csv", "--target", "0.8"],
    "readout": ["unrelated.csv"],  # on which a head does no better
    "chained": ["labels.csv", "--task", "red", "--task", "blue", "--chain", "red", "blue"],
}


def main(out):
    scratch = tempfile.mkdtemp()  # which stays, to be looked at, if anything fails
    os.chdir(scratch)
    os.environ |= {"HF_HUB_OFFLINE": "1"}
    save_vision_model(Path("model"))
    save_judge(Path("judge"))
    write_data()
    expected = {"decisions": fit_deciders(), "calibrated": fit_calibrators()}
    Path("expected.json").write_text(json.dumps(expected))
    run_study()
    (out / "interface.json").write_text(json.dumps(describe_interface(), indent=1) + "\n")
    forget_this_machine()
    pack(out / "stored.tar.xz")
    shutil.rmtree(scratch)


def command(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output


def write_table(name, header, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def write_data():
    """Odd photos are reddish. In the study, each three photos in a row form a group."""
    Path("photos").mkdir()
    for n in range(DECIDER_PHOTOS):
        noise = np.random.default_rng(n).integers(40, size=(8, 8, 3))
        pixels = noise + np.array([200 * (n % 2), 60, 200 * (n % 4 // 2)])
        Image.fromarray(pixels.astype(np.uint8)).save(f"photos/{n}.png")
    rows = [(f"photos/{n}.png", n % 2, n % 2, n % 4 // 2) for n in range(DECIDER_PHOTOS)]
    write_table("labels.csv", ["image", "answer", "red", "blue"], rows)
    chance = np.random.default_rng(UNRELATED_SEED).integers(2, size=DECIDER_PHOTOS)
    rows = [(f"photos/{n}.png", answer) for n, answer in enumerate(chance)]
    write_table("unrelated.csv", ["image", "answer"], rows)
    rows = [
        (f"photos/{n}.png", "Red?", ("no", "yes")[n % 2], f"van{n // 3}", "red")
        for n in range(PHOTOS)
    ]
    rows += [
        (f"photos/{n}.png", "Which colour?", "green", f"van{n // 3}", "hue")
        for n in range(0, PHOTOS, 8)
    ]
    write_table("tints.csv", ["image", "question", "answer", "group", "family"], rows)


def run_study():
    Path("study.yaml").write_text(yaml.safe_dump(STUDY, sort_keys=False))
    command("protocol", "lock", "study.yaml")
    amended = STUDY | {"bootstrap": {"resamples": 199}}
    Path("study.yaml").write_text(yaml.safe_dump(amended, sort_keys=False))
    command("protocol", "amend", "study.yaml", "--reason", "More resamples")
    shutil.copy("study.lock.json", "sealed.lock.json")
    command("protocol", "unseal", "study.yaml")
    command("run", "study.yaml", "--cores", "1")
    command("verify", "results/kept")


def fit_deciders():
    decisions = {}
    os.environ["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    for name, flags in FITS.items():
        folder = f"deciders/{name}"
        model = ["--model", "model", "--dtype", "float32"]
        command("fit", *flags, "--question", "Is it red?", *model, "--out", folder)
        decider = vlmcal.Decider.load(folder)
        decisions[name] = {n: decider.decide(f"photos/{n}.png") for n in range(8)}
    return decisions


def fit_calibrators():
    random = np.random.default_rng(0)
    confidence, score = random.random((2, 200))
    correct = random.random(200) < confidence * (1 - score / 2)
    query = {"confidences": [0, 0.2, 0.5, 0.9, 1], "hallucination_scores": [0.1, 0.9, 0.5, 0, 1]}
    calibrated = {}
    for method in Calibration().methods:
        pipeline = vlmcal.CalibrationPipeline(method).fit(confidence, correct, score)
        pipeline.save(f"calibrators/{method}.json")
        calibrated[method] = query | {"result": pipeline.transform(**query).tolist()}
    return calibrated


def describe_interface():
    served = make_app(vlmcal.Decider.load("deciders/certified"), Limits(None, 1000, 1))
    # The model rules and the judge get their names as the workflow loads.
    program = [sys.executable, "-c", "from vlmcal.cli.app import app; app()"]
    listed = subprocess.check_output([*program, "run", "study.yaml", "--list-rules"], text=True)
    return describe(served) | {"rules": sorted(re.findall(r"^\w+", listed, re.MULTILINE))}


def forget_this_machine():
    """Drop the logs and caches, and make the absolute paths that remain relative."""
    for pattern in ("**/.snakemake", "results/*/logs"):
        for folder in list(Path().glob(pattern)):
            shutil.rmtree(folder)
    for memo in list(Path().rglob("memo.json")):
        memo.unlink()
    here = os.fsencode(Path.cwd())
    for file in filter(Path.is_file, Path().rglob("*")):
        if here in (content := file.read_bytes()):
            print(f"Made the paths in {file} relative.")
            file.write_bytes(content.replace(here + b"/", b""))


def pack(file):
    with tarfile.open(file, "w:xz", preset=9) as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=without_owner)


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
