"""The program that holds vLLM. It runs in vLLM's environment, and so imports nothing of vlmcal.

Its one argument is the descriptor of a connection. Each message names a method of `Engine` and
gives its arguments, and is answered with ("done", result) or ("failed", cause). Only Python's own
types cross over, because the two sides have different versions of everything else.
"""

import os
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any


class Engine:
    def describe(self) -> dict[str, Any]:
        import torch
        import transformers
        import vllm
        from vllm.platforms import current_platform

        device = current_platform.device_type  # empty if a build for GPUs finds none
        count = torch.cuda.device_count() if device == "cuda" else 0
        gpus = [torch.cuda.get_device_properties(number) for number in range(count)]
        return {
            "device": device,
            "gpus": [{"name": gpu.name, "gb": gpu.total_memory / 1e9} for gpu in gpus],
            "versions": {own.__name__: str(own.__version__) for own in (vllm, torch, transformers)},
        }

    def load(self, arguments: dict[str, Any]) -> None:
        from vllm import LLM

        self._llm = LLM(**arguments)

    def generate(
        self, images: dict[str, tuple[tuple[int, int], bytes]], prompts: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        """Each prompt's tokens with the image's, and its replies with their log-probabilities."""
        from PIL import Image
        from vllm import SamplingParams

        decoded = {name: Image.frombytes("RGB", *image) for name, image in images.items()}
        inputs = [
            {
                "prompt_token_ids": prompt["tokens"],
                "multi_modal_data": {"image": [decoded[prompt["image"]]]},
                "multi_modal_uuids": {"image": [prompt["image"]]},
            }
            for prompt in prompts
        ]
        sampling = [SamplingParams(**prompt["sampling"]) for prompt in prompts]
        return [
            {
                "prompt": list(output.prompt_token_ids),
                "replies": [_plain(own) for own in sorted(output.outputs, key=lambda o: o.index)],
            }
            for output in self._llm.generate(inputs, sampling, use_tqdm=False)
        ]


def _plain(reply: Any) -> dict[str, Any]:
    steps = [{token: float(own.logprob) for token, own in step.items()} for step in reply.logprobs]
    return {"tokens": list(reply.token_ids), "logprobs": steps}


def serve(connection: Connection) -> None:
    engine = Engine()
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            result = getattr(engine, method)(*arguments)
        except Exception as error:
            traceback.print_exc()
            connection.send(("failed", f"{type(error).__name__}: {error}"))
            return
        connection.send(("done", result))


if __name__ == "__main__":
    os.set_inheritable(descriptor := int(sys.argv[1]), False)
    serve(Connection(descriptor))
