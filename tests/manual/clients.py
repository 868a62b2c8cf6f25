"""What the manual's runs of the small clients do not show: keys, errors and odd arrays."""

import os
import subprocess
import sys

from tests.manual.pages import ROOT
from tools.serve import serving

KEY = "a-key-for-the-clients"
CLIENTS = [[sys.executable, "arrays.py"], [sys.executable, "minimize.py"], ["./client.mjs"],
           ["./client.sh", "Sin", "1"]]
ROUND_TRIP = """
import numpy as np
from arrays import run
for x in (np.arange(6.0).reshape(2, 3).T, np.array([1, -2], ">i8"), np.array([True, False]), 2.5,
          np.array([1 + 2j]), np.zeros((0, 3)), np.array([np.nan, -np.inf]), np.uint8([255])):
    y = run({"outputs": ["x"]}, x=x)[0]["x"]
    assert np.array_equal(x, y, equal_nan=True) and y.flags.writeable, (x, y)
"""


def check_clients(binary: str) -> list[str]:
    problems = []
    with serving(binary, key=KEY) as url:
        for command in [*CLIENTS, [sys.executable, "-c", ROUND_TRIP]]:
            for key in KEY, "wrong", "":
                environment = {**os.environ, "GRADSERVE_URL": url, "GRADSERVE_API_KEY": key}
                ran = subprocess.run(command, cwd=ROOT / "examples", env=environment, text=True,
                                     capture_output=True, timeout=300, check=False)
                refused = ran.returncode != 0 and "unauthorized" in ran.stderr and not ran.stdout
                if not (ran.returncode == 0 and not ran.stderr if key == KEY else refused):
                    problems.append(f'{" ".join(command)} with the key "{key}" gave '
                                    f"{ran.returncode}: {ran.stdout}{ran.stderr}")
    return problems
