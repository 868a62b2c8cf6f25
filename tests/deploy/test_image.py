"""The container image, always with a read-only root."""

import re
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

from tests.deploy.client import Client, add_broken_model, readme_exchange
from tests.deploy.commands import ROOT, output_of, succeeds, wait_until
from tests.deploy.containers import Container, Engine, Image, Settings, open_engine

KEY = "a-key-for-this-test"
WITH_KEY = {"GRADSERVE_API_KEY": KEY}


class ImageTest(unittest.TestCase):
    engine: Engine
    image: Image

    @classmethod
    def setUpClass(cls) -> None:
        cls.engine = cls.enterClassContext(open_engine())
        cls.image = cls.engine.build(ROOT / "docker/Dockerfile", ROOT)

    def healthy(self, container: Container) -> bool:
        return succeeds(*container.as_user, *self.image.config["Healthcheck"]["Test"][1:])

    def start(self, settings: Settings) -> Container:
        container = self.engine.start(self.image, settings, self.enterContext(ExitStack()))
        container.main.wait_for("listening on")
        wait_until("the health check passes", lambda: self.healthy(container))
        return container

    def public_folder(self) -> Path:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        return folder

    def check_whole_life(self, device: str, environment: dict[str, str]) -> None:
        settings = Settings(environment=WITH_KEY | environment)
        container = self.start(settings)
        self.assertIn("0.0.0.0:8080", output_of(*container.as_user, "ss", "-ltn"))
        status = output_of(*container.as_user, "cat", "/proc/1/status")
        self.assertRegex(status, r"(?s)Name:\tgradserve\n.*Uid:(\t10001){4}\n.*CapEff:\t0+\n")
        self.assertFalse(succeeds(*container.as_user, "touch", "/tmp/file"))

        for wrong in ("", KEY[:-1]):
            Client(self, container.as_user, wrong).expect(401, "/v1/run", readme_exchange()[0])
        client = Client(self, container.as_user, KEY)
        client.check_readme()
        client.check_device(device)
        client.store_model()
        self.assertEqual(client.model_weight(), 3)
        client.store_onnx()
        client.check_onnx()
        self.assertEqual(container.stop(), 0)
        self.assertNotIn(KEY, container.main.log())

        container = self.start(settings)
        cached = output_of(*container.as_user, "find", "/var/cache/gradserve", "-type", "f")
        self.assertIn(".so" if device == "cpu" else "mesa", cached)
        client = Client(self, container.as_user, KEY)
        self.assertEqual(client.model_weight(), 3)
        client.check_onnx()

    def test_serves_on_the_cpu_device_by_default(self) -> None:
        self.check_whole_life("cpu", {})

    def test_serves_on_gl(self) -> None:
        self.check_whole_life("gl", {"GRADSERVE_DEVICE": "gl"})

    def test_maps_weights_from_its_cache(self) -> None:
        container = self.start(Settings(environment=WITH_KEY))
        Client(self, container.as_user, KEY).store_onnx()
        if "tmpfs" in output_of(*container.as_user, "stat", "-f", "/var/cache/gradserve"):
            self.skipTest("the volume is not on a disk")
        self.assertRegex(output_of(*container.as_user, "cat", "/proc/1/maps"),
                         r" /var/cache/gradserve/[^/\n]+ \(deleted\)")

    def test_makes_up_a_key_if_it_is_given_none(self) -> None:
        container = self.start(Settings())
        Client(self, container.as_user).expect(401, "/v1/run", readme_exchange()[0])
        key = re.findall(r"the key is (\w+)", container.main.log())[0]
        Client(self, container.as_user, key).check_readme()

    def test_reads_its_key_from_a_mounted_secret(self) -> None:
        folder = self.public_folder()
        (folder / "..data").write_text(f"{KEY}\n")
        (folder / "..data").chmod(0o444)
        (folder / "api-key").symlink_to("..data")  # as Kubernetes lays it out
        container = self.start(Settings(environment={"GRADSERVE_API_KEY_FILE": "/key/api-key"},
                                        mounts={"/key": folder}))
        Client(self, container.as_user, KEY).check_readme()

    def test_runs_as_any_user(self) -> None:
        container = self.start(Settings(environment=WITH_KEY, user="4321:4321"))
        client = Client(self, container.as_user, KEY)
        client.check_readme()
        client.check_device("cpu")

    def test_health_check_follows_the_address(self) -> None:
        for flags in (["--port", "9000"], ["--host", "127.0.0.2", "--port", "0"]):
            with self.subTest(flags):
                self.assertTrue(self.healthy(self.start(Settings(flags))))

    def test_health_check_speaks_tls(self) -> None:
        folder = self.public_folder()
        output_of("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
                  "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", folder / "key.pem",
                  "-out", folder / "cert.pem")
        output_of("chmod", "-R", "a+r", folder)
        container = self.start(Settings(["--tls-cert=/tls/cert.pem", "--tls-key=/tls/key.pem"],
                                        WITH_KEY, {"/tls": folder}))
        Client(self, container.as_user, KEY, "https://127.0.0.1:8080",
               ["--cacert", "/tls/cert.pem"]).check_readme()

    def test_a_broken_model_fails_the_health_check_only_from_the_start(self) -> None:
        models = self.public_folder()
        settings = Settings(["--models=/served"], WITH_KEY, {"/served": models})
        old = self.start(settings)
        add_broken_model(models)
        Client(self, old.as_user, KEY).wait_for_failed_model()
        self.assertTrue(self.healthy(old))

        new = self.engine.start(self.image, settings, self.enterContext(ExitStack()))
        new.main.wait_for("listening on")
        wait_until("it has started", lambda: Client(self, new.as_user).ask("/readyz")[0] == 200)
        self.assertFalse(self.healthy(new))
        (models / "broken.onnx").unlink()
        wait_until("the health check passes", lambda: self.healthy(new))

    def test_health_check_fails_while_the_server_stops(self) -> None:
        container = self.start(Settings(["--drain-delay=60"], WITH_KEY))
        output_of(*container.terminate)
        wait_until("the health check fails", lambda: not self.healthy(container))
        Client(self, container.as_user, KEY).check_readme()
