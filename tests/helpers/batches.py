"""Read the store's batches without vlmcal's own reader."""

import json
from collections import Counter
from contextlib import suppress


def batches(store, kind="records"):
    """The keys in each batch that can be parsed, by the batch's checksum."""
    found = {}
    for file in store.glob(f"{kind}/**/[!.]*.jsonl"):
        for line in file.read_bytes().splitlines():
            with suppress(ValueError):
                checksum, _, batch = json.loads(line)
                found[checksum] = list(batch["records"])
    return found


def stored_keys(store, kind="records"):
    """How often each key is stored."""
    return Counter(key for keys in batches(store, kind).values() for key in keys)
