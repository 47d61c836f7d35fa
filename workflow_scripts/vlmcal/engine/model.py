"""A vision-language model from transformers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from vlmcal.engine.chat import Chat
from vlmcal.engine.devices import choose_device, load_network
from vlmcal.engine.requests import Filters


@dataclass(frozen=True)
class Step:
    """The next-token logits and the final hidden state of each row, in float32 on the CPU."""

    logits: torch.Tensor
    hidden: torch.Tensor


class VisionLanguageModel:
    def __init__(self, folder: Path, dtype: str, device: str, image_splitting: bool) -> None:
        self.device = choose_device(device)
        self.network = load_network(AutoModelForImageTextToText, folder, dtype, self.device)
        self.processor: Any = AutoProcessor.from_pretrained(folder)
        self.tokenizer = self.processor.tokenizer
        self.chat = Chat(self.processor, self.tokenizer)
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = image_splitting

        shipped = self.network.generation_config
        ends = shipped.eos_token_id
        self.stop_tokens = {
            *(ends if isinstance(ends, list) else [ends]),
            self.tokenizer.eos_token_id,
        }
        # transformers' generate applies top-k 50 when a checkpoint says nothing.
        self.checkpoint_filters = Filters(
            shipped.top_p or 1.0,
            50 if shipped.top_k is None else shipped.top_k or None,
            shipped.repetition_penalty or 1.0,
        )

    def encode(self, image: Image, text: str) -> dict[str, Any]:
        encoded = self.processor(
            images=[image],
            text=[text],
            add_special_tokens=self.chat.adds_special_tokens(text),
            return_tensors="pt",
        )
        return dict(encoded.to(self.network.device, dtype=self.network.dtype))

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, device=self.network.device)

    def forward(self, **inputs: Any) -> tuple[Step, Any]:
        """One pass, and the cache after it. `logits_to_keep` says which positions are rows."""
        # The output layer's input is the final hidden state, at just the positions kept.
        seen: list[torch.Tensor] = []
        head = self.network.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
            output = self.network(**inputs, use_cache=True)
        logits, hidden = (x.flatten(end_dim=-2).float().cpu() for x in (output.logits, seen[0]))
        return Step(logits, hidden), output.cache
