"""Follows a page as its reader would: in a copy of the checkout, with a server running."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.manual.compare import same_json, same_text
from tests.manual.images import store_classifier
from tests.manual.pages import ROOT, Block, Page
from tests.manual.recorder import Exchange, Recorder, recording
from tools.serve import serving

TIMEOUT_SECONDS = 300
BASH = ["bash", "-e", "-o", "pipefail", "-c"]
LAUNCHERS = {
    "sh": BASH,
    "python": ["python3", "-c"],
    "js": ["node", "--input-type=module", "--eval"],
    "json": ["curl", "http://127.0.0.1:8080/v1/run", "--data-binary"],
}


class Mismatch(Exception):
    """The product does not do as the page says."""


class Reader:
    def __init__(self, build: Path, home: Path) -> None:
        self.checkout = home / "gradserve"
        self.home = home
        self.port, self.scheme = 0, "http"
        shutil.copytree(ROOT, self.checkout, symlinks=True, ignore=lambda folder, _: {
            ".git", "node_modules", *(["build", "models", "shared"] if Path(folder) == ROOT else [])
        })
        (self.checkout / "build").symlink_to(build)
        (home / "bin").mkdir()
        (home / "bin/gradserve").symlink_to(build / "gradserve")
        (home / "bin/python3").symlink_to(sys.executable)

    def start(self, block: Block, script: str, log: Path) -> subprocess.Popen[bytes]:
        """Start it in a process group of its own, with the address of the manual made real."""
        environment = {name: value for name, value in os.environ.items()
                       if not re.match(r"GRADSERVE_(?!DEVICE|CC)|MAKE|MFLAGS|BUILD$|ARGS$", name)}
        environment.update(PATH=f"{self.home}/bin:{os.environ['PATH']}", CURL_HOME=str(self.home),
                           GRADSERVE_URL=f"{self.scheme}://127.0.0.1:{self.port}",
                           GRADSERVE_PORT="0", no_proxy="*", NO_PROXY="*")
        strict = "" if block.quote else "fail-with-body\n"
        (self.home / ".curlrc").write_text(f"silent\nshow-error\n{strict}")
        command = [re.sub(r"(127\.0\.0\.1|localhost):8080", rf"\1:{self.port}", word)
                   for word in [*LAUNCHERS[block.language], script]]
        folder = self.checkout if block.language in ("sh", "json") else self.checkout / "examples"
        with log.open("wb") as output:
            return subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True,
                                    stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def printed(self, log: Path) -> str:
        return log.read_text(errors="replace").replace(f":{self.port}", ":8080")

    def run(self, block: Block, recorder: Recorder) -> None:
        log, seen = self.home / "output", len(recorder.traffic)
        recorder.place = block.place
        status = finish(self.start(block, block.text, log))
        refused = [x for x in recorder.traffic[seen:] if x["status"] >= 400 and not block.quote]
        if bool(status or refused) != ("fails" in block.marks):
            refusals = "".join(f"\n{x['method']} {x['path']} got {x['reply']}" for x in refused)
            raise Mismatch(f"it ended with status {status}:\n{self.printed(log)}{refusals}")
        if not is_quoted(block, self.printed(log)):
            raise Mismatch(f"it printed:\n{self.printed(log)}")

    @contextmanager
    def serve(self, block: Block) -> Iterator[None]:
        script = re.sub(r"(--port[ =]|GRADSERVE_PORT=)\d+", r"\g<1>0", block.text)
        script = re.sub(r"(--host[ =]|GRADSERVE_HOST=)\S+", r"\g<1>127.0.0.1", script)
        log, before = self.home / f"log-{id(block)}", (self.port, self.scheme)
        # With the trap, the shell outlives the signal and gives the server's status.
        server = self.start(block, f"trap : TERM\n{script}", log)
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not (self.follow(log) and is_quoted(block, self.printed(log))):
                if self.follow(log):
                    deadline = min(deadline, time.monotonic() + TIMEOUT_SECONDS / 10)
                if server.poll() is not None or time.monotonic() > deadline:
                    raise Mismatch(f"it printed:\n{self.printed(log)}")
                time.sleep(0.05)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            status = finish(server)
            self.port, self.scheme = before
        if status and "make run" not in script:  # make dies of the signal
            raise Mismatch(f"the server of {block.place} ended with status {status}")

    def follow(self, log: Path) -> bool:
        """Talk to the server that writes this log, if it listens yet."""
        found = re.search(r'listening on (https?)://\S*:(\d+)\D', log.read_text(errors="replace"))
        if found:
            self.scheme, self.port = found[1], int(found[2])
        return bool(found)


def finish(process: subprocess.Popen[bytes]) -> int:
    """Return its status, and end whatever it left running."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(TIMEOUT_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


def is_quoted(block: Block, printed: str) -> bool:
    quote = block.quote
    return not quote or (same_json if quote.language == "json" else same_text)(quote.text, printed)


def follow_page(build: Path, page: Page, traffic: list[Exchange]) -> list[str]:
    """Run the blocks in order, and return the problems."""
    blocks, problems = [block for block in page.blocks if block.runs], []
    if not blocks:
        return []
    with ExitStack() as stack:
        reader = Reader(build, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        url = stack.enter_context(serving(str(build / "gradserve"),
                                          ["--models", f"{reader.checkout}/models"]))
        store_classifier(url)
        recorder = stack.enter_context(recording(url, traffic))
        reader.port = recorder.server_port
        for _, section in itertools.groupby(blocks, lambda block: block.section):
            try:
                with ExitStack() as servers:
                    for block in section:
                        if "server" in block.marks:
                            servers.enter_context(reader.serve(block))
                        else:
                            reader.run(block, recorder)
            except Mismatch as mismatch:
                problems.append(f"{block.place}: {mismatch}")
    return problems
