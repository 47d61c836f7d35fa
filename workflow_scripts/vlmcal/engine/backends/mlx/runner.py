"""Load a model with mlx-vlm, and give its logits to the engine's own sampler."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from transformers import AutoProcessor

from vlmcal.engine.batches import answer_batch
from vlmcal.engine.chat import Chat
from vlmcal.engine.model import Step
from vlmcal.engine.paths import Prompt
from vlmcal.engine.requests import Filters, Request, View
from vlmcal.engine.runner import PreparedView, Record
from vlmcal.errors import InputError, install_hint
from vlmcal.models.presets import fit_processor
from vlmcal.models.snapshots import model_folder, read_json
from vlmcal.models.spec import ModelSpec


@contextmanager
def _restoring(owner: object, name: str) -> Iterator[None]:
    own = vars(owner)[name]
    try:
        yield
    finally:
        setattr(owner, name, own)


def keeping_processors() -> AbstractContextManager[None]:
    """mlx-vlm swaps its own processors into transformers, for the whole process."""
    return _restoring(AutoProcessor, "from_pretrained")


try:
    with keeping_processors():
        import mlx.core as mx
        from mlx_vlm import utils
        from mlx_vlm.models.cache import make_prompt_cache
        from mlx_vlm.utils import load_config, load_model
except ImportError:
    raise InputError(f"the mlx backend {install_hint('mlx')}") from None


def load(spec: ModelSpec, study_folder: Path) -> "MlxRunner":
    return MlxRunner(model_folder(spec.id, spec.revision, study_folder), spec)


def _config(folder: Path, **options: Any) -> dict[str, Any]:
    """transformers 5 moved `rope_theta`, and some of mlx-vlm's models silently use a default."""
    config: dict[str, Any] = load_config(folder, **options)
    text = config.get("text_config") or {}
    if "rope_theta" in (rope := text.get("rope_parameters") or {}):
        text.setdefault("rope_theta", rope["rope_theta"])
    return config


class MlxRunner:
    """Its own model and its own path: a whole pass for each prompt, and a cache for each row."""

    name, takes_many, batch_size, on_cpu = "plain", False, 32, True

    def __init__(self, folder: Path, spec: ModelSpec) -> None:
        with keeping_processors(), _restoring(utils, "load_config"):
            utils.load_config = _config
            self._network = load_model(folder)
        self._last_norm = _FinalNorm(self._network.language_model)
        self._processor: Any = AutoProcessor.from_pretrained(folder)
        fit_processor(self._processor, read_json(folder / "config.json")["model_type"], spec)
        self.tokenizer = self._processor.tokenizer
        self.chat = Chat(self._processor, self.tokenizer)
        generation = read_json(folder / "generation_config.json")
        self.stop_tokens = self.chat.stop_tokens(generation.get("eos_token_id"))
        self.checkpoint_filters = Filters.shipped(generation)
        self.facts: dict[str, Any] = {"device": "mlx", "fast_path": False}
        self.prompt_tokens: list[list[int]] = []
        self._caches: list[Any] = []

    def look(self, image: Image) -> PreparedView:
        return PreparedView(image)

    def check(self, request: Request, prepared: PreparedView) -> None:
        """It has no fast path to check."""

    def take(
        self, requests: list[Request], prepared_views: dict[View, PreparedView], most: int
    ) -> list[Request]:
        prompts = [(r.view, r.prompt, r.reply_prefix) for r in requests[:most]]
        return requests[: prompts.count(prompts[0])]

    def answer(
        self, batch: list[Request], prepared_views: dict[View, PreparedView]
    ) -> dict[Request, Record]:
        return answer_batch(self, self, batch, prepared_views)

    def start(self, prompts: list[Prompt]) -> Step:
        ((prepared, text),) = prompts
        adds = self.chat.adds_special_tokens(text)
        encoded = self._processor(
            images=[prepared.image], text=[text], add_special_tokens=adds, return_tensors="pt"
        )
        inputs = {name: mx.array(values.numpy()) for name, values in encoded.items()}
        tokens, pixels = inputs.pop("input_ids"), inputs.pop("pixel_values")
        inputs.pop("attention_mask", None)
        self.prompt_tokens = encoded["input_ids"].tolist()
        self._caches = [make_prompt_cache(self._network.language_model)]
        return self._last(self._network(tokens, pixels, cache=self._caches[0], **inputs))

    def extend(self, parents: list[int], tokens: list[int]) -> Step:
        self._caches = [
            deepcopy(self._caches[parent]) if parent in parents[row + 1 :] else self._caches[parent]
            for row, parent in enumerate(parents)
        ]
        steps = [
            self._last(self._network.language_model(mx.array([[token]]), cache=cache))
            for token, cache in zip(tokens, self._caches, strict=True)
        ]
        return Step(torch.cat([s.logits for s in steps]), torch.cat([s.hidden for s in steps]))

    def score_without_image(self, texts: list[str], replies: list[list[int]]) -> list[list[float]]:
        scores = []
        for text, reply in zip(texts, replies, strict=True):
            prompt = self.tokenizer.encode(
                text, add_special_tokens=self.chat.adds_special_tokens(text)
            )
            logits = self._network(mx.array([prompt + reply[:-1]]), None).logits[0, -len(reply) :]
            scores.append(_tensor(logits).log_softmax(dim=1)[range(len(reply)), reply].tolist())
        return scores

    def _last(self, output: Any) -> Step:
        return Step(_tensor(output.logits[:, -1]), _tensor(self._last_norm.output[:, -1]))


class _FinalNorm:
    """Stands in for the language model's last norm, and keeps the hidden states that it gives."""

    def __init__(self, language_model: Any) -> None:
        owner = language_model if "norm" in language_model else language_model.get("model", {})
        if "norm" not in owner:
            raise InputError("this architecture's hidden state cannot be read through mlx-vlm.")
        self._norm = owner["norm"]
        self.weight: Any = self._norm.weight
        self.output: Any = None
        owner["norm"] = self

    def __call__(self, hidden: Any) -> Any:
        self.output = self._norm(hidden)
        return self.output


def _tensor(array: Any) -> torch.Tensor:
    return torch.from_numpy(np.array(array.astype(mx.float32)))
