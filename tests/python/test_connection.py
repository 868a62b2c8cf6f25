"""Keys, kept connections, threads, forks and retries. Replies that the real server gives only
under load, or never, come from a scripted one."""

import json
import os
import socket
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np

import gradserve
from tests.python.support import BINARY, KEY, server
from tools.serve import serving

Reply = tuple[int, dict[str, str], bytes] | None  # None closes the connection without a word
Seen = list[tuple[int, str, bytes]]  # the client's port, the path and the body

DONE: Reply = 200, {}, b'{"outputs": {}}'


def busy(seconds: str) -> Reply:
    return 503, {"Retry-After": seconds}, b'{"error": "full", "code": "unavailable", "path": ""}'


@contextmanager
def scripted(*replies: Reply) -> Iterator[tuple[str, Seen]]:
    seen: Seen = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            seen.append((self.client_address[1], self.path, body))
            if (reply := replies[len(seen) - 1]) is None:
                self.close_connection = True
                return
            self.send_response_only(reply[0])
            for name, value in {**reply[1], "Content-Length": str(len(reply[2]))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply[2])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{mock.server_port}", seen
        finally:
            mock.shutdown()


@contextmanager
def waits() -> Iterator[list[float]]:
    """The client's sleeps, which move only its own clock."""
    slept: list[float] = []
    with patch("gradserve.connection.time", sleep=slept.append, monotonic=lambda: sum(slept)):
        yield slept


def doubled(number: int) -> int:
    return int(server().run("y = 2 * x", x=np.full(1000, number))["y"][-1])


class Connections(unittest.TestCase):
    def refusal(self, client: gradserve.Client) -> Any:
        with client, self.assertRaises(gradserve.Error) as raised:
            client.run("y = x", x=1)
        return raised.exception

    def test_the_environment_and_urls_as_typed(self) -> None:
        url = server().url
        for typed in url, f" {url}/\n", url.removeprefix("http://"), url.upper():
            with (patch.dict(os.environ, GRADSERVE_URL=typed, GRADSERVE_API_KEY=f"{KEY}\n"),
                  gradserve.Client() as client):
                self.assertEqual(client.run("y = -x", x=1)["y"], -1)
                self.assertEqual(repr(client), f"gradserve.Client('{url}')")
        for typed in "ftp://127.0.0.1", "http://", "http://user:secret@127.0.0.1":
            self.assertRaisesRegex(ValueError, "has the form", gradserve.Client, typed)

    def test_keys(self) -> None:
        for key in "", "wrong":
            error = self.refusal(gradserve.Client(server().url, key))
            self.assertEqual((error.status, error.code), (401, "unauthorized"))
        self.assertRaisesRegex(ValueError, "control", gradserve.Client, server().url, "a\r\nb: c")

    def test_tls(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            certificate, key = f"{folder}/certificate", f"{folder}/key"
            subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                            "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
                            "-out", certificate], check=True, capture_output=True)
            with serving(BINARY, ["--tls-cert", certificate, "--tls-key", key]) as url:
                self.assertIn("certificate", str(self.refusal(gradserve.Client(url))))
                with gradserve.Client(url, ca_file=certificate) as client:
                    self.assertEqual(client.run("y = sum(x)", x=np.ones(50_000))["y"], 50_000)

    def test_threads_and_forks_get_their_own_replies(self) -> None:
        expected = [2 * number for number in range(200)]
        with ThreadPoolExecutor(16) as threads:
            self.assertEqual(list(threads.map(doubled, range(200))), expected)
        with get_context("fork").Pool(4) as processes:
            self.assertEqual(processes.map(doubled, range(200), 1), expected)

    def test_one_connection_serves_after_a_refusal_too(self) -> None:
        with (scripted(DONE, (400, {}, b'{"error": "no"}'), DONE) as (url, seen),
              gradserve.Client(f"{url}/prefix/") as client):
            client.run()
            self.assertRaises(gradserve.Error, client.run)
            client.run()
        self.assertEqual({(port, path) for port, path, _ in seen}, {(seen[0][0], "/prefix/v1/run")})

    def test_a_503_is_tried_again_as_told(self) -> None:
        with (scripted(busy("3"), busy("soon"), busy("0"), DONE) as (url, seen), waits() as slept,
              gradserve.Client(url) as client):
            client.run(x=np.ones(50_000))
        for waited, told in zip(slept, [3, 1, 0.05], strict=True):
            self.assertTrue(told <= waited <= 1.1 * told, slept)
        self.assertEqual(len({body for _, _, body in seen}), 1)
        self.assertEqual(json.loads(seen[3][2])["inputs"]["x"]["shape"], [50_000])

    def test_retries_are_bounded(self) -> None:
        for retry_for, tries in (0, 1), (9, 1), (12, 2), (25, 3):
            with scripted(*[busy("10")] * 9) as (url, seen), waits():
                error = self.refusal(gradserve.Client(url, retry_for=retry_for))
            self.assertEqual((error.status, error.code, len(seen)), (503, "unavailable", tries))

    def test_a_dropped_connection_is_tried_once_more(self) -> None:
        with scripted(DONE, None, DONE, None, None) as (url, seen):
            client = gradserve.Client(url)
            self.assertEqual([client.run(), client.run()], [{}, {}])
            self.assertIsInstance(self.refusal(client), gradserve.Unreachable)
        self.assertEqual(len(seen), 5)

    def test_foreign_replies(self) -> None:
        for status in 200, 302, 502:
            with scripted((status, {"Location": "/other"}, b"<h1>Oh</h1>")) as (url, seen):
                error = self.refusal(gradserve.Client(url))
            self.assertEqual((error.status, error.code, len(seen)), (status, None, 1))
            self.assertIn("<h1>Oh</h1>", str(error))

    def test_no_server_and_a_silent_one(self) -> None:
        with socket.socket() as own:
            own.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{own.getsockname()[1]}"
            self.assertIsInstance(self.refusal(gradserve.Client(url)), ConnectionError)
            own.listen()
            self.assertIn("timed out", str(self.refusal(gradserve.Client(url, timeout=0.05))))
