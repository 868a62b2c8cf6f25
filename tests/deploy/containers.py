"""Builds images and runs containers: with Docker if an engine answers, else with buildah and bwrap.

Containers have no network but their own loopback, so a server in one can keep its default address.
Clients are run inside it. Everything that was made goes when the engine's `with` block ends.
"""

import json
import os
import platform
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from tests.deploy.commands import Background, output_of, succeeds, wait_until

RELEASE = platform.freedesktop_os_release()

# Before a command, these make all its mounts and processes end with it, and it with the test.
CONFINED = ("setpriv", "--pdeathsig=KILL", "unshare", "--mount-proc", "--pid", "--fork",
            "--kill-child")


@dataclass(frozen=True)
class Image:
    name: str
    config: dict[str, Any]  # as in `docker image inspect`: User, Env, Entrypoint, Volumes, ...


@dataclass(frozen=True)
class Settings:
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)  # read-only, by the path inside
    user: str = ""  # UID:GID, in place of the image's
    writable: bool = False  # else only the image's volumes are
    # Containers with the same name here get the same volumes.
    volumes: str = field(default_factory=lambda: secrets.token_hex(4))


@dataclass
class Container:
    main: Background
    as_user: list[str]  # the words that make a command run inside
    as_root: list[str]
    terminate: list[str]

    def stop(self) -> int:
        output_of(*self.terminate)
        return self.main.wait()


class Engine(Protocol):
    def build(self, dockerfile: Path, context: Path, base: str = "") -> Image:
        """`base` is for the Dockerfile's argument BASE."""

    def start(self, image: Image, settings: Settings, cleanup: ExitStack) -> Container:
        """The container is killed when `cleanup` closes."""


def options(name: str, joint: str, pairs: Mapping[str, object]) -> list[str]:
    return [word for key, value in pairs.items() for word in (name, f"{key}{joint}{value}")]


class Docker:
    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.prefix = f"gradserve-test-{secrets.token_hex(4)}"

    def build(self, dockerfile: Path, context: Path, base: str = "") -> Image:
        name = f"{self.prefix}-{secrets.token_hex(4)}"
        output_of("docker", "build", "--file", dockerfile, "--tag", name,
                  *([f"--build-arg=BASE={base}"] if base else []), context)
        self.cleanup.callback(succeeds, "docker", "image", "rm", name)
        return Image(name, json.loads(output_of("docker", "image", "inspect", name))[0]["Config"])

    def start(self, image: Image, settings: Settings, cleanup: ExitStack) -> Container:
        name = f"{self.prefix}-{secrets.token_hex(4)}"
        words = [] if settings.writable else ["--read-only", "--cap-drop=ALL"]
        words += [f"--user={settings.user}"] if settings.user else []
        words += options("--env", "=", settings.environment)
        words += [f"--volume={outside}:{inside}:ro" for inside, outside in settings.mounts.items()]
        for path in image.config.get("Volumes") or ():
            volume = f"{self.prefix}-{settings.volumes}{path.replace('/', '-')}"
            words.append(f"--volume={volume}:{path}")
            self.cleanup.callback(succeeds, "docker", "volume", "rm", volume)
        main = cleanup.enter_context(Background(
            "docker", "run", f"--name={name}", "--network=none", "--no-healthcheck", *words,
            image.name, *settings.arguments))
        cleanup.callback(succeeds, "docker", "rm", "--force", name)
        enter = ["docker", "exec", "--interactive"]
        return Container(main, [*enter, name], [*enter, "--user=0", name],
                         ["docker", "kill", "--signal=TERM", name])


def child_of(pid: int, main: Background) -> int:
    """Wait for a process under `main` to have a child."""
    children = Path(f"/proc/{pid}/task/{pid}/children")
    wait_until("the container starts",
               lambda: main.process.poll() is not None or bool(children.read_text()))
    assert main.process.returncode is None, main.log()
    return int(children.read_text())


