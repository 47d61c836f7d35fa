"""`vlmcal calibrate`, on scores from no model of ours."""

import json
import subprocess
import sys

import numpy as np
import pytest

from project import invoke, write_table
from vlmcal import CalibrationPipeline, evaluate_calibration


def test_its_figures_are_the_librarys_and_it_loads_no_torch(tmp_path):
    random = np.random.default_rng(0)
    percent, doubt = random.integers(60, 100, 1500), random.random(1500).round(3)
    correct, groups = (
        random.random(1500) < percent / 100 - doubt / 2,
        [str(n // 3) for n in range(1500)],
    )
    rows = zip((f"{p}%" for p in percent), correct, doubt, groups, strict=True)
    write_table(tmp_path / "t.csv", rows, ["Confidence", "correct", "hallucination", "group"])
    script = "import sys; from vlmcal.cli.app import app; "
    script += "app(standalone_mode=False); assert 'torch' not in sys.modules"
    subprocess.run(
        [sys.executable, "-c", script, "calibrate", "t.csv", "--out", "out"],
        cwd=tmp_path,
        check=True,
    )

    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert len(metrics) == 9
    for name in ("raw", "isotonic", "hac_gate"):
        method = None if name == "raw" else name
        assert metrics[name] == evaluate_calibration(
            correct, percent / 100, 15, method, hallucination_scores=doubt, groups=groups
        )
    saved = CalibrationPipeline.load(tmp_path / "out/calibrator.json")
    assert saved.method == min(metrics, key=lambda name: metrics[name]["brier"])
    again = CalibrationPipeline(saved.method).fit(percent / 100, correct, doubt)
    assert saved.transform([0.9], [0.2]) == pytest.approx(again.transform([0.9], [0.2]))
    assert {file.name for file in tmp_path.glob("out/*.png")} == {
        "reliability.png",
        "accuracy_vs_coverage.png",
    }


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (
            "95,1",
            [],
            "line 2: 'confidence' is 95, not between 0 and 1. A percentage needs its % sign",
        ),
        ("0.9,1\nNaN,0", [], "line 3: 'confidence' is 'NaN'"),
        ("0.9,", [], "line 2: 'correct' is ''"),
        ("0.9,1\n" * 9, [], "one class"),
        ("0.9,1", ["--method", "hac_gate"], "needs a 'hallucination' column"),
    ],
)
def test_bad_scores_are_named(tmp_path, text, flags, message):
    (tmp_path / "t.csv").write_text(f"confidence,correct\n{text}")
    assert (
        message
        in invoke(
            "calibrate", tmp_path / "t.csv", "--out", tmp_path / "out", *flags, status=2
        ).stderr
    )
    assert not (tmp_path / "out").exists()
