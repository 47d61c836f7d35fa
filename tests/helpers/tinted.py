"""Photos of noise whose tint gives two labels, which even a random model's hidden state shows."""

import numpy as np
from PIL import Image

from project import write_table


def is_red(number):
    return number % 2 == 1


def is_blue(number):
    return number % 4 >= 2


def photo(number):
    pixels = np.random.default_rng(number).integers(40, size=(24, 24, 3))
    return Image.fromarray(
        (pixels + np.array([200 * is_red(number), 60, 200 * is_blue(number)])).astype(np.uint8)
    )


def write_photos(folder, count):
    for number in range(count):
        photo(number).save(folder / f"{number}.png")
    rows = [(f"{n}.png", is_red(n), int(is_red(n)), int(is_blue(n))) for n in range(count)]
    write_table(folder / "labels.csv", rows, ["image", "answer", "red", "blue"])
