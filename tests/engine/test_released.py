"""The released readouts, against stand-ins that offer the publishers' documented calls."""

import math
import shutil

import pytest

import architectures
from project import closed_project
from synthetic import plan_of
from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError
from vlmcal.models.finder import ModelFinder
from vlmcal.study.model import Model

BACKBONE = """
from __future__ import annotations
from dataclasses import dataclass
from types import SimpleNamespace
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

@dataclass
class Asked:  # which fails unless the module was registered before it ran
    text: str

def backbone(folder, dtype):
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    return model.eval(), AutoProcessor.from_pretrained(folder)

def number(request):
    assert request["state"] == "One photo."
    assert request["questions"]["answer"]["type"] == "noul"
    return int(Asked(request["questions"]["answer"]["instructions"]).text[-2])
"""
INTERN_DECISION = """
class DecisionEngine:
    def __init__(self, folder, *, device, dtype):
        model, processor = backbone(folder, getattr(torch, dtype))
        self.backend = SimpleNamespace(model=model, processor=processor)

    def predict(self, request):
        (path,) = request["images"]
        assert isinstance(path, str) and Image.open(path).size == (20, 15)
        return {"answers": {"answer": {"noul": number(request) / 5, "probabilities": [0.5, 0.5]}}}
"""
CLEF = """
class Joint:
    def __call__(self, batch):
        return [[torch.tensor([10.0 * batch["number"], 3.0])]]

def load_release_model(folder, device, dtype):
    assert isinstance(dtype, torch.dtype)
    joint = Joint()
    joint.language_model, processor = backbone(folder, dtype)
    joint.language_model.config.text_config.use_cache = False
    return joint, processor

def encode_record(tokenizer, request, *, processor):
    assert tokenizer is processor.tokenizer and request["images"][0].size == (20, 15)
    return number(request)

def collate_records(records, pad_token_id, device):
    return {"number": records[0]}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    base = architectures.save(architectures.qwen3_5, folder / "base")
    models = {"base": {"id": "base", "dtype": "float32"}}
    for name, file, code in (
        ("intern_decision", "inference.py", INTERN_DECISION),
        ("clef", "joint_schema_model.py", CLEF),
    ):
        (shutil.copytree(base, folder / name) / file).write_text(BACKBONE + code)
        models[name] = {"id": name, "dtype": "float32", "release": name, "trust_code": True}
    project = closed_project(
        folder, base, models=models, strategies=["released", "swap"], images={"max_side": 20}
    )
    project.run("scores.parquet")
    return project


def test_each_is_read_by_its_own_code_with_no_clipping(project):
    released = project.scores().filter(strategy="released").sort("question")
    assert set(released["model"]) == {"intern_decision", "clef"}
    assert released.filter(model="intern_decision")["p_yes"].to_list() == pytest.approx(
        [n / 5 for n in range(6)]
    )
    assert math.isfinite(released["logit_yes"].abs().max())
    assert released.filter(model="clef")["logit_yes"].to_list() == pytest.approx(
        [10 * n - 3 for n in range(6)]
    )
    assert plan_of(project).study.readouts == {
        "base": "swap",
        "intern_decision": "released",
        "clef": "released",
    }


def test_their_backbones_get_the_letter_readout_on_the_fast_path(project):
    swap = project.scores().filter(strategy="swap")
    for model in ("intern_decision", "clef"):
        assert swap.filter(model=model)["logit_yes"].to_list() == pytest.approx(
            swap.filter(model="base")["logit_yes"].to_list(), abs=1e-6
        )
    assert [job["self_check"]["passed"] for job in project.model_sidecars().values()] == [True] * 3


@pytest.mark.parametrize(
    "given",
    [{}, {"trust_code": True}, {"trust_code": True, "revision": "main"}, {"revision": "a" * 40}],
)
def test_code_runs_only_with_consent_and_a_pinned_commit(tmp_path, given):
    finder = ModelFinder(tmp_path, None, {}, DigestMemo(), fetch=True)
    with pytest.raises(InputError, match=r"'revision' to the full commit.*'trust_code: true'"):
        finder.resolve(Model(id="Cloudflare/clef-flash", **given), 640)
