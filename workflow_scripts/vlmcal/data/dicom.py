"""A DICOM image as a viewer would first show it."""

import warnings
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

from vlmcal.errors import InputError


def read_dicom(file: BinaryIO, check_size: Callable[[int, int], None]) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"):  # scanners seldom keep to the standard
            scan = pydicom.dcmread(file)
            check_size(scan.Columns, scan.Rows)
            if int(scan.get("NumberOfFrames") or 1) > 1:
                raise InputError("a DICOM file of several frames. Save the one that you mean")
            return Image.fromarray(np.round(255 * _brightness(scan)).astype(np.uint8))
    except InputError:
        raise
    except Exception as error:  # pydicom's decoders raise all kinds
        raise InputError(f"unreadable DICOM image ({' '.join(str(error).split())})") from None


def _brightness(scan: pydicom.Dataset) -> np.ndarray:
    """From 0 to 1: rescaled, through the file's first window or else stretched to its range."""
    pixels, kind = scan.pixel_array, scan.PhotometricInterpretation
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
        values = (values - values.min()) / (np.ptp(values) or 1)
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
