"""A proxy on loopback that keeps each request to a server, and its reply."""

import http.client
import threading
import urllib.parse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TypedDict

HOP_HEADERS = {"connection", "content-length", "expect", "transfer-encoding"}
MALFORMED = "X-Test-Malformed"  # marks a request that the schemas must reject


class Exchange(TypedDict):
    place: str
    method: str
    path: str
    body: str | None  # None unless it is plain text
    malformed: bool
    status: int
    type: str
    reply: str | None


def text_of(data: bytes, headers: http.client.HTTPMessage) -> str | None:
    binary = "Content-Encoding" in headers or "Inference-Header-Content-Length" in headers
    return None if binary else data.decode("utf-8-sig", "replace")


class Recorder(ThreadingHTTPServer):
    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream = urllib.parse.urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.place = ""  # what is being run
        self.traffic: list[Exchange] = []


class Relay(BaseHTTPRequestHandler):
    server: Recorder
    headers: http.client.HTTPMessage
    protocol_version = "HTTP/1.1"

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {k: v for k, v in self.headers.items() if k.lower() not in HOP_HEADERS}
        with closing(http.client.HTTPConnection(self.server.upstream, timeout=300)) as connection:
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            reply = response.read()
        self.server.traffic.append(Exchange(
            place=self.server.place, method=self.command, path=self.path,
            body=None if self.path.endswith(".onnx") else text_of(body, self.headers),
            malformed=MALFORMED in self.headers,
            status=response.status, type=response.headers.get_content_type(),
            reply=text_of(reply, response.headers)))
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_OPTIONS = relay


@contextmanager
def recording(upstream: str, traffic: list[Exchange]) -> Iterator[Recorder]:
    """Yield the proxy, and at the end add what it saw to `traffic`."""
    with Recorder(upstream) as recorder:
        threading.Thread(target=recorder.serve_forever, args=[0.02]).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()
            traffic += recorder.traffic
