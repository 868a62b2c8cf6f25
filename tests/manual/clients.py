"""What the manual's runs of the small clients do not show: keys and errors."""

import os
import subprocess
import sys

from tests.manual.pages import ROOT
from tools.serve import serving

KEY = "a-key-for-the-clients"
CLIENTS = [[sys.executable, "minimize.py"], ["./client.mjs"], ["./client.sh", "Sin", "1"]]


def check_clients(binary: str) -> list[str]:
    problems = []
    with serving(binary, key=KEY) as url:
        for command in CLIENTS:
            for key in KEY, "wrong", "":
                environment = {**os.environ, "GRADSERVE_URL": url, "GRADSERVE_API_KEY": key}
                ran = subprocess.run(command, cwd=ROOT / "examples", env=environment, text=True,
                                     capture_output=True, timeout=300, check=False)
                refused = ran.returncode != 0 and "unauthorized" in ran.stderr and not ran.stdout
                if not (ran.returncode == 0 and not ran.stderr if key == KEY else refused):
                    problems.append(f'{" ".join(command)} with the key "{key}" gave '
                                    f"{ran.returncode}: {ran.stdout}{ran.stderr}")
    return problems
