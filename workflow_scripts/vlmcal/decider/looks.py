"""How a photo was taken, in a few numbers that do not depend on its resolution."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from vlmcal.stats.arrays import Floats

# Each look is named after the fault that it rises with. Where several are off, the first is given.
LOOKS = ("blank", "dark", "bright", "blur")
SIDE = 160  # Shrinking to this hides a photo's resolution, sensor noise and JPEG blocks.
FEW_LEVELS = 4  # of 255. Differences below this are noise, and it keeps each logarithm finite.


def looks_of(image: Image.Image) -> Floats:
    """One number for each of LOOKS. Each is a logarithm, so a step of 0.7 is a factor of two."""
    small = image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    colours = np.asarray(small, dtype=np.float64)
    grey = colours.mean(axis=2)
    smooth = gaussian_filter(grey, 2)
    # The brightest few pixels tell exposure even where most of the frame is meant to be black.
    highlights = np.quantile(colours.max(axis=2), 0.995)
    shadows = np.quantile(grey, 0.25)
    levels = np.array([np.ptp(smooth), highlights, 255 - shadows])
    return np.append(-np.log(levels + FEW_LEVELS), _softness(grey, smooth))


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
