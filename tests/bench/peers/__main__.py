"""A Python peer's server. Its argument is the JSON that tests/bench/servers.py writes.

The first process only accepts connections and deals them out in turn. The kernel's own sharing of
a port would often leave a process idle, as a job may have only two connections for each.
"""

import importlib
import itertools
import json
import os
import signal
import socket
import sys
import traceback
from typing import NoReturn

from tests.bench.peers import httpd
from tests.bench.tensors import Json

MODULES = {"pytorch": "with_torch", "jax": "with_jax", "onnxruntime": "with_onnx",
           "openvino": "with_openvino", "captum": "with_captum"}


def work(spec: Json, index: int, channel: socket.socket) -> NoReturn:
    try:
        if spec["processes"] > 1 and not spec["gpu"]:
            # XLA sizes its thread pools by the affinity alone.
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, [cores[index % len(cores)]])
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(spec["threads"])
        # Imported only now, since threads and CUDA do not survive a fork.
        from tests.bench.peers import codec
        peer = importlib.import_module(f"tests.bench.peers.{MODULES[spec['peer']]}")
        program = peer.build(spec)
        answer = codec.answer_binary if spec.get("binary") else codec.answer
        httpd.serve(channel, lambda body: answer(program, body))
    except Exception:
        traceback.print_exc()
    os._exit(1)


def main() -> None:
    spec = json.loads(sys.argv[1])
    channels: list[socket.socket] = []
    workers = []
    for index in range(spec["processes"]):
        near, far = socket.socketpair()
        channels.append(near)
        if not (pid := os.fork()):
            for channel in channels:
                channel.close()
            work(spec, index, far)
        workers.append(pid)
        far.close()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        for channel in itertools.cycle(channels):
            with listener.accept()[0] as connection:
                socket.send_fds(channel, [b"."], [connection.fileno()])
    finally:
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


if __name__ == "__main__":
    main()
