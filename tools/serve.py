#!/usr/bin/env python3
"""Run a command against a server of its own: serve.py [--models DIR] BINARY COMMAND [ARGUMENT]...

The server's URL becomes the command's last argument. The exit status is the command's, unless the
server fails to start or to stop cleanly. Without --models it gets an empty, temporary folder.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

TIMEOUT_SECONDS = 60


def wait_for_url(server: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if match := re.search(r"listening on (\S+)\n", log.read_text(errors="replace")):
            return match[1]
        time.sleep(0.02)
    sys.exit("the server did not start")


def stop(server: subprocess.Popen[bytes]) -> int:
    server.terminate()
    try:
        return server.wait(TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        return server.wait()


@contextmanager
def serving(binary: str, flags: Sequence[str] = (), key: str | None = None) -> Iterator[str]:
    """Yield the URL of a server on a free loopback port. Its log is shown only if it fails."""
    # Flags win over the GRADSERVE_ variables that the caller may have set for another server.
    command = [binary, "--host", "127.0.0.1", "--port", "0"]
    command += ["--api-key", key, "--no-auth=false"] if key else ["--no-auth"]
    with tempfile.TemporaryDirectory(prefix="gradserve-") as scratch:
        log = Path(scratch, "log")
        with log.open("wb") as output:
            server = subprocess.Popen([*command, "--models", f"{scratch}/models", *flags],
                                      stdout=output, stderr=output)
        try:
            yield wait_for_url(server, log)
        finally:
            if status := stop(server):
                sys.exit(f"{log.read_text(errors='replace')}the server ended with status {status}")


def main() -> int:
    flags = sys.argv[1:3] if sys.argv[1:2] == ["--models"] else []
    words = sys.argv[1 + len(flags):]
    if len(words) < 2:
        sys.exit(__doc__)
    with serving(words[0], flags) as url:
        return subprocess.call([*words[1:], url])


if __name__ == "__main__":
    sys.exit(main())
