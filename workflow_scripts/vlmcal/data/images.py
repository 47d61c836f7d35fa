"""The one image reader."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from vlmcal.errors import InputError

MAX_SIDE = 640
# Recognised by content. Pillow's other formats include EPS, which runs an outside program.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")


def load_image(path: str | os.PathLike[str], max_side: int | None = MAX_SIDE) -> Image.Image:
    """The image as models see it: upright, RGB, and scaled down to `max_side` if it is larger."""
    with _opened(path) as stored:
        image = _to_rgb(ImageOps.exif_transpose(stored))
    if max_side is not None and max(image.size) > max_side:
        width, height = (max(1, round(side * max_side / max(image.size))) for side in image.size)
        image = image.resize((width, height), Image.Resampling.LANCZOS)
    image.info.clear()
    return image


def check_image(path: str | os.PathLike[str]) -> None:
    """Decode the whole file, which is the only way to notice that it was cut short."""
    with _opened(path) as stored:
        stored.draft(None, (1, 1))  # lets a JPEG decode at an eighth of its size
        stored.load()


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except FileNotFoundError:
        raise InputError(f"{path}: no such image file") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a {', '.join(FORMATS[:-1])} or GIF image") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: unreadable image ({error})") from None


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _stretch_to_8_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _stretch_to_8_bits(image: Image.Image) -> Image.Image:
    """Scans seldom fill 16 bits, and Pillow's own conversion turns all above 255 white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    if low == high:
        low, high = 0, max(high, 65535)
    return Image.fromarray(np.round((values - low) / (high - low) * 255).astype(np.uint8))
