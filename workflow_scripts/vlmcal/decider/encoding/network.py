"""Run an encoder's network: the recipe of a photo's features, and the text side."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor
from torch.nn.functional import layer_norm, normalize
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from vlmcal.decider.encoding.spec import PRECISION, EncoderSpec
from vlmcal.engine.devices import choose_device, unmap
from vlmcal.errors import InputError
from vlmcal.models.snapshots import read_json
from vlmcal.models.spec import Loadable
from vlmcal.stats.arrays import Floats

PATCH_BLOCKS = 3  # of the features, after the pooled output
MIDDLE_DEPTH = 3 / 4
STRONGEST_SHARE = 1 / 24  # of the patches: 8 of 196
FREE_GRID = 16  # patches along a side, for the models that are made for any size
NEUTRAL_QUESTION = "what is this?"


class ImageSide:
    def __init__(self, spec: EncoderSpec, folder: Path, device: str) -> None:
        self._mean, self._sd = _pixel_scale(spec, folder)
        network = _load(spec, folder)
        self._tower = getattr(network, "vision_model", network)
        self._projection = getattr(network, "visual_projection", torch.nn.Identity())
        loadable = Loadable(id=spec.id, revision=spec.revision, dtype=PRECISION, device=device)
        self._device = choose_device(loadable, folder)
        for part in (self._tower, self._projection):
            unmap(part.to(self._device))
        self._kind, self._patch = spec.model_type, self._tower.config.patch_size
        is_free = self._kind.startswith(("dinov2", "siglip2"))
        self._grid = FREE_GRID if is_free else self._tower.config.image_size // self._patch

    @torch.inference_mode()
    def features(self, image: Image.Image) -> Floats:
        """The whole photo is squeezed into a square, because a crop could cut off what matters."""
        square = image.resize((self._grid * self._patch,) * 2, Image.Resampling.BICUBIC)
        pixels = (torch.from_numpy(np.array(square)) / 255 - self._mean) / self._sd
        output = self._tower(**self._inputs(pixels.to(self._device)), output_hidden_states=True)
        is_pooled = self._kind != "vit"  # whose checkpoints seldom have a trained pooler
        pooled = output.pooler_output[0] if is_pooled else output.last_hidden_state[0, 0]
        layers = len(output.hidden_states) - 1
        middle = self._patches(output.hidden_states[int(MIDDLE_DEPTH * layers)])
        last = self._patches(output.last_hidden_state)
        strongest = last.topk(max(1, int(STRONGEST_SHARE * len(last))), dim=0).values
        blocks = [
            normalize(self._projection(pooled), dim=0),  # which the text side can be compared with
            middle.mean(0),  # textures
            strongest.mean(0),  # small things, which a mean would dilute
            normalize(last.mean(0), dim=0),  # the summary
        ]
        return np.asarray(torch.cat(blocks).cpu().numpy(), dtype=float)

    def _patches(self, tokens: Tensor) -> Tensor:
        """Each is normalised, because a few patches have values that would drown all others."""
        return layer_norm(tokens[0, -(self._grid**2) :], tokens.shape[-1:])

    def _inputs(self, pixels: Tensor) -> dict[str, Any]:
        if self._kind.startswith("siglip2"):  # the NaFlex models, which take a list of patches
            grid = self._grid
            cut = pixels.reshape(grid, self._patch, grid, self._patch, 3).transpose(1, 2)
            return {
                "pixel_values": cut.reshape(1, grid**2, -1),
                "pixel_attention_mask": pixels.new_ones((1, grid**2), dtype=torch.long),
                "spatial_shapes": torch.tensor([[grid, grid]]),
            }
        given = {"pixel_values": pixels.permute(2, 0, 1)[None]}
        # DINOv2 always fits its positions to the image.
        is_asked = not self._kind.startswith("dinov2")
        return given | ({"interpolate_pos_encoding": True} if is_asked else {})


class TextSide:
    """Its weights stay mapped to their file, so only what a text touches takes memory."""

    def __init__(self, spec: EncoderSpec, folder: Path) -> None:
        self._network = _load(spec, folder)
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._config = self._network.config

    @torch.inference_mode()
    def weights_for(self, text: str) -> Floats:
        """Taking a neutral question away leaves what the text asks about, without its form."""
        direction = self._embedded(text) - self._embedded(NEUTRAL_QUESTION)
        return np.pad(direction, (0, PATCH_BLOCKS * self._config.vision_config.hidden_size))

    def _embedded(self, text: str) -> Floats:
        """SigLIP was trained on lower-case texts that were padded to its full length, unmasked."""
        length = self._config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            text.lower(), padding="max_length", max_length=length, truncation=True
        )["input_ids"]
        embedded = self._network.get_text_features(torch.tensor([tokens])).pooler_output[0]
        return np.asarray(normalize(embedded, dim=0).numpy(), dtype=float)


def _load(spec: EncoderSpec, folder: Path) -> Any:
    """Refuses a checkpoint that lacks weights, which transformers would fill in at random."""
    logging.disable_progress_bar()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # or it lists the weights that go unused, such as a classifier's
    try:
        network, loading = AutoModel.from_pretrained(
            folder, dtype=PRECISION, use_safetensors=True, output_loading_info=True
        )
    except (SafetensorError, RuntimeError) as error:
        raise InputError(
            f"the encoder in {folder} cannot be loaded ({error}). Restore its files."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
    if lacking := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(
            f"the encoder '{spec.id}' lacks {len(lacking)} of its weights, such as {lacking[0]}. "
            "Choose a whole checkpoint."
        )
    return network.eval()


def _pixel_scale(spec: EncoderSpec, folder: Path) -> tuple[Tensor, Tensor]:
    settings = read_json(folder / "processor_config.json").get("image_processor") or read_json(
        folder / "preprocessor_config.json"
    )
    if not settings.get("do_normalize", True):
        return torch.tensor(0.0), torch.tensor(1.0)
    if not {"image_mean", "image_std"} <= settings.keys():
        raise InputError(
            f"the encoder '{spec.id}' does not say how its pixels are scaled. It needs a "
            "preprocessor_config.json with 'image_mean' and 'image_std': save its image processor "
            "beside it."
        )
    return torch.tensor(settings["image_mean"]), torch.tensor(settings["image_std"])
