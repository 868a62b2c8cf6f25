"""Installs the package as a user would, in fresh virtual environments outside the checkout.

The Python that runs this has requirements.txt. One environment borrows those packages, so that pip
need not fetch PyTorch again. In it run the tests, and the blocks of the manual that are left to
make python-test. A block of sh runs in the checkout, and one of Python beside a picture.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.manual.compare import same_text
from tests.manual.pages import PAGES, ROOT, Block, read_page
from tools.serve import serving

TARGET = "python-test"
TESTS = ["tests/python/torch_*.py", "tests/python/test_*.py"]
MOST_LINES = 9  # from the name of a model on Hugging Face to its explanation
DRAW = ("from PIL import Image\n"
        "Image.effect_mandelbrot((400, 300), (-2, -1.1, 1, 1.1), 40).convert('RGB')"
        ".save('photo.jpg')")
CHECK_FILES = """
import re
from PIL import Image
heat_map, page = Image.open("heat_map.png"), open("tokens.html").read()
assert heat_map.size == (224, 224) and len(heat_map.getcolors(1 << 24)) > 100
spans = re.findall(r'<span title="(.*?)".*?>(.*?)</span>', page)
assert max(spans, key=lambda span: float(span[0]))[1] == "wonderful", page
"""
CHECK_ALONE = """
import gradserve, importlib.metadata, importlib.resources
assert importlib.resources.files(gradserve).joinpath("py.typed").is_file()
names = {package.name for package in importlib.metadata.distributions()} - {"pip", "setuptools"}
assert names == {"gradserve", "numpy", "urllib3"}, names
assert gradserve.Client().run("y = 2 * x", x=3)["y"] == 6
"""


class Environment:
    def __init__(self, folder: Path, url: str) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        self.folder = folder
        self.variables = {**os.environ, "PATH": f"{folder}/bin:{os.environ['PATH']}",
                          "GRADSERVE_URL": url, "GRADSERVE_API_KEY": "", "PYTHONPATH": ""}

    def run(self, *command: str | Path, cwd: Path | None = None) -> str:
        ran = subprocess.run(command, cwd=cwd or self.folder, env=self.variables, text=True,
                             capture_output=True, check=False)
        if ran.returncode:
            sys.exit(f"{' '.join(map(str, command))}\nfailed:\n{ran.stdout}{ran.stderr}")
        return ran.stdout

    def follow(self, block: Block) -> None:
        printed = (self.run("bash", "-e", "-c", block.text, cwd=ROOT) if block.language == "sh"
                   else self.run("python", "-c", block.text))
        if block.quote and not same_text(block.quote.text, printed):
            sys.exit(f"{block.place}: it printed:\n{printed}")
        if "from_pretrained" in block.text and len(block.text.splitlines()) > MOST_LINES:
            sys.exit(f"{block.place}: it has more than {MOST_LINES} lines")
        print(f"ok {block.place}", flush=True)

    def test(self, pattern: str) -> None:
        self.run("python", "-m", "unittest", *sorted(ROOT.glob(pattern)), cwd=ROOT)
        print(f"ok {pattern}", flush=True)


def check_wheel_and_git(scratch: Path, url: str) -> None:
    alone, repository = Environment(scratch / "alone", url), scratch / "repository"
    shutil.copytree(ROOT / "clients", repository / "clients")
    alone.run("bash", "-ec", "git init; git add .; git -c user.name=test -c user.email=test@invalid"
              " -c commit.gpgsign=false commit --message=Package", cwd=repository)
    alone.run("pip", "wheel", "--no-deps", repository / "clients/python")
    (wheel,) = alone.folder.glob("*.whl")
    for source in str(wheel), f"git+file://{repository}#subdirectory=clients/python":
        alone.run("pip", "install", "--no-compile", source)
        alone.run("python", "-c", CHECK_ALONE)
        alone.run("pip", "uninstall", "--yes", "gradserve")
        print(f"ok pip install {source}", flush=True)


def main() -> None:
    blocks = [block for file in PAGES
              for block in read_page(os.path.relpath(file, ROOT), file.read_text(), {TARGET}).blocks
              if block.marks.get("by") == TARGET]
    with (tempfile.TemporaryDirectory() as scratch, serving(os.environ["BINARY"]) as url,
          ThreadPoolExecutor(2) as pool):
        checks = [pool.submit(check_wheel_and_git, Path(scratch), url)]
        user = Environment(Path(scratch, "user"), url)
        (packages,) = user.folder.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        for block in blocks:
            if block.language == "sh":
                user.follow(block)
        user.run("python", "-c", DRAW)
        checks += [pool.submit(user.test, pattern) for pattern in TESTS]
        checks += [pool.submit(user.follow, block) for block in blocks if block.language != "sh"]
        for check in checks:
            check.result()
        user.run("python", "-c", CHECK_FILES)


if __name__ == "__main__":
    main()
