"""The servers that are compared, and the ways in which each may be set up."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tests.bench.client import send
from tests.bench.job import Job
from tests.bench.processes import CORES, Running, launch
from tests.bench.published import MODELS
from tests.bench.tensors import Json

PYTHON_PEERS = {"onnxruntime": "onnxruntime", "openvino": "openvino", "pytorch": "torch",
                "jax": "jax", "captum": "captum"}  # their packages
PEERS = [*PYTHON_PEERS, "tfjs-wasm"]
CACHE_VARIABLES = ("XDG_CACHE_HOME", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")


@dataclass(frozen=True)
class Setup:
    label: str = ""
    processes: int = 1
    threads: int = 1
    compiled: bool = False  # by torch.compile, or by ONNX Runtime's optimiser for transformers
    cache: str = ""  # a folder for gradserve's kernels, in place of the user's


class Server(Protocol):
    @property
    def name(self) -> str: ...

    def setups(self, job: Job) -> list[Setup]:
        """Return those worth trying, or none if the job is not for this server."""

    def serve(self, job: Job, setup: Setup) -> AbstractContextManager[Running]: ...


@dataclass(frozen=True)
class Gradserve:
    name: str  # the device
    binary: str
    flags: Sequence[str]
    models: Path | None

    def setups(self, job: Job) -> list[Setup]:
        return [Setup()]

    @contextmanager
    def start(self, models: Sequence[str] = (), cache: str = "", one_core: bool = False,
              source: Path | None = None) -> Iterator[Running]:
        """The server gets a folder of its own, with links to the named models alone."""
        with tempfile.TemporaryDirectory() as folder:
            for name in models:
                Path(folder, name).symlink_to(Path(source or self.models or "", name).resolve())
            command = [self.binary, "--host", "127.0.0.1", "--port", "0", "--no-auth", "--device",
                       self.name, "--models", folder, *self.flags]
            environment = dict.fromkeys(CACHE_VARIABLES, cache) if cache else {}
            with launch(command, environment, one_core) as running:
                yield running

    @contextmanager
    def serve(self, job: Job, setup: Setup) -> Iterator[Running]:
        models = [job.model] if job.model and not job.define else []
        definition = job.definition  # Made before the clock starts.
        with self.start(models, setup.cache, job.one_core, job.folder) as running:
            if definition:
                send(f"{running.url}/v1/models/{job.model}", definition, method="PUT")
            yield running


@dataclass(frozen=True)
class Remote:
    """A gradserve that is already running."""

    url: str
    name: str = "url"

    def setups(self, job: Job) -> list[Setup]:
        return [] if job.starts or job.one_core else [Setup()]

    @contextmanager
    def start(self, models: Sequence[str] = ()) -> Iterator[Running]:
        yield Running(self.url)

    @contextmanager
    def serve(self, job: Job, setup: Setup) -> Iterator[Running]:
        address = f"{self.url}/v1/models/{job.model}"
        if job.define:
            send(address, job.definition, method="PUT")
        try:
            yield Running(self.url)
        finally:
            if job.define:
                send(address, method="DELETE")


@dataclass(frozen=True)
class PeerOptions:
    folder: Path  # as `make peers` fills it
    python: str
    models: Path | None
    processes: int
    gpu: bool
    torch_compile: bool


@dataclass(frozen=True)
class Peer:
    name: str
    version: str
    command: Sequence[str | Path]
    options: PeerOptions

    def setups(self, job: Job) -> list[Setup]:
        has_model = not job.model or job.define or job.folder or self.options.models
        if self.name not in job.peers or not has_model:
            return []
        many = 1 if job.alone else self.options.processes
        shapes = {(many, 1), (1, 1 if job.one_core else len(CORES))}
        if job.alone and not job.one_core:
            shapes = {(1, len(CORES))}
        if self.name == "tfjs-wasm" or (job.alone and self.options.gpu):
            shapes = {(many, 1)}  # Under Node, the wasm backend has no threads.
        compiling = (self.options.torch_compile if self.name == "pytorch" else
                     self.name == "onnxruntime" and job.folder and MODELS[job.model].heads)
        return [Setup(f"{processes} x {threads}" + ", compiled" * compiled, processes, threads,
                      compiled)
                for processes, threads in sorted(shapes)
                for compiled in ((False, True) if compiling else (False,))]

    @contextmanager
    def serve(self, job: Job, setup: Setup) -> Iterator[Running]:
        with tempfile.NamedTemporaryFile(suffix=".json") as stored:
            Path(stored.name).write_bytes(job.definition)
            in_folder = Path(self.options.models or "", job.model, "model.json")
            spec: Json = {
                "peer": self.name, "program": job.program, **job.settings,
                "model": stored.name if job.define else str(in_folder),
                "folder": str(Path(job.folder or "", job.model)),
                "processes": setup.processes, "threads": setup.threads, "compiled": setup.compiled,
                "gpu": self.options.gpu, "packages": str(self.options.folder.resolve() / "node"),
            }
            with launch([*self.command, json.dumps(spec)], {}, job.one_core) as running:
                yield running


def python_version_of(package: str, python: str) -> str:
    """Return the package's version, or nothing if the interpreter or the package is missing."""
    if not shutil.which(python):
        return ""
    script = f"import importlib.metadata as m; print(m.version({package!r}))"
    return subprocess.run([python, "-c", script], capture_output=True, text=True).stdout.strip()


def find_peer(name: str, options: PeerOptions) -> Peer | None:
    if name in PYTHON_PEERS:
        version = python_version_of(PYTHON_PEERS[name], options.python)
        command = [options.python, "-m", "tests.bench.peers"]
        return Peer(name, version, command, options) if version else None
    manifest = options.folder / "node/node_modules/@tensorflow/tfjs-backend-wasm/package.json"
    if not manifest.exists() or not shutil.which("node"):
        return None
    return Peer(name, json.loads(manifest.read_text())["version"],
                ["node", Path(__file__).parent / "peers/tfjs.mjs"], options)
