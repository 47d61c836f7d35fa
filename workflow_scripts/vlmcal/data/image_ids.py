"""An image's id is the digest of its bytes, with a suffix where those have had two readings.

Prepared images and records are stored under the id. A suffix keeps one file's pixels apart from
those that other versions of vlmcal made of it, and voids nothing that is stored for other files.
"""

ID_SUFFIX = "vlmcal id suffix"  # the key under which a decoder leaves it in the image's `info`
UNPADDED = "-unpadded"  # a scan whose padding would have changed its range of greys


def digest_in(image_id: str) -> str:
    """The digest of the file's bytes, which also decides its split and its items' ids."""
    return image_id.removesuffix(UNPADDED)
