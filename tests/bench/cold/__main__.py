"""Traffic that a server has never seen, on an empty kernel cache. It runs in the peers' Python."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatchcase
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from tests.bench.client import await_compiler
from tests.bench.cold import graphs, networks
from tests.bench.cold.connection import Connection, body_of, tensors_of, timed
from tests.bench.servers import Gradserve

ROW = "{:<22} {:>12} {:>12} {:>8}  {}"


def report(name: str, ours: float, other: float, what: str) -> None:
    figures = f"{1e3 * ours:,.2f}", f"{1e3 * other:,.2f}", f"{ours / other:.3g}"
    print(ROW.format(name, *figures, what), flush=True)


@contextmanager
def fresh(server: Gradserve, model: bytes = b"") -> Iterator[Connection]:
    with tempfile.TemporaryDirectory() as cache, server.start(cache=cache) as running:
        connection = Connection(running.url)
        if model:
            connection.send("/v1/models/m/m.onnx", model, "PUT")
        yield connection


def new_graphs(server: Gradserve) -> None:
    drawn = [graphs.draw(seed) for seed in range(60)]
    with fresh(server) as connection:
        runs = [[timed(connection.send, "/v1/run", body) for _ in range(2)]
                for body in map(graphs.request, drawn)]
    first, repeat = (statistics.median(run[turn][0] for run in runs) for turn in range(2))
    with_jax = [timed(graphs.with_jax, graph) for graph in drawn[:20]]
    for run, (_, wanted) in zip(runs, with_jax):
        np.testing.assert_allclose(tensors_of(run[0][1])["x"], wanted, rtol=1e-3, atol=1e-4)
    report("new-graphs", first, repeat, "median first answer, and repeat")
    report("new-graphs", first, statistics.median(seconds for seconds, _ in with_jax),
           "the same, and JAX's first call")


def new_shapes(server: Gradserve, name: str, trial: networks.Trial) -> None:
    bodies = [body_of(inputs, trial.fields) for inputs in trial.inputs]
    with fresh(server, trial.model) as connection:
        ours = [timed(connection.send, "/v1/models/m:run", body) for body in bodies]
    theirs = [timed(trial.peer, inputs) for inputs in trial.inputs]
    for (_, reply), (_, wanted) in zip(ours, theirs):
        got = tensors_of(reply)[trial.result]
        assert np.linalg.norm(got - wanted) <= 1e-3 * np.linalg.norm(wanted), name
    report(name, sum(seconds for seconds, _ in ours), sum(seconds for seconds, _ in theirs),
           f"{len(bodies)} shapes in all, and {trial.peer_name} in process")


def flood(url: str, bodies: Sequence[bytes], until: float) -> int:
    connection = Connection(url)
    for count, body in enumerate(bodies):
        if time.time() > until:
            return count
        connection.send("/v1/run", body)
    raise RuntimeError("the flood ran out of new graphs")


def percentile_95(connection: Connection, body: bytes, seconds: float) -> float:
    times, until = [], time.time() + seconds
    while time.time() < until:
        times.append(timed(connection.send, "/v1/run", body)[0])
    return float(np.percentile(times, 95))


def beside_new_graphs(server: Gradserve) -> None:
    # They are drawn beforehand, so that the clients leave the cores to the server.
    bodies = [graphs.request(graphs.draw(1000 + seed)) for seed in range(24000)]
    with fresh(server) as connection, ProcessPoolExecutor(4, get_context("fork")) as pool:
        percentile_95(connection, graphs.KNOWN, 1)
        await_compiler(connection.url)
        alone = percentile_95(connection, graphs.KNOWN, 2)
        floods = [pool.submit(flood, connection.url, bodies[i::4], time.time() + 4)
                  for i in range(4)]
        time.sleep(0.5)
        beside = percentile_95(connection, graphs.KNOWN, 3)
        count = sum(each.result() for each in floods)
    report("known-beside-new", beside, alone,
           f"95th percentile beside {count / 4:,.0f} new graphs a second, and alone")


JOBS: dict[str, Callable[[Gradserve], None]] = {
    "known-beside-new": beside_new_graphs,  # first, since it forks
    "new-graphs": new_graphs,
    "new-lengths": lambda server: new_shapes(server, "new-lengths", networks.text(False)),
    "new-lengths-gradient": lambda server: new_shapes(server, "new-lengths-gradient",
                                                      networks.text(True)),
    "new-pictures": lambda server: new_shapes(server, "new-pictures", networks.pictures()),
}


def main(binary: str, devices: Sequence[str], flags: Sequence[str],
         patterns: Sequence[str]) -> None:
    for device in devices:
        print(ROW.format(f"gradserve {device}", "ms", "other ms", "ratio", "").rstrip())
        for name, job in JOBS.items():
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                job(Gradserve(device, str(Path(binary).resolve()), flags, None))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
