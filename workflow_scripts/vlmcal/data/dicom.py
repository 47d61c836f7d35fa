"""A DICOM image as a viewer would first show it."""

import warnings
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

from vlmcal.data.image_ids import ID_SUFFIX, UNPADDED
from vlmcal.errors import InputError, install_hint

END_OF_JPEG = b"\xff\xd9"


def read_dicom(file: BinaryIO, check_size: Callable[[int, int], None]) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"):  # scanners seldom keep to the standard
            scan = pydicom.dcmread(file)
            check_size(scan.Columns, scan.Rows)
            if int(scan.get("NumberOfFrames") or 1) > 1:
                raise InputError("a DICOM file of several frames. Save the one that you mean")
            return _picture(scan)
    except InputError:
        raise
    except Exception as error:  # pydicom's decoders raise all kinds
        raise InputError(f"unreadable DICOM image ({' '.join(str(error).split())})") from None


def _picture(scan: pydicom.Dataset) -> Image.Image:
    pixels = _decode(scan)
    padding = _padding(pixels, scan)
    image = _to_image(_brightness(pixels, scan, padding))
    if padding.any() and image != _to_image(_brightness(pixels, scan, np.zeros_like(padding))):
        image.info[ID_SUFFIX] = UNPADDED
    return image


def _to_image(brightness: np.ndarray) -> Image.Image:
    return Image.fromarray(np.round(255 * brightness).astype(np.uint8))


def _decode(scan: pydicom.Dataset) -> np.ndarray:
    """Decoders of lossy JPEG round differently, so what Pillow can read is always left to it."""
    syntax, plugin = scan.file_meta.get("TransferSyntaxUID"), ""
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and scan.BitsStored <= 8:
        plugin = "pillow"
    elif syntax in uid.JPEGTransferSyntaxes or syntax in uid.JPEGLSTransferSyntaxes:
        # libjpeg would fill in the rest of a stream that ends early.
        if END_OF_JPEG not in next(generate_frames(scan.PixelData, number_of_frames=1)):
            raise ValueError("its compressed pixels are cut short")
        plugins = get_decoder(syntax).available_plugins
        if not plugins:
            raise InputError(f"a DICOM file in {syntax.name}, which {install_hint('dicom')}")
        plugin = "pyjpegls" if "pyjpegls" in plugins else ""
    scan.pixel_array_options(decoding_plugin=plugin)
    return scan.pixel_array


def _padding(pixels: np.ndarray, scan: pydicom.Dataset) -> np.ndarray:
    """Where the stored values only fill the frame around the picture (PS3.3, C.7.5.1.1.2)."""
    prefix = {"float32": "Float", "float64": "DoubleFloat"}.get(pixels.dtype.name, "")
    given = (scan.get(f"{prefix}PixelPadding{name}") for name in ("Value", "RangeLimit"))
    ends = [end for end in given if end is not None]
    if not ends:
        return np.zeros(pixels.shape, dtype=bool)
    if pixels.dtype.kind == "i":  # scanners often write -2000 as the unsigned 63536
        ends = [end - 2**16 if end >= 2**15 else end for end in ends]
    return np.asarray((min(ends) <= pixels) & (pixels <= max(ends)))


def _brightness(pixels: np.ndarray, scan: pydicom.Dataset, padding: np.ndarray) -> np.ndarray:
    """From 0 to 1: rescaled, through the file's first window or else stretched to its range."""
    kind = scan.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        colours = apply_color_lut(pixels, scan)[..., :3]
        return np.asarray(colours / np.iinfo(colours.dtype).max)
    if pixels.ndim == 3:
        return np.asarray(pixels / (2**scan.BitsStored - 1))
    values = apply_modality_lut(pixels, scan).astype(np.float64)
    if scan.get("WindowCenter") is not None and scan.get("WindowWidth") is not None:
        values = _windowed(values, scan)
    else:
        if scan.get("VOILUTSequence"):
            values = apply_voi(values.astype(np.int64), scan).astype(np.float64)
        shown = values if padding.all() else values[~padding]
        values = (values - shown.min()) / (np.ptp(shown) or 1)
        values[padding] = 1 if kind == "MONOCHROME1" else 0  # black either way
    return np.asarray(1 - values if kind == "MONOCHROME1" else values)


def _windowed(values: np.ndarray, scan: pydicom.Dataset) -> np.ndarray:
    """DICOM PS3.3, C.11.2. pydicom's own maps onto the stored range, which the rescale may move."""
    centre, width = (float(np.ravel(value)[0]) for value in (scan.WindowCenter, scan.WindowWidth))
    function = scan.get("VOILUTFunction") or "LINEAR"
    if function == "SIGMOID":
        return np.asarray((1 + np.tanh(2 * (values - centre) / width)) / 2)
    if function == "LINEAR":
        centre, width = centre - 0.5, width - 1
    return np.asarray(np.clip((values - centre) / max(width, 1e-9) + 0.5, 0, 1))
