"""What validation finds."""

from typing import Literal

import msgspec

from ray_api.conditions import INVALID_SPEC


class Problem(msgspec.Struct, frozen=True, gc=False):
    """One thing wrong with one field. The message says what, and after a semicolon how to mend it."""

    field: str
    message: str
    reason: Literal["InvalidSpec", "Unsupported"] = INVALID_SPEC
    # A cluster with only tolerated problems is not started, but one that already runs is still repaired.
    tolerated: bool = False

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message
