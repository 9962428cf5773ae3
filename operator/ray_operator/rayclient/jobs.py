"""What Ray's dashboard says about a job."""

import json
import re
from contextlib import suppress
from typing import Annotated

import msgspec

_Milliseconds = Annotated[int, msgspec.Meta(ge=0, lt=10**14)]
# A traceback's last line. Only a name that is built like an exception's is taken, so that it is no secret.
_EXCEPTION = re.compile(
    r"^(?:\w{1,64}\.){0,10}([A-Z][A-Za-z]{0,60}(?:Error|Exception|Interrupt|Iteration)|Exception)(?::|$)",
    re.MULTILINE,
)


class JobInfo(msgspec.Struct, frozen=True):
    status: str
    """PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED."""
    message: str | None = None
    error_type: Annotated[str, msgspec.Meta(pattern=r"^[A-Z_]{1,64}\Z")] | None = None
    """Ray 2.46 and earlier give none."""
    driver_exit_code: int | None = None
    driver_node_id: str | None = None
    metadata: dict[str, str] | None = None
    start_time: _Milliseconds | None = None
    """In milliseconds since the epoch, as `end_time` is."""
    end_time: _Milliseconds | None = None

    @property
    def exception_type(self) -> str | None:
        """The type of the last exception in the job's last lines."""
        return next(reversed(_EXCEPTION.findall((self.message or "")[-20_000:])), None)


_FIELDS = msgspec.structs.fields(JobInfo)


def read_job(body: bytes) -> JobInfo:
    """Decodes Ray's reply, and leaves out any field that is odd, so that none hides the job's status.

    The reply repeats the job's output and its input. Unlike msgspec, `json` takes a lone surrogate or a NaN.
    """
    reply, fields = json.loads(body.decode(errors="replace")), {}
    for field in _FIELDS if isinstance(reply, dict) else ():
        value = reply.get(field.name)
        value = value.encode(errors="replace").decode() if isinstance(value, str) else value
        with suppress(msgspec.ValidationError):
            fields[field.name] = msgspec.convert(value, field.type)
    return msgspec.convert(fields, JobInfo)
