"""HTTP: a pool of connections that stay alive, the key, and retries."""

import os
import random
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, ProtocolError

from . import wire
from .errors import Error, Unreachable, refusal
from .tensors import Bytes, Json

KEPT_CONNECTIONS = 64
LARGEST_JOINED_BODY = 1 << 16  # below this, copying the parts costs less than sending each
PIECE, ALIGNMENT = 1 << 18, 64  # bytes
SHORTEST_WAIT, DEFAULT_WAIT = 0.05, 1.0


class Reply(NamedTuple):
    status: int
    headers: Any
    data: Any  # bytes, or for large binary tensors a writable view


def body_of(response: Any) -> Bytes:
    """Large binary tensors go to aligned memory, in which they then serve as arrays."""
    length = response.length_remaining or 0
    if length < PIECE or wire.HEADER_LENGTH not in response.headers:
        return bytes(response.read())
    padding = -int(response.headers[wire.HEADER_LENGTH]) % ALIGNMENT
    body, at = np.empty(padding + length, np.uint8)[padding:].data, 0
    while at < length:
        if not (count := response.readinto(body[at:at + PIECE])):
            raise ProtocolError("the reply was cut off")
        at += count
    return body


def seconds_to_wait(retry_after: str) -> float:
    try:
        told = urllib3.Retry().parse_retry_after(retry_after)
    except InvalidHeader:
        told = DEFAULT_WAIT
    # Clients that were refused together should not come back together.
    return max(float(told), SHORTEST_WAIT) * random.SystemRandom().uniform(1, 1.1)


class Connection:
    """Any number of threads may share one."""

    def __init__(self, url: str, api_key: str | None, timeout: float | None, retry_for: float,
                 ca_file: str | None) -> None:
        parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.host or parts.auth or parts.query:
            raise ValueError("a server's URL has the form http[s]://HOST[:PORT][/PREFIX]")
        self.url, self.prefix = parts.url.rstrip("/"), (parts.path or "").rstrip("/")
        self.timeout, self.retry_for, self.ca_file = timeout, retry_for, ca_file
        key = (os.environ.get("GRADSERVE_API_KEY", "") if api_key is None else api_key).strip()
        if not key.isprintable():  # http.client would quote the key in its complaint
            raise ValueError("the API key has a control character")
        self.headers: Json = {"Authorization": f"Bearer {key}".encode()} if key else {}
        self.open()

    def open(self) -> None:
        tls = {"ca_certs": self.ca_file} if self.url.startswith("https:") else {}
        self.pool: Any = urllib3.connection_from_url(
            self.url, maxsize=KEPT_CONNECTIONS, timeout=self.timeout, retries=False, **tls)
        self.process = os.getpid()

    def close(self) -> None:
        pool = self.pool
        self.open()
        pool.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """The key stays out of pickles, so that torch.save() cannot put it in a checkpoint."""
        return Connection, (self.url, None, self.timeout, self.retry_for, self.ca_file)

    def __deepcopy__(self, memo: object) -> "Connection":
        return self

    def exchange(self, method: str, path: str, body: Any, headers: Json) -> Reply:
        response = self.pool.urlopen(method, path, body, headers, redirect=False,
                                     preload_content=False)
        # urllib3 takes the connection back at the body's end, and closes it if reading fails.
        return Reply(response.status, response.headers, body_of(response))

    def attempt(self, method: str, path: str, body: Any, headers: Json) -> Reply:
        # After a fork, two processes would read each other's replies from the same sockets.
        if self.process != os.getpid():
            self.close()
        try:
            try:
                return self.exchange(method, path, body, headers)
            except ProtocolError:
                # The server may close an idle connection just as a request leaves.
                return self.exchange(method, path, body, headers)
        except HTTPError as error:
            raise Unreachable(f"no reply from {self.url}: {error}") from None

    def send(self, method: str, path: str, parts: Sequence[Bytes] = (),
             headers: Mapping[str, str] | None = None) -> Reply:
        """Return the reply, or raise the refusal."""
        length = sum(map(len, parts))
        body = b"".join(parts) if length <= LARGEST_JOINED_BODY else parts
        all_headers = {"Content-Length": str(length), **self.headers, **(headers or {})}
        deadline = time.monotonic() + self.retry_for
        while (reply := self.attempt(method, self.prefix + path, body, all_headers)).status == 503:
            wait = seconds_to_wait(reply.headers.get("Retry-After", ""))
            if time.monotonic() + wait > deadline:
                break
            time.sleep(wait)
        if reply.status >= 300:
            raise refusal(reply.status, reply.data, reply.headers.get("X-Request-Id"))
        return reply

    def call(self, method: str, path: str, request: Json | None = None) -> Json:
        """Exchange JSON, in which each Tensor travels in base64."""
        try:
            reply = self.send(method, path, () if request is None else wire.write(request),
                              {"Content-Type": "application/json"})
        except Error as error:
            error.find_formula(request)
            raise
        try:
            return wire.read(reply.data)
        except ValueError:
            raise refusal(reply.status, reply.data, None) from None
