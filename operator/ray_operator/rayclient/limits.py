"""Limits on what calls to Ray may cost. Tenants run their own Ray, so a reply can be anything."""

from typing import NamedTuple, Self

import aiohttp

from controller_runtime.bodies import MIB, MOST_DECODING_MEMORY, buffer, is_too_costly, read_up_to
from controller_runtime.fairness import Share
from ray_operator.rayclient.errors import RayError

_LARGEST_REPLY = 32 * MIB
_LARGE_REPLY = MIB // 4
LARGE_REPLIES_AT_ONCE = 4
TOO_COSTLY = (
    f"its answer has too many values to decode within the memory limit of {MOST_DECODING_MEMORY // MIB} MiB"
)

_MOST_CALLS = 256
# For the API server, and for the peers of the operator's own ports.
_RESERVED_FILES = 512
_FEWEST_CONNECTIONS = 8


class Connections(NamedTuple):
    """How many connections to Ray may be open."""

    calling: int
    kept: int

    @classmethod
    def within(cls, open_files: int) -> Self:
        half = max((open_files - _RESERVED_FILES) // 2, _FEWEST_CONNECTIONS)
        return cls(calling=min(half, _MOST_CALLS), kept=half)


async def read_reply(large_replies: Share, response: aiohttp.ClientResponse) -> bytes:
    """Returns the body, decompressed, or only its start if the call failed.

    Only a few large replies are read at once; small ones never wait.
    """
    with buffer() as received:
        if not await read_up_to(_LARGE_REPLY, response.content, received) and response.status == 200:
            async with large_replies:
                if not await read_up_to(_LARGEST_REPLY, response.content, received):
                    raise RayError(f"its answer is larger than the limit of {_LARGEST_REPLY // MIB} MiB")
        return bytes(received)


def check_decoding_cost(text: bytes) -> None:
    """Raises RayError if decoding this JSON could take too much memory."""
    if is_too_costly(text):
        raise RayError(TOO_COSTLY)
