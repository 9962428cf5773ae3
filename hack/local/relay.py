"""The only way into a sealed cluster: `SOCKET PORT`.

It runs in the control plane's network. SOCKET is an inherited listener on the machine's loopback address,
and its connections are passed on to PORT.
"""

import asyncio
import contextlib
import socket
import sys


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()


async def _relay(listener: socket.socket, port: int) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(_pump(reader, to_server), _pump(from_server, writer))

    await (await asyncio.start_server(connect, sock=listener)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_relay(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])))
