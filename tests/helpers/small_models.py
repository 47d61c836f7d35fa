"""Models of a few kilobytes with their own tokenizer, small enough to be kept in a fixture."""

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Idefics3Config,
    Idefics3ForConditionalGeneration,
    Idefics3ImageProcessor,
    Idefics3Processor,
    PreTrainedTokenizerFast,
)

LIKELY = ["A", "B", "Yes", "No"]
END, IMAGE = "<end_of_utterance>", "<image>"
MARKERS = ["<pad>", END, IMAGE, "<fake_token_around_image>", "<global-img>"]
TEMPLATE = (
    "{% for turn in messages %}{{ turn['role'] }}: {% for part in turn['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else '<image>' }}{% endfor %}<end_of_utterance>\n"
    "{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def small_tokenizer():
    """A token for each byte, and one each for Yes and No."""
    merges = [("Y", "e"), ("Ye", "s"), ("N", "o")]
    words = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({word: n for n, word in enumerate(words)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(MARKERS)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token=END)


def save_vision_model(folder):
    """Its hidden state shows a photo's tint, and it mostly says A, B, Yes or No."""
    tokenizer = small_tokenizer()
    token = tokenizer.convert_tokens_to_ids
    text = {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "pad_token_id": token("<pad>")}
    config = Idefics3Config(
        text_config=SIZES | text | {"model_type": "llama", "eos_token_id": token(END)},
        vision_config=SIZES | {"image_size": 16, "patch_size": 4},
        image_token_id=token(IMAGE),
        pad_token_id=token("<pad>"),
        scale_factor=2,
    )
    network = _seeded(Idefics3ForConditionalGeneration(config))
    with torch.no_grad():
        # The first channel is large at every position, so its output weights act as a bias.
        network.get_input_embeddings().weight[:, 0] = 12
        network.lm_head.weight[:, 0] = -2
        network.lm_head.weight[token(LIKELY), 0] = 2
    network.save_pretrained(folder)
    size = {"longest_edge": 16}
    images = Idefics3ImageProcessor(size=size, max_image_size=size, do_image_splitting=False)
    Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=TEMPLATE).save_pretrained(
        folder
    )


def save_judge(folder):
    """It also serves as the embedder."""
    tokenizer = small_tokenizer()
    labels = dict(enumerate(["contradiction", "entailment"]))
    config = BertConfig(
        **SIZES, vocab_size=len(tokenizer), id2label=labels, max_position_embeddings=128
    )
    _seeded(BertForSequenceClassification(config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _seeded(network):
    random = np.random.default_rng(0)
    with torch.no_grad():
        for name, weights in sorted(network.named_parameters()):
            is_gain = "norm" in name.lower() and name.endswith("weight")
            weights.copy_(torch.from_numpy(random.normal(is_gain, 0.3, weights.shape)))
    return network
