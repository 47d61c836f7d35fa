"""The papers' architectures: real classes and processors, with a few seeded random weights."""

import tokenizers
import transformers as hf

from tiny_model import SMOLVLM, TEXT, VISION, with_seeded_weights

TEMPLATE = (
    "{% for turn in messages %}{% for part in turn.content %}{% if part.type == 'image' %}IMAGE"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}\nAssistant:"
    "{% if enable_thinking is not defined or enable_thinking %}<think>{% endif %}{% endif %}"
)


WORDS = [f"w{number}" for number in range(600)]


def save_tokenizer(folder):
    """A `source` for the builders below that needs no download. It knows WORDS, A and B."""
    vocabulary = {word: token for token, word in enumerate(["<pad>", "?", "A", "B", *WORDS])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = {"pad_token": "<pad>", "eos_token": "<|im_end|>"}
    hf.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)
    return folder


def tokenizer_and_text(source, **special):
    tokenizer = hf.AutoTokenizer.from_pretrained(source, extra_special_tokens=special)
    return tokenizer, TEXT | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 8}


def idefics3(source=SMOLVLM):
    """SmolVLM's architecture."""
    tokenizer, text = tokenizer_and_text(source)
    side, template = {"longest_edge": 64}, TEMPLATE.replace("IMAGE", "<image>")
    images = hf.Idefics3ImageProcessor(size=side, max_image_size=side)
    processor = hf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=template)
    config = hf.Idefics3Config(
        text_config=text | {"model_type": "llama", "vocab_size": len(tokenizer)},
        vision_config=VISION | {"image_size": 64, "patch_size": 16},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
    )
    return config, processor


def qwen3_vl(source=SMOLVLM, kind=hf.Qwen3VLConfig, text_keys=None, vision_keys=None):
    names = {
        "image": "image_pad",
        "video": "video_pad",
        "vision_start": "vision_start",
        "vision_end": "vision_end",
    }
    tokenizer, text = tokenizer_and_text(
        source, **{f"{k}_token": f"<|{v}|>" for k, v in names.items()}
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 32, "num_heads": 2}
    config = kind(
        text_config=text | {"rope_parameters": rope} | (text_keys or {}),
        vision_config=vision
        | {"out_hidden_size": 32}
        | (vision_keys or {"deepstack_visual_indexes": [0]}),
        **{f"{k}_token_id": tokenizer.convert_tokens_to_ids(f"<|{v}|>") for k, v in names.items()},
    )
    images = hf.Qwen2VLImageProcessor(
        patch_size=16, size={"shortest_edge": 1024, "longest_edge": 16_777_216}
    )
    template = TEMPLATE.replace("IMAGE", "<|vision_start|><|image_pad|><|vision_end|>")
    return config, hf.Qwen3VLProcessor(images, tokenizer, hf.Qwen3VLVideoProcessor(), template)


def internvl(source=SMOLVLM):
    tokenizer, text = tokenizer_and_text(
        source,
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


def llava_next(source=SMOLVLM):
    tokenizer, text = tokenizer_and_text(source, image_token="<image>")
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


def qwen3_5(source=SMOLVLM):
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    text = {
        "num_hidden_layers": 3,
        "layer_types": ["linear_attention", "full_attention", "linear_attention"],
        "rope_parameters": rope | {"partial_rotary_factor": 1.0},
        **{f"linear_{side}_head_dim": 8 for side in ("key", "value")},
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    }
    return qwen3_vl(source, hf.Qwen3_5Config, text, {"depth": 1})


def gemma4(source=SMOLVLM):
    """Its window is shorter than the prompts, so that the tests reach beyond it."""
    names = ["image", "boi", "eoi", "audio", "boa", "eoa"]
    tokenizer, text = tokenizer_and_text(
        source, **{f"{name}_token": f"<|{name}|>" for name in names}
    )
    text |= {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "sliding_window": 24,
        "global_head_dim": 16,
        "num_global_key_value_heads": 1,
        "attention_k_eq_v": True,
        "final_logit_softcapping": 5.0,
    }
    config = hf.Gemma4UnifiedConfig(
        text_config=text,
        vision_config={"mm_embed_dim": 16, "output_proj_dims": 16},
        **{f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in names[:3]},
    )
    return config, hf.Gemma4UnifiedProcessor(
        hf.Gemma4UnifiedAudioFeatureExtractor(),
        hf.Gemma4UnifiedImageProcessor(),
        tokenizer,
        hf.Gemma4UnifiedVideoProcessor(),
        TEMPLATE.replace("IMAGE", "<|image|>"),
    )


def llava(source=SMOLVLM):
    """None of the papers', and with no fast path."""
    config, processor = llava_next(source)
    parts = {name: getattr(config, name) for name in ("text_config", "vision_config")}
    config = hf.LlavaConfig(**parts, image_token_index=config.image_token_id)
    images = hf.CLIPImageProcessor(
        size={"shortest_edge": 28}, crop_size={"height": 28, "width": 28}
    )
    return config, hf.LlavaProcessor(
        images,
        processor.tokenizer,
        14,
        "default",
        processor.chat_template,
        num_additional_image_tokens=1,
    )


ALL = [idefics3, qwen3_vl, qwen3_5, gemma4, internvl, llava_next, llava]


def device_map(network, gpus):
    """The decoder's layers in even runs, and the output layer last unless it is tied."""
    decoder, names = network.get_decoder(), {part: name for name, part in network.named_modules()}
    layers, head = decoder.layers, network.get_output_embeddings()
    places = {names[layer]: i * gpus // len(layers) for i, layer in enumerate(layers)}
    places[names[decoder.norm]] = last = max(places.values())
    places[names[head]] = 0 if head.weight is network.get_input_embeddings().weight else last
    for parent in (network.model, decoder):
        others = (part for part in parent.children() if part not in (decoder, layers))
        places = {names[part]: 0 for part in others} | places
    own = network.model.named_parameters("model", recurse=False)
    return places | {name: 0 for name, _ in own}


def save(build, folder, *source):
    config, processor = build(*source)
    with_seeded_weights(hf.AutoModelForImageTextToText.from_config(config)).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
