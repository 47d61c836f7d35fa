"""Images as models see them. Each file carries a digest of its pixels, its photo and its size."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from vlmcal.atomic import atomic, set_aside
from vlmcal.data.embedded import ImageFile
from vlmcal.data.hashed import load_hashed
from vlmcal.data.images import load_image
from vlmcal.digests import digest
from vlmcal.engine.requests import SEMANTICS_VERSION
from vlmcal.errors import InputError
from vlmcal.progress import say

DIGEST = "vlmcal digest"  # the name of a PNG text chunk


class PreparedImages:
    """The store's images of one size. What it hands out is a copy, which shares no bytes."""

    def __init__(self, store: Path, max_side: int | None) -> None:
        self._folder = store / "images" / f"v{SEMANTICS_VERSION}-{max_side or 'full'}"
        self._max_side = max_side

    def prepare(self, source: ImageFile, image_id: str) -> bytes:
        """The PNG from the store if that is sound, and otherwise from the photo at `source`."""
        stored = self.stored(image_id)
        if found := self._read(stored, image_id):
            return found[0]
        image, text = load_hashed(source, image_id, self._max_side), PngInfo()
        text.add_text(DIGEST, self._digest(image, image_id))
        image.save(png := io.BytesIO(), "PNG", compress_level=1, pnginfo=text)
        with suppress(PermissionError):  # another user's file or folder costs only time
            if stored.exists() and not _shows(stored.read_bytes(), image):
                set_aside(stored, "is damaged")
            with atomic(stored) as draft:
                draft.write_bytes(png.getvalue())
        return png.getvalue()

    def checked(self, copy: Path) -> tuple[bytes, Image.Image]:
        """The bytes and the pixels of a copy named `<image id>.png`, or else of the store's."""
        if found := self._read(copy, copy.stem):
            return found
        if found := self._read(self.stored(copy.stem), copy.stem):
            say(f"warning: {copy} was edited or lost, so the store's image is used instead.")
            return found
        raise InputError(f"{copy.absolute()} was edited or lost. Delete its folder, and run again.")

    def loader(self, folder: Path) -> Callable[[str], Image.Image]:
        """Reads the copies in `folder` by image id."""
        return lambda image_id: self.checked(folder / f"{image_id}.png")[1]

    def is_damaged(self, source: ImageFile, image_id: str) -> bool:
        """Whether the store has an image of this id that does not show the photo at `source`."""
        stored = self.stored(image_id)
        if not stored.exists() or self._read(stored, image_id):
            return False
        return not _shows(stored.read_bytes(), load_hashed(source, image_id, self._max_side))

    def stored(self, image_id: str) -> Path:
        return self._folder / image_id[:2] / f"{image_id}.png"

    def _read(self, file: Path, image_id: str) -> tuple[bytes, Image.Image] | None:
        try:
            content = file.read_bytes()
            image = load_image(content, max_side=None)
            with Image.open(io.BytesIO(content), formats=["PNG"]) as png:
                stated = png.info.get(DIGEST)
        except (OSError, InputError):
            return None
        return (content, image) if stated == self._digest(image, image_id) else None

    def _digest(self, image: Image.Image, image_id: str) -> str:
        pixels = hashlib.sha256(image.tobytes()).hexdigest()
        return digest([image_id, self._max_side, image.size, pixels])


def _shows(content: bytes, image: Image.Image) -> bool:
    """Whether a file without a digest is nonetheless whole."""
    try:
        return load_image(content, max_side=None) == image
    except InputError:
        return False
