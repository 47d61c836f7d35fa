"""The medical paper's architectures on the plain path: real classes, tiny random weights."""

import pytest
import torch
import transformers as hf

from test_engine import PROMPTS, VIEW, answer, assert_matches_transformers, photo, texts
from tiny_model import SMOLVLM, TEXT, VISION, with_seeded_weights
from vlmcal.engine.model import VisionLanguageModel
from vlmcal.engine.requests import Draws, Request

TEMPLATE = (
    "{% for part in messages[0].content %}{% if part.type == 'image' %}IMAGE"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}\nAssistant:"
)


def tokenizer_and_text(**special):
    tokenizer = hf.AutoTokenizer.from_pretrained(SMOLVLM, extra_special_tokens=special)
    return tokenizer, TEXT | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 8}


def qwen3_vl():
    names = {
        "image": "image_pad",
        "video": "video_pad",
        "vision_start": "vision_start",
        "vision_end": "vision_end",
    }
    tokenizer, text = tokenizer_and_text(**{f"{k}_token": f"<|{v}|>" for k, v in names.items()})
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 32, "num_heads": 2}
    config = hf.Qwen3VLConfig(
        text_config=text | {"rope_parameters": rope},
        vision_config=vision | {"out_hidden_size": 32, "deepstack_visual_indexes": [0]},
        **{f"{k}_token_id": tokenizer.convert_tokens_to_ids(f"<|{v}|>") for k, v in names.items()},
    )
    images = hf.Qwen2VLImageProcessor(
        patch_size=16, size={"shortest_edge": 1024, "longest_edge": 20_000}
    )
    template = TEMPLATE.replace("IMAGE", "<|vision_start|><|image_pad|><|vision_end|>")
    return config, hf.Qwen3VLProcessor(images, tokenizer, hf.Qwen3VLVideoProcessor(), template)


def internvl():
    tokenizer, text = tokenizer_and_text(
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<CONTEXT>",
        video_token="<video>",
    )
    config = hf.InternVLConfig(
        text_config=text | {"model_type": "qwen2"},
        vision_config=VISION | {"image_size": 56, "patch_size": 14},
        image_token_id=tokenizer.context_image_token_id,
    )
    images = hf.GotOcr2ImageProcessor(size={"height": 56, "width": 56})
    template = TEMPLATE.replace("IMAGE", "<CONTEXT>")
    return config, hf.InternVLProcessor(images, tokenizer, hf.InternVLVideoProcessor(), 4, template)


def llava_next():
    tokenizer, text = tokenizer_and_text(image_token="<image>")
    shapes = [[28, 56], [56, 28]]
    config = hf.LlavaNextConfig(
        text_config=text | {"model_type": "mistral"},
        vision_config=VISION
        | {"model_type": "clip_vision_model", "image_size": 28, "patch_size": 14},
        image_token_index=tokenizer.image_token_id,
        image_grid_pinpoints=shapes,
        vision_feature_layer=-1,
    )
    images = hf.LlavaNextImageProcessor(
        size={"shortest_edge": 28},
        crop_size={"height": 28, "width": 28},
        image_grid_pinpoints=shapes,
    )
    template = TEMPLATE.replace("IMAGE", "<image>")
    return config, hf.LlavaNextProcessor(
        images, tokenizer, 14, "default", template, num_additional_image_tokens=1
    )


@pytest.mark.parametrize("build", [qwen3_vl, internvl, llava_next])
def test_the_plain_path_matches_transformers(build, tmp_path):
    config, processor = build()
    with_seeded_weights(hf.AutoModelForImageTextToText.from_config(config)).save_pretrained(
        tmp_path
    )
    processor.save_pretrained(tmp_path)
    model = VisionLanguageModel(tmp_path, "float32", "cpu", image_splitting=False)
    for name in ("coffee.png", "astronaut.png"):
        assert_matches_transformers(model, PROMPTS, photo(name), fast_path=False)

    # Many rows from one prompt must draw what each would draw alone.
    many, one = (Request(VIEW, "Why?", Draws(6, n, 0.3)) for n in (6, 1))
    with torch.inference_mode():
        forked, alone = (answer(model, [r], fast_path=False)[r] for r in (many, one))
    assert len(set(texts(forked))) > 1
    assert forked["draws"][0]["logprobs"] == pytest.approx(alone["draws"][0]["logprobs"], abs=1e-3)
