"""Turn requests into vLLM's prompts, and its replies into the records that our engine would write.

Text and tokens are made here, by the code that our engine uses. vLLM only adds the image's tokens.
"""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4

from PIL.Image import Image
from scipy.special import logsumexp
from transformers import AutoConfig, AutoProcessor, GenerationConfig

from vlmcal.engine.backends.vllm import Vllm, placement
from vlmcal.engine.backends.vllm.process import WorkerProcess
from vlmcal.engine.chat import Chat
from vlmcal.engine.requests import Draws, Filters, Readout, Request, Trace, View
from vlmcal.engine.runner import PreparedView, Record
from vlmcal.errors import InputError
from vlmcal.models import hardware
from vlmcal.models.presets import fit_processor
from vlmcal.models.snapshots import model_folder, parameters_in
from vlmcal.models.spec import ModelSpec

TEMPERATURES = (0.01, 2.0)  # vLLM raises a lower one to the first, and refuses one above the second
LONGEST_THAT_FITS = -1
MOST_OPTION_TOKENS = 128  # vLLM's own limit. Its default of 20 holds the letters of ten options
Output = dict[str, Any]  # of the worker, for one prompt


class VllmRunner:
    # vLLM schedules within a batch, so a batch need only be long enough to make its tail small.
    batch_size, most_views = 1024, 128

    def __init__(self, spec: ModelSpec, settings: Vllm.Settings, study_folder: Path) -> None:
        folder = model_folder(spec.id, spec.revision, study_folder)
        self._spec, self._settings, self._worker = spec, settings, WorkerProcess(spec.id)
        found = self._start("describe")
        placement.check_device(spec, found)

        config = AutoConfig.from_pretrained(folder)
        self._processor: Any = AutoProcessor.from_pretrained(folder)
        image_settings = fit_processor(self._processor, config.model_type, spec)
        self._tokenizer = self._processor.tokenizer
        self._chat = Chat(self._processor, self._tokenizer)
        generation = _generation_config(folder, config)
        self._stop_tokens = self._chat.stop_tokens(generation.get("eos_token_id"))
        self._checkpoint_filters = Filters.shipped(generation)

        self.on_cpu, gpus = not found["gpus"], found["gpus"]
        text_config = config.get_text_config().to_dict()
        if self.on_cpu:
            placed = placement.on_cpu(text_config, settings.max_length)
        else:
            weights_gb = hardware.weights_gb(parameters_in(folder) / 1e9, spec.dtype)
            placed = placement.on_gpus(
                text_config,
                hardware.gpu_gb(weights_gb),
                [gpu["gb"] * settings.memory_share for gpu in gpus],
            )
            placed["gpu_memory_utilization"] = settings.memory_share
        arguments = {
            "dtype": spec.dtype,
            "max_model_len": settings.max_length or LONGEST_THAT_FITS,
            "enforce_eager": self.on_cpu or not settings.compile,
            "enable_prefix_caching": spec.fast_path,
            "logprobs_mode": "processed_logprobs",  # after temperature and filters, as ours are
            "max_logprobs": MOST_OPTION_TOKENS,
            "generation_config": "vllm",  # so that no filter of the checkpoint applies unasked
            "limit_mm_per_prompt": {"image": 1, "video": 0, "audio": 0},
            "mm_processor_kwargs": image_settings,
            "mm_processor_cache_gb": 2,
            "load_format": "safetensors",
            **placed,
        }
        self._start("load", {"model": str(folder), "use_tqdm_on_load": False, **arguments})
        self.facts: dict[str, Any] = {
            "device": found["device"],
            "hardware": f"{gpus[0]['name'] if gpus else 'CPU'}, with vLLM",
            "fast_path": spec.fast_path,
            "vllm": {"versions": found["versions"], "arguments": arguments},
        }

    def look(self, image: Image) -> PreparedView:
        """vLLM's caches know the view by a name that no other view gets."""
        return PreparedView(image, uuid4().hex)

    def check(self, request: Request, prepared: PreparedView) -> None:
        """vLLM has its own code for an image's tokens, which must come to transformers' prompt."""
        (output,) = self._generate({request: {"max_tokens": 1}}, {request.view: prepared})
        text = self._text(request)
        adds = self._chat.adds_special_tokens(text)
        encoded = self._processor(images=[prepared.image], text=[text], add_special_tokens=adds)
        expected = [int(token) for token in encoded["input_ids"][0]]
        if output["prompt"] != expected:
            raise InputError(
                f"vLLM shows '{self._spec.id}' another prompt than transformers does (of "
                f"{len(output['prompt'])} tokens, against {len(expected)}), so their results could "
                "not be compared. Remove this model's 'backend'."
            )

    def take(
        self, requests: list[Request], prepared_views: dict[View, PreparedView], most: int
    ) -> list[Request]:
        return requests[:most]

    def answer(
        self, batch: list[Request], prepared_views: dict[View, PreparedView]
    ) -> dict[Request, Record]:
        """Readouts go apart, so that no draw's filters are ever applied to a batch with them."""
        readouts = [request for request in batch if isinstance(request.task, Readout)]
        draws = [request for request in batch if not isinstance(request.task, Readout)]
        records = {}
        for requests in filter(None, (readouts, draws)):
            started = time.perf_counter()
            outputs = self._generate({r: self._sampling(r) for r in requests}, prepared_views)
            # vLLM does not time a request, so each is charged by the tokens that it came to.
            work = [sum(len(reply["tokens"]) for reply in own["replies"]) for own in outputs]
            pace = (time.perf_counter() - started) / max(1, sum(work))
            for request, output, tokens in zip(requests, outputs, work, strict=True):
                cost = {"prompt_tokens": len(output["prompt"]), "seconds": pace * tokens}
                records[request] = self._record(request, output["replies"]) | cost
        return records

    def _start(self, method: str, *arguments: Any) -> Any:
        minutes = self._settings.start_minutes
        return self._worker.call(method, *arguments, minutes=minutes, setting="start_minutes")

    def _text(self, request: Request) -> str:
        return self._chat.text(request.prompt, request.reply_prefix, image=True)

    def _generate(
        self, sampling: dict[Request, dict[str, Any]], prepared_views: dict[View, PreparedView]
    ) -> list[Output]:
        views = {prepared_views[request.view] for request in sampling}
        images = {own.inputs: (own.image.size, own.image.convert("RGB").tobytes()) for own in views}
        prompts = []
        for request, own in sampling.items():
            text = self._text(request)
            adds = self._chat.adds_special_tokens(text)
            prompts.append(
                {
                    "tokens": self._tokenizer.encode(text, add_special_tokens=adds),
                    "image": prepared_views[request.view].inputs,
                    "sampling": {"temperature": 0, "logprobs": 0, "detokenize": False} | own,
                }
            )
        minutes = self._settings.batch_minutes
        outputs: list[Output] = self._worker.call(
            "generate", images, prompts, minutes=minutes, setting="batch_minutes"
        )
        return outputs

    def _sampling(self, request: Request) -> dict[str, Any]:
        """The request's arguments of vLLM's `SamplingParams`."""
        if isinstance(request.task, Readout):
            tokens = [t for own in self._chat.option_tokens(request.task.options) for t in own]
            return {"max_tokens": 1, "logprobs": len(tokens), "logprob_token_ids": tokens}
        task, filters = self._draws(request)
        greedy = {
            "max_tokens": task.max_tokens,
            "repetition_penalty": filters.repetition_penalty,
            "stop_token_ids": sorted(self._stop_tokens),
            "ignore_eos": True,  # which adds no stop token to ours
        }
        if task.temperature == 0:
            return greedy
        if not TEMPERATURES[0] <= task.temperature <= TEMPERATURES[1]:
            raise InputError(
                f"vLLM samples at temperatures from {TEMPERATURES[0]:g} to {TEMPERATURES[1]:g}, "
                f"not at {task.temperature:g}. Change it, or remove the 'backend' of "
                f"'{self._spec.id}'."
            )
        return greedy | {
            "n": task.n,
            "temperature": task.temperature,
            "top_p": filters.top_p,
            "top_k": filters.top_k or 0,
            # vLLM adds each draw's number to this, and holds the sum in 64 bits with a sign.
            "seed": request.draw_seed(0) % 2**62,
        }

    def _draws(self, request: Request) -> tuple[Draws, Filters]:
        task = request.task
        if (
            isinstance(task, Trace) and not task.blind
        ):  # scores that need no hidden state use it too
            task = Draws(task.max_tokens)
        if not isinstance(task, Draws):
            raise InputError("vLLM gives no hidden states and scores no given text.")
        return task, task.filters or self._checkpoint_filters

    def _record(self, request: Request, replies: list[dict[str, Any]]) -> Record:
        if isinstance(request.task, Readout):
            (logprobs,) = replies[0]["logprobs"]
            options = self._chat.option_tokens(request.task.options)
            if not all(token in logprobs for own in options for token in own):
                raise InputError(
                    "this vLLM did not give the probability of every option's tokens. Use the "
                    "version that 'vlmcal setup vllm' installs."
                )
            sums = [float(logsumexp([logprobs[token] for token in own])) for own in options]
            return {"option_logprobs": sums}
        task, filters = self._draws(request)
        replies = replies * task.n if task.temperature == 0 else replies
        return {"draws": [self._draw(own, task) for own in replies], "filters": asdict(filters)}

    def _draw(self, reply: dict[str, Any], task: Draws) -> Record:
        tokens = reply["tokens"]
        logprobs = [step[token] for token, step in zip(tokens, reply["logprobs"], strict=True)]
        end_logprob = None
        if tokens and tokens[-1] in self._stop_tokens:
            tokens, end_logprob = tokens[:-1], logprobs.pop()
        elif len(tokens) < task.max_tokens:
            raise InputError(
                f"vLLM cut a reply of '{self._spec.id}' short at {len(tokens)} of "
                f"{task.max_tokens} tokens, as its context was full. Raise the model's "
                "'settings.max_length', give it more GPU memory, or lower 'images.max_side'."
            )
        text = self._tokenizer.decode(tokens, skip_special_tokens=True)
        return {"text": text, "logprobs": logprobs, "end_logprob": end_logprob}


def _generation_config(folder: Path, config: Any) -> dict[str, Any]:
    """What transformers would give the loaded model."""
    if (folder / "generation_config.json").exists():
        return dict(GenerationConfig.from_pretrained(folder).to_dict())
    return dict(GenerationConfig.from_model_config(config).to_dict())