class Buildah:
    """Pulls nothing: whatever BASE says, the base is this machine's release from its own mirror.

    buildah's own way to run a container shares the machine's network and cannot make the root
    read-only, so bwrap runs the image's files as its configuration says.
    """

    def __init__(self, cleanup: ExitStack) -> None:
        if os.geteuid() != 0:
            raise PermissionError("no Docker engine answers, and buildah needs root")
        self.scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gradserve-")))
        self.roots: dict[str, Path] = {}
        suite, archive = RELEASE["VERSION_CODENAME"], self.scratch / "base.tar"
        mirror = output_of("apt-get", "indextargets", "--no-release-info", "--format",
                           "$(REPO_URI)", f"Release: {suite}").split()[0]
        self.scratch.chmod(0o755)  # for apt's unprivileged downloader
        self.isolated("mmdebstrap", "--variant=minbase", "--dpkgopt=force-unsafe-io", suite,
                      archive, mirror)
        base = self.buildah("from", "scratch")
        self.buildah("add", base, archive, "/")
        self.buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
        self.buildah("commit", "--rm", base, "localhost/base")

    def isolated(self, *command: object) -> str:
        return output_of(*CONFINED, "env", f"TMPDIR={self.scratch}", *command).strip()

    def buildah(self, *words: object) -> str:
        # No option moves the cache that it would leave in /var/lib/containers.
        return self.isolated("sh", "-c", 'mount -t tmpfs none /var/lib && exec buildah "$@"', "sh",
                             "--root", self.scratch / "store", "--storage-driver=vfs",
                             "--runroot", self.scratch / "run", *words)

    def build(self, dockerfile: Path, context: Path, base: str = "") -> Image:
        name = f"localhost/image{len(self.roots)}"
        self.buildah("build", "--isolation=chroot", "--pull-never", "--format=docker",
                     "--build-arg=BASE=localhost/base", "--file", dockerfile, "--tag", name,
                     context)
        self.roots[name] = Path(self.buildah("mount", self.buildah("from", "--pull-never", name)))
        facts = json.loads(self.buildah("inspect", "--type=image", name))
        return Image(name, facts["Docker"]["config"])

    def start(self, image: Image, settings: Settings, cleanup: ExitStack) -> Container:
        root, config = self.roots[image.name], image.config
        binds: list[object] = ["--bind", root, "/", "--proc", "/proc", "--dev", "/dev",
                               "--perms", "1777", "--tmpfs", "/dev/shm"]
        for path in config.get("Volumes") or ():
            volume = self.scratch / f"{settings.volumes}{path.replace('/', '-')}"
            if not volume.exists():
                output_of("cp", "--archive", f"{root}{path}", volume)
            binds += ["--bind", volume, path]
        for inside, outside in settings.mounts.items():
            binds += ["--ro-bind", outside, inside]
        binds += [] if settings.writable else ["--remount-ro", "/"]

        uid, gid = (settings.user or config["User"]).split(":")
        folder = config["WorkingDir"] or "/"
        environment = ["env", "--ignore-environment", f"--chdir={folder}", *config["Env"],
                       *(f"{name}={value}" for name, value in settings.environment.items())]
        become = ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "--no-new-privs"]
        # bwrap's own --die-with-parent lacks the right to kill another user's process.
        main = cleanup.enter_context(Background(
            *CONFINED, "bwrap", *binds, "--unshare-net", "--unshare-pid", "--as-pid-1",
            *environment, *become, *config["Entrypoint"], *settings.arguments))
        pid = child_of(child_of(main.process.pid, main), main)
        enter = ["nsenter", f"--target={pid}", "--mount", "--net", "--pid", "--root", *environment]
        cleanup.callback(wait_until, "the server ends", lambda: not Path(f"/proc/{pid}").exists())
        cleanup.callback(main.process.kill)
        return Container(main, enter + become, enter, ["sh", "-c", f"kill -TERM {pid}"])


@contextmanager
def open_engine() -> Iterator[Engine]:
    with ExitStack() as cleanup:
        if succeeds("docker", "info"):
            yield Docker(cleanup)
        else:
            yield Buildah(cleanup)
