"""A vision-language model from transformers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor

from vlmcal.engine.chat import Chat
from vlmcal.engine.requests import Filters

IMAGES_PER_PASS = {"cpu": 1, "mps": 1, "cuda": 8}  # one image already fills a CPU
IMAGE_TOKENS_PER_PASS = 4096  # and so many fill a GPU


@dataclass(frozen=True)
class Step:
    """The next-token logits and the final hidden state of each row, on the model's device."""

    logits: Tensor
    hidden: Tensor


def send(device: torch.device, *arrays: NDArray[Any]) -> list[Tensor]:
    """Arrays of one type reach the device in one transfer, for which the host does not wait."""
    whole = torch.from_numpy(np.concatenate([array.ravel() for array in arrays]))
    parts = whole.to(device, non_blocking=device.type == "cuda").split([a.size for a in arrays])
    return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]


def _last(hidden: Tensor) -> Tensor:
    return hidden[:, -1]


class VisionLanguageModel:
    def __init__(self, network: Any, processor: Any) -> None:
        self.network, self.processor = network, processor
        self._first_device: torch.device = network.device
        self.device: str = network.device.type
        self.images_per_pass = IMAGES_PER_PASS.get(self.device, 1)
        # The processor sets its tokenizer's padding, which is unsafe while another thread uses it.
        self.tokenizer = deepcopy(processor.tokenizer)
        self.chat = Chat(processor, self.tokenizer)
        generation = network.generation_config.to_dict()
        self.stop_tokens = self.chat.stop_tokens(generation.get("eos_token_id"))
        self.checkpoint_filters = Filters.shipped(generation)

    def encode(self, image: Image, text: str) -> dict[str, Tensor]:
        """On the CPU."""
        encoded = self.processor(
            images=[image],
            text=[text],
            add_special_tokens=self.chat.adds_special_tokens(text),
            return_tensors="pt",
        )
        return dict(encoded.to(dtype=self.network.dtype))

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self._first_device)

    def send(self, *arrays: NDArray[Any]) -> list[Tensor]:
        return send(self._first_device, *arrays)

    def images_in_a_pass(self, tokens_each: int) -> int:
        return max(1, min(self.images_per_pass, IMAGE_TOKENS_PER_PASS // tokens_each))

    def forward(
        self, rows: Callable[[Tensor], Tensor] = _last, /, **inputs: Any
    ) -> tuple[Step, Any]:
        """One pass, and the cache after it. `rows` picks from the final hidden states."""
        kept: list[Tensor] = []

        def keep(_: Any, arguments: tuple[Tensor]) -> Tensor:
            kept.append(rows(arguments[0]))
            return kept[0][None]

        placed = {k: self.tensor(x) if isinstance(x, Tensor) else x for k, x in inputs.items()}
        # The output layer's input is the final hidden state, and it need see no other position.
        with self.network.get_output_embeddings().register_forward_pre_hook(keep):
            output = self.network(**placed)
        return Step(output.logits[0], kept[0]), output.get("cache")

    @contextmanager
    def encoding_once(self) -> Iterator[None]:
        """Within the block, the vision encoder does not run again on inputs that it just had."""
        inner = self.network.model
        encode = inner.get_image_features
        last: list[Any] = []  # the inputs and the output

        def remembering(*given: Any, **named: Any) -> Any:
            tensors = [x for x in (*given, *named.values()) if isinstance(x, Tensor)]
            if not (
                last and len(last[0]) == len(tensors) and all(map(torch.equal, last[0], tensors))
            ):
                last[:] = tensors, encode(*given, **named)
            return last[1]

        inner.get_image_features = remembering
        try:
            yield
        finally:
            del inner.get_image_features

    def score_without_image(self, texts: list[str], replies: list[list[int]]) -> list[list[float]]:
        """The log-probability of each token of each reply."""
        adds = self.chat.adds_special_tokens
        prompts = [self.tokenizer.encode(text, add_special_tokens=adds(text)) for text in texts]
        whole = [torch.tensor(p + reply[:-1]) for p, reply in zip(prompts, replies, strict=True)]
        places = [
            (row, len(prompts[row]) - 1 + i)
            for row, reply in enumerate(replies)
            for i in range(len(reply))
        ]
        row, column = torch.tensor(places).T
        # A causal model cannot see padding on the right, so it needs no mask.
        tokens = torch.nn.utils.rnn.pad_sequence(whole, batch_first=True)
        step, _ = self.forward(
            lambda hidden: hidden[row, column], input_ids=tokens, use_cache=False
        )
        wanted = torch.tensor([token for reply in replies for token in reply])
        logprobs = step.logits.float().log_softmax(dim=1)[torch.arange(len(wanted)), wanted].cpu()
        return [part.tolist() for part in logprobs.split([*map(len, replies)])]
