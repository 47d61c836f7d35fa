"""How a photo was taken, in a few numbers that do not depend on its resolution.

Stored guards hold limits on these numbers. Any change to them needs a new format version in
guard.py, and the old numbers must then stay for the guards that were fitted with them.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from vlmcal.stats.arrays import Floats


class Look(NamedTuple):
    """A number that rises with `fault`. No photo within `margin` of the usual one is faulty."""

    fault: str
    margin: float


# Where several are off, the first gives its word.
LOOKS = {
    "flatness": Look("blank", math.log(11)),
    "dim_highlights": Look("dark", math.log(2)),
    "dim_average": Look("dark", math.log(3)),
    "pale_shadows": Look("bright", math.log(2)),
    "softness": Look("blur", math.log(2)),
}
SIDE = 160  # Shrinking to this hides a photo's resolution, sensor noise and JPEG blocks.
FEW_LEVELS = 4  # of 255. Differences below this are noise, and it keeps each logarithm finite.


def looks_of(image: Image.Image) -> Floats:
    """One number for each of LOOKS. Each is a logarithm, so a step of 0.7 is a factor of two."""
    small = image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    colours = np.asarray(small, dtype=np.float64)
    grey = colours.mean(axis=2)
    smooth = gaussian_filter(grey, 3)
    # The brightest few pixels tell exposure even where most of the frame is meant to be black.
    # The average tells it where a lamp shines in the dark.
    highlights = np.quantile(colours.max(axis=2), 0.995)
    shadows = np.quantile(grey, 0.25)
    levels = np.array([highlights, grey.mean(), 255 - shadows]) + FEW_LEVELS
    return np.array([_flatness(smooth), *-np.log(levels), _softness(grey, smooth)])


def _flatness(smooth: Floats) -> float:
    """How little contrast is left without a quadratic trend, such as uneven light on a wall."""
    curves = np.linalg.qr(np.vander(np.linspace(-1, 1, SIDE), 3)).Q
    trend = curves @ (curves.T @ smooth @ curves) @ curves.T
    return float(-np.log(np.ptp(smooth - trend) + 0.5))  # half a level, for rounding


def _softness(grey: Floats, smooth: Floats) -> float:
    """How little the strongest edges lose by smoothing, in the direction where they lose least.

    A ratio ignores exposure, the strongest edges ignore plain areas, and a shaken camera blurs
    only one direction.
    """
    steps = ((0, 1), (1, 0), (1, 1), (1, -1))
    return max(float(np.log(_edges(smooth, *step) / _edges(grey, *step))) for step in steps)


def _edges(grey: Floats, down: int, across: int) -> float:
    """The mean size of the largest 1% of second differences in one direction."""
    neighbours = np.roll(grey, (down, across), (0, 1)) + np.roll(grey, (-down, -across), (0, 1))
    bends = np.abs(neighbours - 2 * grey)[1:-1, 1:-1].ravel()
    count = bends.size // 100
    return float(np.partition(bends, -count)[-count:].mean()) + 0.1
