"""Turns a RayJob's `runtimeEnvYAML` into the JSON that Ray takes."""

from functools import lru_cache

import msgspec

from ray_api.yaml_loader import YamlError, load_documents

MAX_BYTES = 2**18
# Ray starts a job with its runtime environment and metadata in one variable, which Linux limits to 128 KiB.
LONGEST_JSON = 130_000


class RuntimeEnvError(ValueError):
    """The text cannot be sent to Ray. The message has the line and the remedy, and no value of the text."""


def convert_runtime_env(text: str) -> bytes | None:
    """Returns the first YAML document as compact JSON with sorted keys, or None if it sets nothing.

    Raises RuntimeEnvError unless it is a mapping of at most 256 KiB.
    """
    outcome = _convert(text) if text else None
    if isinstance(outcome, str):
        raise RuntimeEnvError(outcome)
    return outcome


@lru_cache(maxsize=16)
def _convert(text: str) -> bytes | str | None:
    """Returns a refusal as its message, so that it is cached too."""
    try:
        environment = next(load_documents(text, max_bytes=MAX_BYTES), None)
    except YamlError as error:
        return str(error)
    if not isinstance(environment, dict | None):
        return "is not a YAML mapping; write keys such as `pip:`, `env_vars:` or `working_dir:`"
    return msgspec.json.encode(environment, order="sorted") if environment else None
