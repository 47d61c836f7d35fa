"""Draw the same replies with vLLM's CPU build, called directly, in vLLM's own environment."""

import json
import sys
import time

from PIL import Image
from vllm import LLM, SamplingParams


def main() -> None:
    job = json.load(sys.stdin)
    engine = LLM(
        job["model"],
        dtype=job["dtype"],
        max_model_len=512,
        limit_mm_per_prompt={"image": 1},
        mm_processor_kwargs={"do_image_splitting": False},
        skip_mm_profiling=True,  # it only sizes the cache, which is given, and takes minutes
        **job["engine"],
    )
    tokenizer = engine.get_tokenizer()

    def request(item: dict[str, str], image: Image.Image) -> dict[str, object]:
        words = job["prompts"][item["kind"]].replace("{question}", item["question"])
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": words}]}
        text = tokenizer.apply_chat_template([turn], add_generation_prompt=True, tokenize=False)
        return {"prompt": text, "multi_modal_data": {"image": image}}

    # Compiling happens at the first requests. Their image is not among those timed.
    sampler = SamplingParams(**job["sampler"], top_p=1.0, top_k=0)
    blank = Image.new("RGB", (640, 480))
    warm_up = SamplingParams(n=2, max_tokens=3)
    engine.generate([request(item, blank) for item in job["items"][:2]], warm_up, use_tqdm=False)
    engine.reset_prefix_cache()

    started = time.perf_counter()
    names = {item["image_id"] for item in job["items"]}
    images = {name: Image.open(f"{job['images']}/{name}.png").convert("RGB") for name in names}
    requests = [request(item, images[item["image_id"]]) for item in job["items"]]
    replies = engine.generate(requests, sampler, use_tqdm=False)
    seconds = time.perf_counter() - started
    draws = [draw for reply in replies for draw in reply.outputs]
    figures = {
        "seconds": round(seconds, 3),
        "draws": len(draws),
        "tokens": sum(len(draw.token_ids) - (draw.finish_reason == "stop") for draw in draws),
        "prompt_tokens": sum(len(reply.prompt_token_ids) for reply in replies),
    }
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":  # vLLM spawns workers, which import this file
    main()
