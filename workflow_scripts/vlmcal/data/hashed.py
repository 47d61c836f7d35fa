"""Read a photo only as the bytes that its id was taken from."""

import hashlib

from PIL.Image import Image

from vlmcal.data.embedded import ImageFile, read_image_bytes
from vlmcal.data.image_ids import digest_in
from vlmcal.data.images import MAX_SIDE, load_image
from vlmcal.errors import InputError


def load_hashed(file: ImageFile, image_id: str, max_side: int | None = MAX_SIDE) -> Image:
    """The file is read once, so that the bytes that are decoded are those that were checked."""
    try:
        content = read_image_bytes(file)
    except OSError as error:
        raise InputError(
            f"{file} can no longer be read ({error.strerror}). Restore it, and run again."
        ) from None
    if hashlib.sha256(content).hexdigest() != digest_in(image_id):
        raise InputError(f"{file} changed after this run began. Run it again.")
    return load_image(content, max_side)
