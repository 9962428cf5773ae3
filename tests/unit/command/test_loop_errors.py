"""Which of the event loop's own errors reach the log as errors."""

import asyncio
import socket

import pytest
import uvloop

from ray_operator.command import loop_errors


@pytest.mark.parametrize(("has_transport", "logged"), [(True, []), (False, ["Fatal error"])])
def test_only_a_write_to_a_closed_connection_is_no_error(has_transport, logged, caplog):
    async def write_after_closing():
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(loop_errors.report)
        ours, theirs = socket.socketpair()
        with theirs:
            transport, _ = await loop.create_connection(asyncio.Protocol, sock=ours)
            transport.abort()
            await asyncio.sleep(0)  # The connection is closed in the next turn of the loop.
            with pytest.raises(RuntimeError) as raised:
                transport.write(b"late")
        context = {"message": "Fatal error", "exception": raised.value}
        loop.call_exception_handler(context | ({"transport": transport} if has_transport else {}))

    uvloop.run(write_after_closing())

    assert [each.message for each in caplog.records if each.levelname == "ERROR"] == logged
