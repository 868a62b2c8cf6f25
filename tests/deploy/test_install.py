"""Installs on a bare system, in a container, and uses the server as an ordinary user."""

import os
import shutil
import tempfile
import unittest
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from tests.deploy.client import Client
from tests.deploy.commands import ROOT, output_of, succeeds
from tests.deploy.containers import RELEASE, Container, Engine, Image, Settings, open_engine


class InstallTest(unittest.TestCase):
    engine: Engine

    @classmethod
    def setUpClass(cls) -> None:
        cls.engine = cls.enterClassContext(open_engine())

    def setUp(self) -> None:
        self.context = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def install_and_use(self, dockerfile: str) -> Container:
        """Return a container in which the server still runs."""
        # The package was built for this machine's release.
        base = f"{RELEASE['ID']}:{RELEASE['VERSION_CODENAME']}"
        image = self.engine.build(ROOT / "tests/deploy" / dockerfile, self.context, base)
        first = Settings(writable=True)
        container, client = self.start(image, first, "cpu")
        client.store_model()
        self.assertEqual(client.model_weight(), 3)
        client.store_onnx()
        client.check_onnx()
        self.assertEqual(container.stop(), 0)

        container, client = self.start(image, replace(first, arguments=["--device", "gl"]), "gl")
        self.assertEqual(client.model_weight(), 3)
        client.check_onnx()
        return container

    def start(self, image: Image, settings: Settings, device: str) -> tuple[Container, Client]:
        container = self.engine.start(image, settings, self.enterContext(ExitStack()))
        container.main.wait_for("listening on")
        self.assertIn("\nUid:\t4321\t4321", output_of(*container.as_user, "cat", "/proc/1/status"))
        client = Client(self, container.as_user)
        client.check_readme()
        client.check_device(device)
        return container, client

    def test_from_the_package(self) -> None:
        shutil.copy(os.environ["DEB"], self.context / "gradserve.deb")
        root = self.install_and_use("deb.Dockerfile").as_root
        self.assertEqual(set(output_of(*root, "id", "-Gn", "gradserve").split()),
                         {"gradserve", "render", "video"})
        output_of(*root, "dpkg", "--purge", "gradserve")
        for path in ("/usr/bin/gradserve", "/etc/default/gradserve", "/usr/share/doc/gradserve"):
            self.assertFalse(succeeds(*root, "test", "-e", path), path)

    def test_from_a_clone_of_the_last_commit(self) -> None:
        output_of("git", "clone", "--bare", "--depth=1", ROOT.as_uri(),
                  self.context / "gradserve.git")
        self.install_and_use("clone.Dockerfile")
