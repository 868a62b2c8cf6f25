"""What make install and make deb produce. Nothing here is installed outside a temporary folder."""

import os
import re
import shlex
import stat
import tempfile
import unittest
from pathlib import Path

from tests.deploy.client import Client
from tests.deploy.commands import Background, output_of, wait_until
from tools.serve import serving

BINARY = Path(os.environ["GRADSERVE"])


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class PackageTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="R&D folder ")))

    def make(self, target: str, *variables: str) -> None:
        """With a umask that would hide the files from other users, if it were obeyed."""
        output_of("sh", "-c", 'umask 077 && unset MAKEFLAGS DESTDIR SYSCONFDIR && exec make "$@"',
                  "make", target, f"BUILD={BINARY.parent}", *variables)

    def test_files_are_staged_under_destdir_for_the_prefix(self) -> None:
        self.make("install", f"DESTDIR={self.folder}", "PREFIX=/usr")
        self.assertLessEqual(
            {"usr/bin/gradserve", "usr/share/man/man1/gradserve.1", "etc/default/gradserve",
             "usr/lib/sysusers.d/gradserve.conf", "usr/share/doc/gradserve/docs/api.md",
             "usr/share/doc/gradserve/examples/iris.py"}, files_in(self.folder))
        unit = (self.folder / "usr/lib/systemd/system/gradserve.service").read_text()
        self.assertIn('ExecStart="/usr/bin/gradserve"\n', unit)
        self.assertIn("EnvironmentFile=-/etc/default/gradserve\n", unit)
        private = [path for path in self.folder.rglob("*")
                   if not path.stat().st_mode & stat.S_IROTH]
        self.assertEqual(private, [self.folder / "etc/default/gradserve"])

        self.make("uninstall", f"DESTDIR={self.folder}", "PREFIX=/usr")
        self.assertEqual(files_in(self.folder), set())

    def test_edited_settings_outlive_installing_and_uninstalling(self) -> None:
        settings = self.folder / "etc/default/gradserve"
        self.make("install", f"PREFIX={self.folder}")
        settings.write_text("GRADSERVE_PORT=9000\n")
        self.make("install", f"PREFIX={self.folder}")
        self.make("uninstall", f"PREFIX={self.folder}")
        self.assertEqual(files_in(self.folder), {"etc/default/gradserve"})
        self.assertEqual(settings.read_text(), "GRADSERVE_PORT=9000\n")

    def test_the_man_page_says_all_that_help_does(self) -> None:
        self.make("install", f"PREFIX={self.folder}")
        page = self.folder / "share/man/man1/gradserve.1"
        self.assertNotRegex(page.read_text(), "@[A-Z]+@")
        text = " ".join(output_of("env", "MANWIDTH=1000", "man", "--local-file", page).split())
        lines = re.findall(r"(?m)^ .*|^.*(?=:$)", output_of(BINARY, "--help"))
        self.assertGreater(len(lines), 20)
        for line in lines:
            self.assertIn(" ".join(line.split()), text)

    def test_systemd_accepts_the_unit_and_rates_it_safe(self) -> None:
        prefix = self.enterContext(tempfile.TemporaryDirectory())
        self.make("install", f"PREFIX={prefix}")
        unit = f"{prefix}/lib/systemd/system/gradserve.service"
        # A misspelt setting is only a warning, so there must be no output at all.
        self.assertEqual(output_of("sh", "-c", 'MANPATH="$1" systemd-analyze verify "$2" 2>&1',
                                   "sh", f"{prefix}/share/man", unit), "")
        output_of("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)

    def test_the_units_reload_command_brings_in_a_new_key(self) -> None:
        self.make("install", f"PREFIX={self.folder}")
        unit = (self.folder / "lib/systemd/system/gradserve.service").read_text()
        [reload] = re.findall(r"(?m)^ExecReload=(.*)", unit)
        key = self.folder / "key"
        key.write_text("the-old-key")
        server = self.enterContext(Background(
            self.folder / "bin/gradserve", "--host=127.0.0.1", "--port=0", "--api-key-file", key,
            "--models", self.folder / "models"))
        url = server.url()
        old, new = Client(self, (), "the-old-key", url), Client(self, (), "the-new-key", url)
        key.write_text(new.key)
        old.check_readme()
        output_of(*shlex.split(reload.replace("${MAINPID}", str(server.process.pid))))
        wait_until("the old key is refused", lambda: old.ask("/v1/models")[0] == 401)
        new.check_readme()

    def test_the_installed_examples_find_the_python_package(self) -> None:
        self.make("install", f"PREFIX={self.folder}/local")
        output_of("dpkg-deb", "--extract", os.environ["DEB"], self.folder)
        for prefix in (self.folder / "local", self.folder / "usr"):
            with self.subTest(prefix.name), serving(str(prefix / "bin/gradserve")) as url:
                # -E and -s hide any other copy of the package.
                self.assertIn("accuracy", output_of(
                    os.environ["SYSTEM_PYTHON"], "-E", "-s",
                    prefix / "share/doc/gradserve/examples/iris.py", url))

    def test_every_variable_that_is_shipped_names_a_flag(self) -> None:
        """The server ignores others, so a renamed flag would silently lose its setting."""
        flags = re.findall(r"--([a-z-]+)", output_of(BINARY, "--help"))
        known = {flag.upper().replace("-", "_") for flag in flags} | {"CC"}
        used = output_of("grep", "-rhoP", r"GRADSERVE_\K[A-Z_]+", "docker", "tools/packaging",
                         "docs/deployment.md")
        self.assertLessEqual(set(used.split()), known)

    def test_lintian_has_no_complaint(self) -> None:
        output_of("lintian", "--fail-on", "error,warning", os.environ["DEB"])
