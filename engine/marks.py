"""Names for values, by which work that is done already is found again."""

from __future__ import annotations

import hashlib


def mark(facts: object, digits: int | None = None) -> str:
    """A hash in hex. The `repr` of `facts` must be whole, and the same in every process."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:digits]
