"""Converts `serveConfigV2` to the JSON that Ray's dashboard accepts."""

import hashlib
import threading
from collections import OrderedDict

import msgspec

from ray_api.yaml_loader import YamlError, load_documents

MAX_BYTES = 2**20


class ServeConfig(msgspec.Struct, frozen=True, gc=False):
    """A Serve config as compact JSON with sorted keys. Equivalent YAML texts have the same digest."""

    json: bytes
    digest: str


def as_config(encoded: bytes) -> ServeConfig:
    """Return a ServeConfig for a config that is already JSON."""
    return ServeConfig(encoded, hashlib.sha256(encoded).hexdigest()[:16])


class ServeConfigError(ValueError):
    """The text cannot be sent to Ray. The message gives the line and the fix, but no config values."""


class _Cache:
    """An LRU cache of converted configs, or their error messages, keyed by the hash of the text."""

    _ENTRY_OVERHEAD = 300

    def __init__(self, max_bytes: int) -> None:
        self._outcomes: OrderedDict[bytes, ServeConfig | str] = OrderedDict()
        self._free = max_bytes
        self._lock = threading.Lock()  # It is not held while converting, which can take seconds.

    def outcome(self, text: str) -> ServeConfig | str:
        key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        with self._lock:
            if key in self._outcomes:
                self._outcomes.move_to_end(key)
                return self._outcomes[key]
        outcome = _convert(text)
        with self._lock:
            if key not in self._outcomes:
                self._outcomes[key] = outcome
                self._free -= self._size(outcome)
            while self._free < 0:
                self._free += self._size(self._outcomes.popitem(last=False)[1])
        return outcome

    def _size(self, outcome: ServeConfig | str) -> int:
        return self._ENTRY_OVERHEAD + len(outcome if isinstance(outcome, str) else outcome.json)


_cache = _Cache(16 * MAX_BYTES)


def convert_serve_config(text: str) -> ServeConfig:
    """Convert the first YAML document to JSON.

    Raises ServeConfigError unless it is a mapping of at most 1 MiB.
    """
    outcome = _cache.outcome(text)
    if isinstance(outcome, str):
        raise ServeConfigError(outcome)
    return outcome


def _convert(text: str) -> ServeConfig | str:
    try:
        config = next(load_documents(text, max_bytes=MAX_BYTES), None)
    except YamlError as error:
        return str(error)
    if not isinstance(config, dict):
        found = "is empty" if config is None else "is not a YAML mapping"
        return f"{found}; write a Serve config that starts with `applications:`, as `serve build` prints it"
    return as_config(msgspec.json.encode(config, order="sorted"))
