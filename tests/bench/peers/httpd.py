"""The least HTTP that wrk needs: requests with a Content-Length, one at a time on a connection."""

import asyncio
import re
import socket
import traceback
from collections.abc import Callable
from typing import cast

Handler = Callable[[memoryview], bytes]
HEAD = re.compile(rb"\r\nContent-Length: *(\d+).*?\r\n\r\n", re.DOTALL)


class Connection(asyncio.BufferedProtocol):
    """Reads straight into one buffer, which grows to the size of a request."""

    def __init__(self, handler: Handler) -> None:
        self.handler = handler
        self.buffer = memoryview(bytearray(1 << 16))
        self.filled = self.start = self.end = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self.buffer[self.filled:]

    def buffer_updated(self, nbytes: int) -> None:
        self.filled += nbytes
        if not self.end:
            if not (head := HEAD.search(self.buffer, 0, self.filled)):
                return
            self.start, self.end = head.end(), head.end() + int(head[1])
            if self.end > len(self.buffer):
                self.buffer = memoryview(bytearray(self.buffer) + bytes(self.end))
        if self.filled >= self.end:
            self.respond(self.buffer[self.start:self.end])
            self.filled = self.end = 0

    def respond(self, body: memoryview) -> None:
        try:
            status, reply = b"200 OK", self.handler(body)
        except Exception:
            status, reply = b"500 Internal Server Error", traceback.format_exc().encode()
        self.transport.write(b"HTTP/1.1 %b\r\nContent-Type: application/json\r\n"
                             b"Content-Length: %d\r\n\r\n%b" % (status, len(reply), reply))


def serve(channel: socket.socket, handler: Handler) -> None:
    """Serve the connections that arrive over the channel, until it is closed."""
    loop = asyncio.new_event_loop()

    def adopt() -> None:
        message, descriptors, *_ = socket.recv_fds(channel, 1, 1)
        if not message:
            loop.stop()
        for descriptor in descriptors:
            loop.create_task(loop.connect_accepted_socket(lambda: Connection(handler),
                                                          socket.socket(fileno=descriptor)))

    loop.add_reader(channel, adopt)
    loop.run_forever()
