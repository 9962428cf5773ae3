"""Logs the errors that the event loop cannot give to any task."""

import asyncio
import logging
from typing import Any

log = logging.getLogger(__name__)


def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop's TLS may still write to a connection that a cancelled request has closed, which is harmless."""
    transport, error = context.get("transport"), context.get("exception")
    if isinstance(error, RuntimeError) and transport is not None and transport.is_closing():
        log.debug("a closed connection was written to: %s", error)
    else:
        loop.default_exception_handler(context)
