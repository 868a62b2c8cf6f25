"""Starting a server's process, and finding its memory."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.bench.client import Failure
from tools.serve import stop, wait_for_url

CORES = sorted(os.sched_getaffinity(0))
LOG_TAIL = 2000


@dataclass(frozen=True)
class Running:
    url: str
    pid: int | None = None  # unknown for a server that was already running
    started: float = 0  # by time.perf_counter


@contextmanager
def launch(command: Sequence[str | Path], environment: Mapping[str, str],
           one_core: bool) -> Iterator[Running]:
    """Run a server that logs its URL. A failure is given the end of that log."""
    pinning = ["taskset", "--cpu-list", str(CORES[-1])] if one_core else []
    with tempfile.NamedTemporaryFile(prefix="gradserve-bench-", suffix=".log") as output:
        log, started = Path(output.name), time.perf_counter()
        process = subprocess.Popen([*pinning, *command], stdout=output, stderr=output,
                                   env={**os.environ, **environment})
        try:
            yield Running(wait_for_url(process, log), process.pid, started)
        except (Failure, SystemExit) as failure:
            raise Failure(f"{failure}\n{log.read_text(errors='replace')[-LOG_TAIL:]}") from None
        finally:
            stop(process)
        for warning in sorted(set(re.findall("^peer: .*", log.read_text(errors="replace"), re.M))):
            print(warning)


def tree(root: int) -> list[dict[str, int]]:
    """Return the numeric fields of the status of a process and of each of its descendants."""
    statuses = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            fields = re.findall(r"^(\w+):\s+(\d+)", path.read_text(errors="replace"), re.M)
            statuses.append({name: int(number) for name, number in fields})
    found = [status for status in statuses if status.get("Pid") == root]
    for parent in found:
        found += [status for status in statuses if status.get("PPid") == parent["Pid"]]
    return found


def processor_seconds(root: int) -> dict[int, float]:
    """So far, by the id of each process of a server."""
    seconds = {}
    for status in tree(root):
        with suppress(OSError):
            fields = Path(f"/proc/{status['Pid']}/stat").read_text().rpartition(")")[2].split()
            seconds[status["Pid"]] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds


def peak_megabytes(root: int) -> float:
    """The sum of the peak resident sizes. Processes share their libraries, so those count once."""
    statuses = tree(root)
    files = [status.get("RssFile", 0) for status in statuses]
    peaks = sum(status.get("VmHWM", 0) for status in statuses)
    return (peaks - sum(files) + max(files, default=0)) * 1024 / 1e6
