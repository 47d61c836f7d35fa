"""Weakly perturbed views of an image, which VASE contrasts with the clean one."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageOps

from vlmcal.digests import seed_from
from vlmcal.stats.arrays import Floats

GAUSSIAN_SD = 0.07  # of the full range


def perturb(
    image: Image.Image, image_id: str, view: int, preset: str, *, keep_size: bool = False
) -> Image.Image:
    """Seeded by image and view alone, so every question and model sees the same views.

    A model chooses its tiles and its number of tokens by an image's size. With `keep_size`, a view
    that was scaled or turned is fitted into the clean image's frame, and so gets the same.
    """
    changed = PRESETS[preset](image, np.random.default_rng(seed_from(image_id, view)))
    if keep_size and changed.size != image.size:
        return ImageOps.pad(changed, image.size, Image.Resampling.BILINEAR)
    return changed


def _hedge(image: Image.Image, random: Generator) -> Image.Image:
    """The medical paper's settings."""
    if random.random() < 0.5:
        width, height = (max(1, round(side * random.uniform(0.9, 1.1))) for side in image.size)
        angle = random.uniform(2, 10) * random.choice([-1, 1])
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        image = image.rotate(angle, Image.Resampling.BILINEAR, expand=True)
    if random.random() < 0.5:
        image = _vary_brightness_and_contrast(image, random)
        image = ImageEnhance.Color(image).enhance(random.uniform(0.95, 1.05))
        image = _shift_hue(image, random.uniform(-0.02, 0.02))
    linear = _with_gaussian_noise(image, random) ** 2.2
    return _to_image((random.poisson(linear / 0.014) * 0.014).clip(0, 1) ** (1 / 2.2))


def _vase(image: Image.Image, random: Generator) -> Image.Image:
    """The settings of Liao et al. (2025)."""
    size = np.array(image.size)
    kept = size * np.sqrt(random.uniform(0.9, 1.0))
    left, top = (size - kept) * random.random(2)
    box = (left, top, left + kept[0], top + kept[1])
    right, down = size * random.uniform(-0.1, 0.1, 2)
    image = image.resize(image.size, Image.Resampling.BILINEAR, box)
    image = image.rotate(
        random.uniform(-10, 10), Image.Resampling.BILINEAR, translate=(right, down)
    )
    noisy = _with_gaussian_noise(_vary_brightness_and_contrast(image, random), random)
    return _to_image(random.poisson(70 * noisy) / 70)


PRESETS: dict[str, Callable[[Image.Image, Generator], Image.Image]] = {
    "hedge": _hedge,
    "vase": _vase,
}


def _vary_brightness_and_contrast(image: Image.Image, random: Generator) -> Image.Image:
    image = ImageEnhance.Brightness(image).enhance(random.uniform(0.8, 1.2))
    return ImageEnhance.Contrast(image).enhance(random.uniform(0.8, 1.2))


def _shift_hue(image: Image.Image, turns: float) -> Image.Image:
    hue, saturation, value = image.convert("HSV").split()
    shifted = hue.point([(level + round(turns * 255)) % 255 for level in range(256)])
    return Image.merge("HSV", (shifted, saturation, value)).convert("RGB")


def _with_gaussian_noise(image: Image.Image, random: Generator) -> Floats:
    pixels = np.asarray(image, dtype=np.float64) / 255
    return (pixels + random.normal(0, GAUSSIAN_SD, pixels.shape)).clip(0, 1)


def _to_image(pixels: Floats) -> Image.Image:
    return Image.fromarray(np.round(pixels.clip(0, 1) * 255).astype(np.uint8))
