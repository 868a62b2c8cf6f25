"""Single requests."""

import http.client
import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Mapping

from tests.bench.tensors import Json

TIMEOUT_SECONDS = 300
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Failure(Exception):
    """A server did not start, refused a request or answered wrongly."""


def serialise(body: Json) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()


def send(url: str, body: bytes = b"", headers: Mapping[str, str] = {},
         method: str | None = None) -> bytes:
    request = urllib.request.Request(url, body or None, dict(headers), method=method)
    if key := os.environ.get("GRADSERVE_API_KEY"):
        request.add_header("Authorization", f"Bearer {key}")
    try:
        with OPENER.open(request, timeout=TIMEOUT_SECONDS) as response:
            return bytes(response.read())
    except urllib.error.HTTPError as error:
        raise Failure(f"HTTP {error.code}: {error.read().decode().strip()}") from None
    except (OSError, http.client.HTTPException) as error:
        raise Failure(f"{url}: {error}") from None


def fetch(url: str, body: Json | None = None) -> Json:
    return dict(json.loads(send(url, serialise(body) if body else b"")))


def await_compiler(url: str) -> int:
    """Wait until a gradserve compiles nothing. Return how many kernels it has compiled."""
    while True:
        devices = fetch(url + "/v1/devices")["devices"]
        if not any(device.get("compiling") for device in devices):
            return sum(int(device["shadersCompiled"]) for device in devices)
        time.sleep(0.05)
