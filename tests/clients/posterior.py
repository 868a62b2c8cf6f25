"""Usage: posterior.py URL

Runs examples/sample_posterior.py, and compares what it prints with the posterior's moments, which
NumPy integrates on a grid.
"""

import math
import os
import re
import subprocess
import sys

import numpy as np

import sample_posterior as example


def exact_moments() -> tuple[example.Array, example.Array]:
    axes = np.linspace(-2, 2, 21), np.linspace(-1, 6, 31), np.linspace(-1, 6, 31)
    w = np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes))
    chances = np.vectorize(math.erfc)(-w @ example.signed_flowers().T / math.sqrt(2)) / 2
    density = chances.prod(1) * np.exp(-(w * w).sum(1) / (2 * example.PRIOR_VARIANCE))
    mean = np.average(w, 0, density)
    return mean, np.sqrt(np.average((w - mean) ** 2, 0, density))


def main(url: str) -> None:
    printed = subprocess.check_output([sys.executable, example.__file__], text=True,
                                      env={**os.environ, "GRADSERVE_URL": url})
    sampled = np.array(re.findall(r"= +(\S+) \+- (\S+)", printed), float)
    mean, deviation = exact_moments()
    # Four standard errors of a mean of independent draws, and the rounding of what is printed.
    allowed = 4 * deviation / math.sqrt(example.DRAWS) + 0.005
    np.testing.assert_array_less(abs(sampled.T - [mean, deviation]), [allowed, allowed])
    print(f"{printed}ok the posterior's means and deviations")


if __name__ == "__main__":
    main(sys.argv[1])
