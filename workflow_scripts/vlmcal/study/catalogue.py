"""The names that a study may use for data, strategies and scores, with their modules."""

from typing import NamedTuple


class Role(NamedTuple):
    rule: str
    module: str  # in vlmcal.confidence.strategies


class Format(NamedTuple):
    needs: tuple[str, ...] = ()  # of CLASS_KEYS
    takes: tuple[str, ...] = ()


CLASS_KEYS = ("question", "classes", "other_classes")
_BY_CLASS = Format(("question", "classes"), ("other_classes",))
FORMATS = {  # in vlmcal.data.formats
    **dict.fromkeys(["table", "scikit_image"], Format((), ("question",))),
    **dict.fromkeys(["vqa_rad", "slake", "vqa_med_2019"], Format()),
    **dict.fromkeys(["pope", "gqa"], Format()),
    **dict.fromkeys(["folders", "roboflow_csv", "roboflow_coco"], _BY_CLASS),
    "open_images": Format(("question", "classes")),
    "abo": Format((), ("question", "classes")),
}
BACKENDS = ("transformers", "mlx", "openai")  # in vlmcal.engine.<name>_backend
RELEASED = "released"
STRATEGIES = {
    RELEASED: Role("readout", "released"),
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
    "traced": Role("sample", "traced"),
    "contrast": Role("sample", "traced"),
    "verdict": Role("verbalize", "verdict"),
    "rating": Role("sample", "rating"),
}
VERBALIZED = [name for name, role in STRATEGIES.items() if role.rule == "verbalize"]
READOUTS = [name for name, role in STRATEGIES.items() if role.rule == "readout"]
HALLUCINATION_SCORES = {  # and the draws that each needs
    "vase": ["clean", "perturbed"],
    "semantic_entropy": ["clean"],
    "radflag": ["clean"],
    **dict.fromkeys(["mean_nll", "max_nll", "nll_spread", "probe"], ["traced"]),  # noqa: RUF024
    "image_contrast": ["contrast"],
}
SAMPLED_SCORES = [name for name, roles in HALLUCINATION_SCORES.items() if "clean" in roles]
PROBE = "probe"  # the one score that is fitted, and so has no column of its own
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
UNCALIBRATED = "uncalibrated"
POOLED = "pooled"  # all data sets together
DECISIVE = "decisive"  # the test set on which a head passes or fails
INTERIM, REGISTERED, EXPLORATORY = "development interim", "pre-registered", "exploratory"
