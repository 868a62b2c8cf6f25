"""Runs other programs for the tests."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_SECONDS = 120


def output_of(*command: object, given: bytes = b"") -> str:
    """Return the standard output of a command that reads `given`, and must succeed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, input=given, capture_output=True, cwd=ROOT)
    output, errors = (text.decode(errors="replace") for text in (result.stdout, result.stderr))
    if result.returncode != 0:
        raise AssertionError(f"{' '.join(words)} ended with status {result.returncode}:\n"
                             f"{output[-4000:]}{errors[-4000:]}")
    return output


def succeeds(*command: object) -> bool:
    try:
        output_of(*command)
    except (AssertionError, FileNotFoundError):
        return False
    return True


def wait_until(event: str, happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not happened():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain until {event}")
        time.sleep(0.05)


class Background:
    """A command that runs until it ends or its `with` block does."""

    def __init__(self, *command: object) -> None:
        self.file = tempfile.NamedTemporaryFile(prefix="gradserve-")
        self.process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                                        stdout=self.file, stderr=self.file, cwd=ROOT)

    def __enter__(self) -> "Background":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.file.close()

    def log(self) -> str:
        return Path(self.file.name).read_text(errors="replace")

    def wait_for(self, words: str) -> None:
        wait_until(f"the log says {words!r}",
                   lambda: self.process.poll() is not None or words in self.log())
        if words not in self.log():
            raise AssertionError(f"{self.process.args!r} ended early:\n{self.log()}")

    def url(self) -> str:
        """Where a server listens, once it does."""
        self.wait_for("listening on")
        return str(re.findall(r"listening on (\S+)", self.log())[0])

    def wait(self) -> int:
        return self.process.wait(TIMEOUT_SECONDS)
