"""The one image reader."""

import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from vlmcal.data.image_ids import ID_SUFFIX
from vlmcal.errors import InputError, install_hint

MAX_SIDE = 640
# Recognised by content. Pillow's other formats include EPS, which runs an outside program.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")
GENERIC_BRANDS = (b"mif1", b"msf1")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", *GENERIC_BRANDS)
MOST_PIXELS, MOST_BYTES = 170_000_000, 500_000_000
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
Source = str | os.PathLike[str] | bytes
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MOST_PIXELS decides


def load_image(path: Source, max_side: int | None = MAX_SIDE) -> Image.Image:
    """The image as models see it: upright, RGB, and scaled down to `max_side` if it is larger."""
    if max_side is not None and max_side < 1:
        raise ValueError(f"max_side must be at least 1, or None, not {max_side}")
    with _opened(path) as stored:
        return prepare_image(stored, max_side)


def prepare_image(stored: Image.Image, max_side: int | None) -> Image.Image:
    image = _to_rgb(_upright(stored))
    if max_side is not None and max(image.size) > max_side:
        width, height = (max(1, round(side * max_side / max(image.size))) for side in image.size)
        image = image.resize((width, height), Image.Resampling.LANCZOS)
    image.info.clear()
    return image


def check_image(path: Source) -> str:
    """Decode the whole file, which is the only way to notice that it was cut short.

    Returns what its image id has after the digest of its bytes, which is nearly always nothing.
    """
    with _opened(path) as stored:
        stored.draft(None, (1, 1))  # lets a JPEG decode at an eighth of its size
        _upright(stored)
        return str(stored.info.get(ID_SUFFIX, ""))


def load_thumbnail(path: Source, side: int) -> Image.Image:
    """A small version of `load_image`'s result, for which a JPEG is decoded only in part."""
    with _opened(path) as stored:
        stored.draft(None, (side, side))
        return prepare_image(stored, side)


@contextmanager
def _opened(path: Source) -> Iterator[Image.Image]:
    name = "the photo" if isinstance(path, bytes) else path
    try:
        with io.BytesIO(path) if isinstance(path, bytes) else Path(path).open("rb") as file:
            if file.seek(0, os.SEEK_END) > MOST_BYTES:
                raise InputError(f"larger than the limit of {MOST_BYTES // 10**6} MB")
            with _decoder(file) as image:
                _refuse_size(*image.size)
                if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
                    raise InputError("a TIFF of several pages. Save the one that you mean")
                yield image
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{name}: no such image file") from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: not a {', '.join(FORMATS)}, HEIC or DICOM image") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name}: more than the limit of {MOST_PIXELS:,} pixels") from None
    except (
        OSError,
        SyntaxError,
        ValueError,
        TypeError,
        EOFError,
        RuntimeError,
        struct.error,
    ) as error:
        raise InputError(f"{name}: unreadable image ({error})") from None


def begins_like_an_image(path: Path) -> bool:
    """By the file's header alone, and whether or not the extra that reads it is installed."""
    try:
        with path.open("rb") as file:
            return bool(_kind_needing_extra(file) or Image.open(file, formats=FORMATS))
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def _kind_needing_extra(file: BinaryIO) -> str | None:
    file.seek(0)
    head = file.read(132)
    file.seek(0)
    if head[128:] == b"DICM":  # first, because its preamble may be a TIFF header
        return "DICOM"
    brands = head[8 : int.from_bytes(head[:4])]  # AVIF shares the container, and lists itself here
    is_avif = head[8:12] in GENERIC_BRANDS and (b"avif" in brands or b"avis" in brands)
    return "HEIC" if head[4:8] == b"ftyp" and head[8:12] in HEIF_BRANDS and not is_avif else None


def _decoder(file: BinaryIO) -> Image.Image:
    kind = _kind_needing_extra(file)
    if kind == "DICOM":
        _extra("pydicom", kind)
        from vlmcal.data.dicom import read_dicom

        return read_dicom(file, _refuse_size)
    if kind == "HEIC":
        _extra("pillow_heif", kind).register_heif_opener()
        return Image.open(file, formats=["HEIF"])
    return Image.open(file, formats=FORMATS)


def _extra(module: str, kind: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"a {kind} file, which {install_hint(kind.lower())}") from None


def _refuse_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(f"more than the limit of {MOST_PIXELS:,} pixels")


def _upright(stored: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the tags, and fails on a malformed one."""
    stored.load()  # which has already turned a TIFF or a HEIC, and cleared its tag
    turn = _TURNS.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
    return stored if turn is None else stored.transpose(turn)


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
