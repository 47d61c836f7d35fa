"""The order in which photos are shown: a random stream, mixed with the picker's choices."""

import hashlib
from collections.abc import Container, Mapping
from itertools import chain, takewhile


class Order:
    """Each photo has a ticket, a seeded hash between 0 and 1 that depends on no other photo.

    Photos whose ticket is below `share` are reserved. They are never picked, and are shown in the
    order of their tickets, so that those shown so far are a fair sample of the whole folder.
    """

    def __init__(self, keys: Mapping[str, str], seed: int, share: float) -> None:
        """`keys` has, for each photo's name, what its ticket is drawn from."""
        self._seed, self.share = seed, share
        self.tickets = {name: self._draw(key) for name, key in keys.items()}
        by_ticket = sorted(keys, key=self.tickets.__getitem__)
        self.reserved = [name for name in by_ticket if self.is_reserved(name)]
        self.others = by_ticket[len(self.reserved) :]
        self.picks: list[str] = []  # of the others, the most useful first

    def is_reserved(self, name: str) -> bool:
        return self.tickets[name] < self.share

    def sample(self, done: Container[str], skipped: Container[str]) -> list[str]:
        """The reserved photos up to the first one that is neither done nor skipped."""
        reached = takewhile(lambda name: name in done or name in skipped, self.reserved)
        return [name for name in reached if name in done]

    def next(self, taken: set[str], skipped: Container[str]) -> str | None:
        """The photo to show after those taken. When one stream has run out, the other goes on."""
        # The coin keeps close to the share, but in no rhythm that would give the stream away.
        behind = self.share * (len(taken) + 1) - len(self.sample(taken, skipped))
        wants_random = 2 * self._draw(f"turn {len(taken)}") - 0.5 < behind
        names = chain(self.reserved if wants_random else (), self.picks, self.others, self.reserved)
        return next((name for name in names if name not in taken and name not in skipped), None)

    def _draw(self, key: str) -> float:
        hashed = hashlib.sha256(f"{self._seed} {key}".encode(errors="backslashreplace"))
        return int.from_bytes(hashed.digest()[:6]) / 256**6
