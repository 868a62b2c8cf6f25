"""A small client. GRADSERVE_URL gives the server's address, and GRADSERVE_API_KEY its key."""

import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any

Json = dict[str, Any]

DEFAULT_URL = os.environ.get("GRADSERVE_URL") or "http://127.0.0.1:8080"


def call(url: str, method: str, path: str, body: Json | None = None) -> Json:
    """Return the reply, or end the program with the server's complaint."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url.rstrip("/") + path, data, method=method)
    if key := os.environ.get("GRADSERVE_API_KEY"):
        request.add_header("Authorization", f"Bearer {key}")
    try:
        with urllib.request.urlopen(request, timeout=300) as response:
            reply: Json = json.load(response)
    except urllib.error.HTTPError as error:
        sys.exit(f"HTTP {error.code}: {error.read().decode().strip()}")
    except OSError as error:
        sys.exit(f"no reply from {url}: {error}")
    return reply


class Graph:
    """The inputs and nodes of a request, named so as not to collide with a model's."""

    def __init__(self) -> None:
        self.inputs: Json = {}
        self.nodes: list[Json] = []

    def input(self, name: str, tensor: object) -> str:
        self.inputs[f"+{name}"] = tensor
        return f"+{name}"

    def add(self, op: str, *inputs: object, **attrs: object) -> str:
        name = f"+{op}{len(self.nodes)}"
        self.nodes.append({"name": name, "op": op, "inputs": inputs, "attrs": attrs})
        return name
