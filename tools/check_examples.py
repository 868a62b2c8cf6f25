#!/usr/bin/env python3
"""Post the requests that the docs quote to a server, and compare the replies that they quote.

A code block opened as "```json reply" answers the block before it, which is a JSON body or a curl
command with -d. They are sent in order to one server, so one may use a model that another stored.
Every examples/*.json must be one of those requests.
"""

import argparse
import json
import math
import re
import shlex
import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TOLERANCE = 1e-4  # devices round differently
DEVICE_FIELDS = {"kernels", "bytes", "flops"}  # of a dry run's plan


class Request(NamedTuple):
    method: str
    path: str
    body: str


def request_of(block: re.Match[str]) -> Request:
    if block[1] == "json":
        return Request("POST", "/v1/run", block[2])
    words = shlex.split(block[2])
    data = words[words.index("-d") + 1]
    address = next(word for word in words if word.startswith("http://"))
    return Request(words[words.index("-X") + 1] if "-X" in words else "POST",
                   urllib.parse.urlsplit(address).path,
                   (ROOT / data[1:]).read_text() if data.startswith("@") else data)


def exchanges() -> Iterator[tuple[str, Request, str]]:
    """Yield the place, the request and the reply of each quoted exchange."""
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        blocks = list(BLOCK.finditer(text))
        for request, reply in zip(blocks, blocks[1:]):
            if reply[1] == "json reply":
                line = text.count("\n", 0, reply.start()) + 1
                yield f"{page.relative_to(ROOT)}:{line}", request_of(request), reply[2]


def send(url: str, request: Request) -> str:
    message = urllib.request.Request(url + request.path, request.body.encode(),
                                     method=request.method)
    try:
        with urllib.request.urlopen(message, timeout=120) as response:
            reply: bytes = response.read()
    except urllib.error.HTTPError as error:
        reply = error.read()
    return reply.decode().strip()


def agree(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(agree(a[k], b[k]) for k in a.keys() - DEVICE_FIELDS)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(agree, a, b))
    if isinstance(a, (int, float)) and isinstance(b, (int, float)):
        return math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return a == b


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="of the server")
    url = parser.parse_args().url
    problems, requests = [], []
    for place, request, quoted in exchanges():
        requests.append(json.loads(request.body))
        reply = send(url, request)
        if not agree(json.loads(quoted), json.loads(reply)):
            problems.append(f"{place}: the server replies {reply}")
    for file in sorted(ROOT.glob("examples/*.json")):
        if json.loads(file.read_text()) not in requests:
            problems.append(f"{file.relative_to(ROOT)}: no page quotes this request with its reply")
    if problems:
        sys.exit("\n".join(problems))
    print(f"The {len(requests)} replies that the docs quote are the server's.")


if __name__ == "__main__":
    main()
