"""SmolVLM's real classes and processor, with a few seeded random weights."""

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
TEXT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def save_tiny_smolvlm(folder):
    config = AutoConfig.from_pretrained(SMOLVLM)
    config.text_config.update(TEXT | {"num_key_value_heads": 2, "head_dim": 8})
    config.vision_config.update(VISION | {"image_size": 128})
    network = with_seeded_weights(
        AutoModelForImageTextToText.from_config(config, dtype=torch.float32)
    )
    network.generation_config.eos_token_id = 49279
    network.save_pretrained(folder)
    processor = AutoProcessor.from_pretrained(SMOLVLM, image_seq_len=4)
    processor.image_processor.size = {"longest_edge": 128}
    processor.image_processor.max_image_size = {"longest_edge": 128}
    processor.save_pretrained(folder)
    return folder


def with_seeded_weights(network):
    """Large enough that every output depends on the image, the prompt and the positions."""
    random = np.random.default_rng(0)
    with torch.no_grad():
        for name, weights in sorted(network.named_parameters()):
            drawn = random.normal(1 if "norm" in name else 0, 0.3, weights.shape)
            weights.copy_(torch.from_numpy(drawn))
    return network
