"""Ways to ruin a photo, and ways to save it that should not matter, for benchmarks/guard.py."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.signal import fftconvolve

from vlmcal import load_image

GAMMA = 2.2


def saved(image: Image.Image, quality: int = 85) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def with_noise(pixels: np.ndarray, rng: np.random.Generator, sd: float) -> Image.Image:
    return Image.fromarray(np.clip(pixels + rng.normal(0, sd, pixels.shape), 0, 255).astype("u1"))


def blurred(image, rng, low=0.01, high=0.025):
    """The blur's standard deviation is a share of the longer side."""
    soft = image.filter(ImageFilter.GaussianBlur(rng.uniform(low, high) * max(image.size)))
    return with_noise(np.asarray(soft), rng, 2)


def shaken(image, rng):
    """The camera moves 5% to 10% of the longer side, in any direction."""
    length, angle = rng.uniform(0.05, 0.1) * max(image.size), rng.uniform(0, np.pi)
    along = np.linspace(-length / 2, length / 2, 200)
    edges = np.arange(-int(length), int(length) + 2) - 0.5
    line = np.histogram2d(along * np.sin(angle), along * np.cos(angle), [edges, edges])[0] / 200
    edge = [(int(length), int(length))] * 2 + [(0, 0)]
    padded = np.pad(np.asarray(image, "f4"), edge, mode="edge")
    return with_noise(fftconvolve(padded, line[..., None], "valid", axes=(0, 1)), rng, 2)


def darkened(image, rng, low=0.08, high=0.25):
    """Pixel values fall to this share, which is 4.4 to 8 stops, and the sensor's noise shows."""
    return with_noise(np.asarray(image) * rng.uniform(low, high), rng, rng.uniform(2, 6))


def night(image, rng):
    """Darkness, with a lamp that fills 1% of the frame."""
    image, radius = darkened(image, rng), 0.056 * max(image.size)
    ImageDraw.Draw(image).circle(tuple(rng.uniform(0.1, 0.9, 2) * image.size), radius, "#fff4d0")
    return image


def overexposed(image, rng):
    """From 3 to 5 stops too much light."""
    return with_noise(np.asarray(image) * 2 ** (rng.uniform(3, 5) / GAMMA), rng, 2)


def blank(image, rng):
    """Black, white, grey or any colour, with noise and up to 15% of darkening at the corners."""
    colour = [[3] * 3, [252] * 3, [rng.uniform(40, 220)] * 3, rng.uniform(0, 255, 3)][
        rng.integers(4)
    ]
    down, across = np.ogrid[-1 : 1 : image.height * 1j, -1 : 1 : image.width * 1j]
    light = 1 - rng.uniform(0, 0.15) * (down**2 + across**2) / 2
    return with_noise(light[..., None] * colour, rng, rng.uniform(0, 8))


def enlarged(image, rng):
    """As a phone would save it: 3 megapixels, in 4:3 or 3:4."""
    return image.resize(tuple(rng.permutation([2000, 1500])), Image.Resampling.BICUBIC)


def shrunk(image, rng):
    return image.resize((256, 256), Image.Resampling.LANCZOS)


def compressed(image, rng):
    return load_image(saved(image, quality=30))


RUINS = {
    "heavy blur": blurred,
    "camera shake": shaken,
    "darkness": darkened,
    "darkness with a lamp": night,
    "overexposure": overexposed,
    "blank frame": blank,
}
RESAVED = {"3 megapixels": enlarged, "256 pixels": shrunk, "JPEG quality 30": compressed}
