"""The names that a study may use for data, strategies and scores, with their modules."""

from typing import NamedTuple


class Role(NamedTuple):
    rule: str
    module: str  # in vlmcal.confidence.strategies


FORMATS = ["table", "scikit_image", "vqa_rad", "slake", "vqa_med_2019"]  # in vlmcal.data.formats
STRATEGIES = {
    "swap": Role("readout", "swap"),
    "logit": Role("readout", "logit"),
    "sampling": Role("sample", "sampling"),
    "sampling_cot": Role("sample", "sampling"),
    "vanilla": Role("verbalize", "verbalized"),
    "vanilla_cot": Role("verbalize", "verbalized"),
    "punish": Role("verbalize", "verbalized"),
    "top_k": Role("verbalize", "verbalized"),
    "two_stage": Role("verbalize", "verbalized"),
    "linguistic": Role("verbalize", "verbalized"),
}
ROLES = STRATEGIES | {
    "clean": Role("sample", "hallucination"),
    "perturbed": Role("perturb", "hallucination"),
}
HALLUCINATION_SCORES = {  # and the draws that each needs
    "vase": ["clean", "perturbed"],
    "semantic_entropy": ["clean"],
    "radflag": ["clean"],
}
CALIBRATORS = [  # in vlmcal.calibration.pipeline, which is too slow to import for a name
    "temperature_scaling",
    "platt",
    "platt_confidence",
    "isotonic",
    "histogram_binning",
    "hac_platt",
    "hac_platt_confidence",
    "hac_gate",
]
POOLED = "pooled"  # all data sets together
