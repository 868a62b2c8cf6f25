"""Compares the time to load a text encoder, and its memory in forward passes, with ONNX Runtime's.

Each side runs in a process of its own. ONNX Runtime's memory is counted without Python's.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from tests.onnx.client import Arrays, run, send
from tools.serve import stop, wait_for_url

MOST_TIME, MOST_MEMORY = 2, 1.25  # times ONNX Runtime's
PASSES = 3


class Footprint(NamedTuple):
    seconds: float
    settled: float  # MiB, after the passes
    peak: float


def resident(process: int | str) -> tuple[float, float]:
    """Its MiB now, and at most so far."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return int(fields["VmRSS"].split()[0]) / 1024, int(fields["VmHWM"].split()[0]) / 1024


def of_runtime(folder: Path, inputs: Arrays) -> Footprint:
    python, _ = resident("self")
    start = time.monotonic()
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    seconds = time.monotonic() - start
    for _ in range(PASSES):
        session.run(None, inputs)
    settled, peak = resident("self")
    return Footprint(seconds, settled - python, peak - python)


def of_server(binary: str, folder: Path, inputs: Arrays) -> Footprint:
    with tempfile.TemporaryDirectory() as models, tempfile.NamedTemporaryFile() as log:
        Path(models, "model").symlink_to(folder.resolve())
        start = time.monotonic()
        server = subprocess.Popen([binary, "--host", "127.0.0.1", "--port", "0", "--no-auth",
                                   "--device", "cpu", "--models", models], stderr=log)
        try:
            url = f"{wait_for_url(server, Path(log.name))}/v1/models/model"
            send(f"{url}/graph")  # which waits for the model
            seconds = time.monotonic() - start
            for _ in range(PASSES):
                run(url, inputs)
            return Footprint(seconds, *resident(server.pid))
        finally:
            stop(server)


def summary(name: str, rounds: list[Footprint]) -> Footprint:
    middle = Footprint(*np.median(rounds, axis=0))
    print(f"{name}: ready in {middle.seconds:.2f} s, holds {middle.settled:.0f} MiB, "
          f"peaked at {middle.peak:.0f} MiB")
    return middle


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with a model.onnx that export.py wrote")
    parser.add_argument("--binary", default="build/gradserve")
    parser.add_argument("--length", type=int, default=128, help="in tokens (%(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="to take medians of (%(default)s)")
    options = parser.parse_args()
    ones = np.ones((1, options.length), np.int64)
    inputs = {"input_ids": 1000 + 200 * ones.cumsum(axis=1) % 29000, "attention_mask": ones}
    runtime, server = [], []
    for _ in range(options.rounds):
        with ProcessPoolExecutor(1) as process:
            runtime.append(process.submit(of_runtime, options.folder, inputs).result())
        server.append(of_server(options.binary, options.folder, inputs))
    theirs, ours = summary("ONNX Runtime", runtime), summary("gradserve", server)
    slower, larger, higher = (a / b for a, b in zip(ours, theirs))
    print(f"that is {slower:.2f} times the time, {larger:.2f} times the memory "
          f"and {higher:.2f} times the peak")
    return slower > MOST_TIME or larger > MOST_MEMORY


if __name__ == "__main__":
    sys.exit(main())
