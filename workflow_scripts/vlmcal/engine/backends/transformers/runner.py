"""Run a model with transformers, by the fastest path that its architecture is known to allow."""

from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from vlmcal.engine import cpu, devices, released
from vlmcal.engine.backends.transformers import kernels
from vlmcal.engine.batches import answer_batch
from vlmcal.engine.budget import KEPT_SHARE, MOST_PROMPT_TOKENS, Load, Sizes, trunk_bytes
from vlmcal.engine.forest import Forest
from vlmcal.engine.forks import ForkedPath
from vlmcal.engine.model import VisionLanguageModel
from vlmcal.engine.paths import PlainPath, TorchPath
from vlmcal.engine.requests import Draws, Released, Request, Trace, View
from vlmcal.engine.runner import PreparedView, Record
from vlmcal.engine.self_check import compare_paths
from vlmcal.engine.trunks import after_image, trunk_inputs
from vlmcal.models.presets import fit_processor
from vlmcal.models.snapshots import model_folder
from vlmcal.models.spec import ModelSpec
from vlmcal.progress import say

# An architecture is listed once tests hold its path equal to the plain forward pass.
FAST_PATHS: dict[str, type[Forest | ForkedPath]] = {
    **dict.fromkeys(["idefics3", "qwen3_vl", "gemma4_unified"], Forest),
    **dict.fromkeys(["internvl", "llava_next"], Forest),
    "qwen3_5": ForkedPath,
}
REQUESTS_PER_BATCH = {"cpu": 64, "mps": 64, "cuda": 256}


def load(spec: ModelSpec, study_folder: Path) -> "TransformersRunner":
    folder = model_folder(spec.id, spec.revision, study_folder)
    device, readout = devices.choose_device(spec, folder), None
    kernels.note_if_missing(device)
    if spec.batch_size == 1:
        devices.insist_on_determinism()
    if spec.release:
        readout = released.load(spec.release, folder, device, spec.dtype)
        network, processor = readout.network, readout.processor
    else:
        network = devices.load_network(AutoModelForImageTextToText, folder, spec.dtype, device)
        processor = AutoProcessor.from_pretrained(folder)
        if spec.fast_path and network.config.model_type in FAST_PATHS:
            cpu.tune(network)
    if spec.unmapped:
        devices.unmap(network)
    fit_processor(processor, network.config.model_type, spec)
    # Images are prepared in other threads, while a publisher's code is using its own processor.
    processor = deepcopy(processor) if readout else processor
    return TransformersRunner(VisionLanguageModel(network, processor), spec.fast_path, readout)


class TransformersRunner:
    def __init__(
        self, model: VisionLanguageModel, fast_path: bool, readout: released.Readout | None = None
    ) -> None:
        self.model, self._readout = model, readout
        fast = FAST_PATHS.get(model.network.config.model_type) if fast_path else None
        if fast and model.network.config.image_token_id not in model.tokenizer.encode(
            model.chat.text("?", image=True)
        ):
            say("warning: using the slow, plain path, because this template hides the image.")
            fast = None
        self.path: TorchPath = (fast or PlainPath)(model)
        self.on_cpu, self.batch_size = model.device == "cpu", REQUESTS_PER_BATCH[model.device]
        self.budget, self._sizes = devices.spare_bytes(model.network), Sizes.of(model.network)
        self._words = lru_cache(4096)(self._count_words)
        self.facts: dict[str, Any] = {"device": model.device, "fast_path": fast is not None}

    def look(self, image: Image) -> PreparedView:
        if not self.facts["fast_path"]:
            return PreparedView(image)
        prepared = PreparedView(image, trunk_inputs(self.model, image))
        prepared.share = trunk_bytes(self._sizes, prepared) / max(1, KEPT_SHARE * self.budget)
        return prepared

    def check(self, request: Request, prepared: PreparedView) -> None:
        if not self.facts["fast_path"]:
            return
        model, plain = self.model, PlainPath(self.model)
        text = model.chat.text(request.prompt, request.reply_prefix, image=True)
        with model.encoding_once():
            found = compare_paths(self.path, plain, (prepared, text), model.network.dtype)
        self.facts |= {"self_check": found, "fast_path": found["passed"]}
        if not found["passed"]:
            say(f"warning: using the slow, plain path. The fast one is unsound: {found['fault']}.")
            self.path = plain

    def take(
        self, requests: list[Request], prepared_views: dict[View, PreparedView], most: int
    ) -> list[Request]:
        """Take as many as fit in memory even if no two draws agree and all hit their cap."""
        if isinstance(requests[0].task, Released):
            return requests[:1]
        batch: list[Request] = []
        load = Load(self.model, self._sizes, self.path.name, prepared_views.values())
        for request in requests[:most]:
            if isinstance(task := request.task, Released):
                break
            load.add(
                prepared_views[request.view],
                (request.prompt, request.reply_prefix),
                words=self._words(request.prompt, request.reply_prefix),
                draws=getattr(task, "n", 1),
                max_tokens=task.max_tokens if isinstance(task, Draws | Trace) else 0,
                is_blind=isinstance(task, Trace) and task.blind,
            )
            fits = load.bytes() <= self.budget and load.prompt_tokens <= MOST_PROMPT_TOKENS
            if batch and not (fits and (self.path.takes_many or load.prompts == 1)):
                break
            batch.append(request)
        return batch

    def answer(
        self, batch: list[Request], prepared_views: dict[View, PreparedView]
    ) -> dict[Request, Record]:
        if isinstance(batch[0].task, Released):
            assert self._readout is not None
            return {r: released.answer(self._readout, r, prepared_views[r.view]) for r in batch}
        try:
            records = answer_batch(self.model, self.path, batch, prepared_views)
            self.path.finish()
        finally:
            self.path.clear()
        return records

    def _count_words(self, prompt: str, reply_prefix: str) -> int:
        text = self.model.chat.text(prompt, reply_prefix, image=True)
        if self.facts["fast_path"]:
            return len(after_image(self.model, text))
        return len(self.model.tokenizer.encode(text))
