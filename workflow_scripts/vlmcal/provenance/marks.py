"""The provenance id inside a PNG or PDF, which goes wherever the file is copied."""

import re

PREFIX = "vlmcal-provenance:"


def mark(job_id: str) -> dict[str, str]:
    """Metadata that both formats keep as plain text."""
    return {"Keywords": PREFIX + job_id}


def marked_id(content: bytes) -> str | None:
    found = re.search(f"{PREFIX}([0-9a-f]{{16}})".encode(), content)
    return found[1].decode() if found else None
