"""Bounds the memory that the body of a request or a reply can take, before it is decoded."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp

MIB = 2**20
MOST_DECODING_MEMORY = 200 * MIB

# The most memory that a character of JSON can stand for: a dict or list, an entry, and half of a string.
_BYTES_PER_TOKEN = {b"{": 200, b"[": 100, b",": 40, b'"': 40}
# The text itself, a copy to resolve escapes in, and four bytes a character in a string that has one emoji.
_BYTES_PER_BYTE = 6


@contextmanager
def buffer() -> Iterator[bytearray]:
    """Yield a buffer that is emptied at the end.

    An exception keeps its frames' variables, often in a cycle that is collected only much later.
    """
    received = bytearray()
    try:
        yield received
    finally:
        received.clear()


async def read_up_to(limit: int, body: aiohttp.StreamReader, received: bytearray) -> bool:
    """Return whether the body ended within the limit. aiohttp decompresses only as much as is read."""
    while len(received) <= limit:
        if not (chunk := await body.readany()):
            return True
        received += chunk
    return False


def is_too_costly(text: bytes) -> bool:
    """Return whether decoding this JSON could take too much memory. `{},` takes 24 times its size."""
    tokens = sum(text.count(token) * cost for token, cost in _BYTES_PER_TOKEN.items())
    return tokens + len(text) * _BYTES_PER_BYTE > MOST_DECODING_MEMORY
