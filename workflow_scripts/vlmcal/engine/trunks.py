"""A view's trunk: its prompt up to the end of the image, which all its requests share.

The cut comes after the image because Qwen feeds the image into several layers, and Gemma's image
tokens all attend to each other.
"""

from dataclasses import dataclass
from typing import Any

import torch
from PIL.Image import Image

from vlmcal.engine.model import VisionLanguageModel

_BY_TOKEN = ("input_ids", "attention_mask", "mm_token_type_ids", "token_type_ids")


@dataclass(frozen=True)
class Trunk:
    tokens: list[int]
    position: int  # of the next token. Qwen gives an image fewer positions than tokens
    state: Any


def trunk_inputs(model: VisionLanguageModel, image: Image) -> dict[str, torch.Tensor]:
    text = model.chat.text("?", image=True)
    inputs = model.encode(image, text)
    length = inputs["input_ids"].shape[1] - len(after_image(model, text))
    return {name: x[:, :length] if name in _BY_TOKEN else x for name, x in inputs.items()}


def after_image(model: VisionLanguageModel, text: str) -> list[int]:
    tokens: list[int] = model.tokenizer.encode(text, add_special_tokens=False)
    return tokens[tokens.index(model.network.config.image_token_id) + 1 :]


def next_positions(model: VisionLanguageModel, tokens: torch.Tensor) -> list[int]:
    """Read right after the trunks' pass: Qwen keeps its offsets on the module, until the next."""
    offsets = getattr(model.network.model, "rope_deltas", None)
    shifts = [0] * len(tokens) if offsets is None else offsets.flatten().tolist()
    return [tokens.shape[1] + int(shift) for shift in shifts]
