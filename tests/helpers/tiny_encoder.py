"""A tiny SigLIP with random weights and a text side, whose features show a photo's tint."""

import string

import torch
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipImageProcessor, SiglipModel

SIZES = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
VISION = SIZES | {"image_size": 16, "patch_size": 4}
LETTERS = ["<pad>", "<unk>", "</s>", *string.ascii_lowercase, " "]
TEXT = SIZES | {"vocab_size": len(LETTERS), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def make_tiny_encoder(folder, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = SiglipModel(SiglipConfig(text_config=TEXT, vision_config=VISION))
    return save_encoder(network, folder)


def save_encoder(network, folder):
    network.save_pretrained(folder)
    SiglipImageProcessor(size={"height": 16, "width": 16}).save_pretrained(folder)
    letters = models.BPE({letter: n for n, letter in enumerate(LETTERS)}, [], unk_token="<unk>")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(letters), pad_token="<pad>")
    tokenizer.save_pretrained(folder)
    return folder
