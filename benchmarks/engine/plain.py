"""One forward pass for each question, with transformers alone."""

import json
import sys
import time

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from vlmcal.study.prompts import Prompts

job = json.load(sys.stdin)
device = "cuda" if torch.cuda.is_available() else "cpu"
model = AutoModelForImageTextToText.from_pretrained(job["model"], dtype=job["dtype"]).to(device)
processor = AutoProcessor.from_pretrained(job["model"])
processor.image_processor.do_image_splitting = False


@torch.inference_mode()
def forward(item: dict[str, str]) -> None:
    prompt = Prompts().swap.format(question=item["question"], options="A. yes\nB. no")
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
    text = processor.apply_chat_template([turn], add_generation_prompt=True) + " Answer:"
    image = Image.open(f"{job['images']}/{item['image_id']}.png")
    inputs = processor(images=[image], text=[text], return_tensors="pt").to(device, model.dtype)
    model(**inputs, logits_to_keep=1).logits.cpu()


forward(job["items"][0])
started = time.perf_counter()
for item in job["items"]:
    forward(item)
print(json.dumps({"seconds": round(time.perf_counter() - started, 3)}))
