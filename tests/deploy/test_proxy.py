"""Real HAProxy with docker/haproxy.cfg, unchanged, before replicas set up as in compose.yaml.

make proxy-test runs this in a network namespace of its own. There, each replica has a loopback
address, and dnsmasq stands in for Docker's DNS server.
"""

import json
import os
import re
import signal
import socket
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.deploy.client import Client, add_broken_model
from tests.deploy.commands import ROOT, Background, output_of, wait_until

KEY = "a-key-for-this-test"
PROXY = "http://127.0.0.1:8000"
FIRST, SECOND, THIRD = "127.0.0.2", "127.0.0.3", "127.0.0.4"
ROUNDS = int(os.environ.get("ROUNDS", 6))
DRAIN_DELAY = re.findall(r'DRAIN_DELAY: "(\d+)"', (ROOT / "docker/compose.yaml").read_text())[0]
# wrk compares bytes. These numbers need no rounding, so compiled and interpreted kernels agree.
LOAD = json.dumps({"inputs": {"x": [-1, 0.5, 2]}, "nodes": ["y = x * x * x", "slope = grad(y, x)"]})
SLOPES = [3, 0.75, 12]


def setUpModule() -> None:
    if "LOOPBACK,UP" in output_of("ip", "link", "show", "lo"):
        raise RuntimeError("this test needs a fresh network namespace: run make proxy-test")
    output_of("ip", "link", "set", "lo", "up")


class ProxyTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.replicas: dict[str, Background] = {}
        (self.folder / "hosts").touch()
        self.dns = self.enterContext(Background(
            "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
            "--bind-interfaces", "--listen-address=127.0.0.11",
            f"--addn-hosts={self.folder}/hosts"))
        self.dns.wait_for("started")
        # A second file, which only opens a socket through which the test sees what HAProxy does.
        (self.folder / "stats.cfg").write_text(f"global\n stats socket {self.folder}/stats\n")
        self.enterContext(Background("haproxy", "-db", "-f", "docker/haproxy.cfg",
                                     "-f", self.folder / "stats.cfg"))
        wait_until("HAProxy starts", (self.folder / "stats").exists)
        self.start(FIRST)
        self.start(SECOND)

    def direct(self, address: str) -> Client:
        return Client(self, (), KEY, f"http://{address}:8080", ["--header", "Host: localhost"])

    def statistics(self, address: str, backend: str = "complete") -> dict[str, str]:
        """Return HAProxy's row for a replica, which is empty if it knows of none there."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"{self.folder}/stats")
            connection.sendall(b"show stat\n")
            names, *rows = (line.split(",") for line in connection.makefile())
        return next((dict(zip(names, row)) for row in rows
                     if row[0] == backend and f"{address}:8080" in row), {})

    def is_up(self, address: str, backend: str = "complete") -> bool:
        row = self.statistics(address, backend)
        return row.get("status") == "UP" and row["check_status"].endswith("L7OK")

    def publish(self) -> None:
        """Docker's DNS lists the containers that are running, ready or not."""
        (self.folder / "hosts").write_text("".join(f"{at} gradserve\n" for at in self.replicas))
        self.dns.process.send_signal(signal.SIGHUP)

    def start(self, address: str, *flags: str, backend: str = "complete") -> None:
        self.replicas[address] = self.enterContext(Background(
            "env", f"XDG_CACHE_HOME={self.folder}/{address}", os.environ["GRADSERVE"],
            "--host", address, "--port", 8080, "--api-key", KEY, "--drain-delay", DRAIN_DELAY,
            "--models", self.folder / "models", *flags))
        self.publish()
        self.replicas[address].wait_for("listening on")
        wait_until(f"HAProxy uses {address}", lambda: self.is_up(address, backend))

    def wait_until_busy(self, address: str, backend: str = "complete") -> None:
        def answered() -> int:
            return int(self.statistics(address, backend)["hrsp_2xx"])

        before = answered()
        wait_until(f"{address} is busy", lambda: answered() > before + 200)

    def wait_until_incomplete(self, address: str) -> None:
        wait_until(f"HAProxy finds a model missing on {address}",
                   lambda: self.statistics(address).get("status") == "DOWN")

    def stop(self, address: str, how: signal.Signals, backend: str = "complete") -> int:
        """Stop a replica once it is busy, and return its exit status."""
        self.wait_until_busy(address, backend)
        replica = self.replicas.pop(address)
        replica.process.send_signal(how)
        status = replica.wait()
        self.publish()
        return status

    @contextmanager
    def no_request_lost(self, *sizes: int) -> Iterator[None]:
        """Keep 64 connections posting a request, padded to each size in turn."""
        Client(self, (), KEY, PROXY).check_readme()
        reply = self.direct(FIRST).ask("/v1/run", LOAD)[1]
        self.assertEqual(json.loads(reply)["outputs"]["slope"]["data"], SLOPES)
        (self.folder / "reply").write_text(reply)
        for size in sizes:
            (self.folder / str(size)).write_text(LOAD.rjust(size))
        with Background("wrk", "-t1", "-c64", "-d10m", "--timeout", "2m", "-s",
                        "tests/deploy/checked_post.lua", f"{PROXY}/v1/run", "--", KEY,
                        self.folder / "reply", *(self.folder / str(size) for size in sizes)) as wrk:
            yield
            self.assertIsNone(wrk.process.poll(), "the load ended first")
            wrk.process.send_signal(signal.SIGINT)
            wrk.wait()
            counts = json.loads(wrk.log().splitlines()[-1])
            print(counts, end=" ", flush=True)
            self.assertEqual((counts["wrong"], counts["broken"]), (0, 0), wrk.log())
            self.assertGreater(counts["right"], 0)

    def test_stopping_a_replica_loses_no_request(self) -> None:
        with self.no_request_lost(0, 0, 100_000):  # HAProxy cannot repeat the large one
            for turn in range(ROUNDS):
                address = (FIRST, SECOND)[turn % 2]
                self.assertEqual(self.stop(address, signal.SIGTERM), 0)
                self.start(address)

    def test_killing_a_replica_loses_no_small_request(self) -> None:
        with self.no_request_lost(0):
            for address in (FIRST, SECOND):
                self.stop(address, signal.SIGKILL)
                self.start(address)

    def test_what_an_overloaded_replica_refuses_goes_to_another(self) -> None:
        with self.no_request_lost(0):
            # With GLES even the smallest request waits for the worker.
            self.start(THIRD, "--max-queue=1", "--workers=1", "--device=gl", "--compile=wait")
            wait_until("it has refused some", lambda: int(self.statistics(THIRD)["wredis"]) > 50)

    def test_new_replicas_take_over_from_old_ones(self) -> None:
        with self.no_request_lost(0, 100_000):
            self.start(THIRD)
            for address in (FIRST, SECOND):
                self.assertEqual(self.stop(address, signal.SIGTERM), 0)
            Client(self, (), KEY, PROXY).check_readme()

    def test_a_replica_with_a_broken_model_takes_no_traffic(self) -> None:
        def requests() -> list[str]:
            return [self.statistics(THIRD, backend)["stot"] for backend in ("complete", "running")]

        add_broken_model(self.folder / "other")
        with self.no_request_lost(0, 100_000):
            self.start(THIRD, f"--models={self.folder}/other", backend="running")
            self.wait_until_incomplete(THIRD)
            before = requests()
            for address in (FIRST, SECOND):
                self.wait_until_busy(address)
            self.assertEqual(requests(), before)
            (self.folder / "other/broken.onnx").unlink()
            self.wait_until_busy(THIRD)

    def test_a_model_that_breaks_everywhere_takes_no_replica_out(self) -> None:
        proxy = Client(self, (), KEY, PROXY)
        proxy.store_onnx()
        with self.no_request_lost(0, 100_000):
            add_broken_model(self.folder / "models")
            for address in (FIRST, SECOND):
                self.wait_until_incomplete(address)
                self.wait_until_busy(address, "running")
            proxy.check_onnx()
            self.start(THIRD, backend="running")
            self.assertEqual(self.stop(FIRST, signal.SIGTERM, "running"), 0)
            (self.folder / "models/broken.onnx").unlink()
            for address in (SECOND, THIRD):
                self.wait_until_busy(address)

    def test_an_onnx_model_is_served_and_explained_by_every_replica(self) -> None:
        proxy = Client(self, (), KEY, PROXY)
        proxy.store_onnx()
        for client in (proxy, self.direct(FIRST), self.direct(SECOND)):
            client.check_onnx()

    def test_a_model_put_through_one_replica_is_served_by_the_other(self) -> None:
        first, second = self.direct(FIRST), self.direct(SECOND)
        first.store_model(3)
        self.assertEqual(second.model_weight(), 3)
        second.store_model(5, status=200)
        wait_until("the first sees the new weight", lambda: first.model_weight() == 5)
        first.expect(200, "/v1/models/scale", method="DELETE")
        wait_until("the second drops it", lambda: second.ask("/v1/models/scale/graph")[0] == 404)
