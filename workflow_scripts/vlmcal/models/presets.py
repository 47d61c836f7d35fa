"""What is known of the papers' models, by id, and of their architectures, by `model_type`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vlmcal.models.spec import ModelSpec

# Each id's pattern, and the billions of parameters that stand in it.
_LINEAGES: dict[str, tuple[str, list[float]]] = {
    "Qwen3-VL": ("Qwen/Qwen3-VL-{}B-Instruct", [2, 4, 8, 32]),
    "Qwen3.5": ("Qwen/Qwen3.5-{}B", [0.8, 2, 4, 9]),
    "Gemma 4": ("google/gemma-4-{}B-it", [12]),
    "InternVL3": ("OpenGVLab/InternVL3-{}B-hf", [2, 8, 38]),
    "Intern-Decision": ("internlm/Intern-Decision-{}B", [0.8, 2, 4]),
}
PRESETS: dict[str, dict[str, Any]] = {
    **{
        pattern.format(size): {"lineage": lineage, "size": size}
        | ({"release": "intern_decision"} if lineage == "Intern-Decision" else {})
        for lineage, (pattern, sizes) in _LINEAGES.items()
        for size in sizes
    },
    "Cloudflare/clef-flash": {"size": 9, "release": "clef"},
    "llava-hf/llava-v1.6-mistral-7b-hf": {"lineage": "LLaVA-NeXT", "size": 7},
    "llava-hf/llava-v1.6-34b-hf": {"lineage": "LLaVA-NeXT", "size": 34},
    "HuggingFaceTB/SmolVLM-256M-Instruct": {"lineage": "SmolVLM", "size": 0.256},
    "HuggingFaceTB/SmolVLM-500M-Instruct": {"lineage": "SmolVLM", "size": 0.5},
}
RELEASE_FILES = {"intern_decision": "inference.py", "clef": "joint_schema_model.py"}
# Asked for a letter, SmolVLM often spends its first token on "Answer".
LETTER_PREFIXES = {"idefics3": "Answer:", "smolvlm": "Answer:"}
TILING = {
    "internvl",
    "llava_next",
}  # these cut an image into tiles, on a grid that its size decides
GEMMA_BUDGETS, GEMMA_PIXELS_PER_TOKEN = (70, 140, 280, 560, 1120), 48 * 48


def fit_processor(processor: Any, model_type: str, spec: "ModelSpec") -> dict[str, Any]:
    """Set the image processor's attributes, and return those that were set."""
    images = processor.image_processor
    settings = _image_settings(model_type, images.to_dict(), spec)
    for name, value in settings.items():
        setattr(images, name, value)
    return settings


def _image_settings(model_type: str, shipped: dict[str, Any], spec: "ModelSpec") -> dict[str, Any]:
    """Attributes of the image processor. Any pixel budget is `max_side` squared."""
    if "do_image_splitting" in shipped:
        return {"do_image_splitting": spec.image_splitting}
    area = (spec.max_side or 0) ** 2
    if area and model_type in ("qwen3_vl", "qwen3_5"):  # whose "edges" are areas
        least = min(shipped["size"]["shortest_edge"], area)
        return {"size": {"shortest_edge": least, "longest_edge": area}}
    if area and model_type == "gemma4_unified":
        fitting = [tokens for tokens in GEMMA_BUDGETS if tokens * GEMMA_PIXELS_PER_TOKEN <= area]
        return {"max_soft_tokens": max(fitting, default=GEMMA_BUDGETS[0])}
    return {}
