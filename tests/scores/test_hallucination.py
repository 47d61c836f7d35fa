import math

import numpy as np
import polars as pl
import pytest

from stored_cases import cases
from vlmcal import hallucination_scores
from vlmcal.judging.embedding import cluster_draws, embed_with

SCORES = ("semantic_entropy", "radflag", "vase")


@pytest.mark.parametrize("case", cases("hallucination"))
def test_scores_match_the_reference(case):
    draws = {key: value for key, value in case.items() if key not in SCORES}
    assert hallucination_scores(**draws) == pytest.approx({s: case[s] for s in SCORES}, abs=1e-5)


def test_full_agreement_scores_zero_even_if_improbable():
    assert hallucination_scores(7, [7, 7], [7], [-900, -900], [-900]) == dict.fromkeys(SCORES, 0)


@pytest.mark.parametrize(
    ("clean", "logprobs", "cause"),
    [([], [], "empty"), ([0], [-1, -1], "lengths"), ([0], [0.5], "logs"), ([0], [math.nan], "NaN")],
)
def test_bad_draws_are_refused(clean, logprobs, cause):
    with pytest.raises(ValueError, match=cause):
        hallucination_scores(0, clean, [0], logprobs, [-1])


def clusters(kind, answers, embed):
    same = dict.fromkeys(["model", "dataset", "image_id", "question"], "x")
    frame = pl.DataFrame(
        same | {"kind": kind, "role": "clean", "mean_logprob": -1.0, "answer": answers}
    )
    return cluster_draws(frame, embed, 0.85)["cluster"].to_list()


def test_open_draws_cluster_by_connected_components():
    angles = {"a": 0, "b": 0.5, "c": 1.0, "d": 2.0}  # cos 0.5 = 0.88 and cos 1 = 0.54

    def embed(texts):
        return np.array([[math.cos(angles[t]), math.sin(angles[t])] for t in texts])

    assert clusters("open", ["c", "d", None, "a", "b"], embed) == [0, 1, -1, 0, 0]


def test_closed_draws_cluster_as_yes_no_or_other_without_a_model():
    assert clusters("closed", ["yes", None, "no", "yes", None], None) == [1, -1, 0, 1, -1]


def test_the_real_embedder_joins_spellings_and_parts_organs(hub):
    folder = hub("sentence-transformers/all-MiniLM-L6-v2")
    found = clusters(
        "open", ["chest x-ray", "chest x ray", "liver"], lambda t: embed_with(folder, t)
    )
    assert found[0] == found[1] != found[2]
