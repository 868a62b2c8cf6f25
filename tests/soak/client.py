"""Just enough HTTP/1.1 to hold thousands of connections from one thread."""

import asyncio
import json
import re
from dataclasses import dataclass
from typing import Any

# Longer than the server's own --timeout.
TIMEOUT_SECONDS = 150


class Wrong(Exception):
    """A reply that the server must never give."""


class Refused(Exception):
    """A 503 with Retry-After, which any request may get."""


@dataclass
class Reply:
    status: int
    body: bytes

    def json(self, status: int = 200) -> Any:
        if self.status != status:
            raise Wrong(f"wanted {status}, got {self.status}: {self.body[:300]!r}")
        return json.loads(self.body)


def encode(line: str, body: object, headers: str = "") -> bytes:
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"{line} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(data)}\r\n\r\n"
    return head.encode() + data


class Connection:
    """Opens on its first request, and again after either side has closed it."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, data: bytes) -> asyncio.StreamReader:
        if not self.streams or self.streams[0].at_eof():
            self.drop()
            self.streams = await asyncio.open_connection("127.0.0.1", self.port)
        self.streams[1].write(data)
        return self.streams[0]

    def drop(self) -> None:
        if self.streams:
            self.streams[1].transport.abort()
        self.streams = None

    async def ask(self, line: str, body: object = b"", headers: str = "") -> Reply:
        reader = await self.send(encode(line, body, headers))
        head = (await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), TIMEOUT_SECONDS)).lower()
        length = re.search(rb"content-length: (\d+)", head)
        data = await reader.readexactly(int(length[1]) if length else 0)
        reply = Reply(int(head.split()[1]), data)
        if b"connection: close" in head:
            self.drop()
        if reply.status == 503 and b"retry-after:" in head:
            raise Refused(reply.body[:300].decode().strip())
        return reply
