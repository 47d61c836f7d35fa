"""Run medvlm's sampling and its hallucination scores, in medvlm's own environment."""

import json
import os
import resource
import sys
import time
from collections import Counter

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would otherwise ask PyPI for its newest version

import medvlm
import torch
from medvlm.confidence import sampling
from medvlm.configs import ModelConfig, ModelFamily
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

job, spent = json.load(sys.stdin), Counter()
device = "cuda" if torch.cuda.is_available() else "cpu"
model = AutoModelForImageTextToText.from_pretrained(job["model"], dtype=job["dtype"]).to(device)
model.generation_config.update(top_k=0, top_p=1.0, do_sample=True)
processor = AutoProcessor.from_pretrained(job["model"])
processor.image_processor.do_image_splitting = False
tool = (model.eval(), processor, ModelConfig(job["model"], ModelFamily.LLAVA))
common = {"question_type": "closed", "show_progress": False}  # so no embedder is timed, as for ours
examples = [
    item | {"image": Image.open(f"{job['images']}/{item['image_id']}.png").convert("RGB")}
    for item in job["items"]
]
medvlm.compute_hedge_scores(*tool, examples[:1], n_samples=1, max_new_tokens=2, **common)  # warm up
torch.manual_seed(0)
for example in examples:
    prompt = sampling.SAMPLING_PROMPTS["base"] = job["prompts"][example["kind"]]
    started = time.perf_counter()
    medvlm.compute_confidence(*tool, [example], num_samples=20, temperature=0.7, **common)
    sampled = time.perf_counter()
    if job["vase"]:
        medvlm.compute_hedge_scores(
            *tool, [example], n_samples=10, prompt_template=prompt, **common
        )
    spent.update(sampling=sampled - started, vase=time.perf_counter() - sampled)
spent["peak_gb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
print(json.dumps({name: round(value, 3) for name, value in spent.items()}))
