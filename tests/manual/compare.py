"""Whether what was printed is what the manual quotes. Devices round differently."""

import json
import math
import re

TOLERANCE = 1e-4
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\w|\.\d)")
DEVICE_FIELDS = {"kernels", "bytes", "flops"}  # of a dry run's plan


def agree(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(agree(a[k], b[k]) for k in a.keys() - DEVICE_FIELDS)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(agree, a, b))
    if isinstance(a, bool) or isinstance(b, bool):
        return a is b
    if isinstance(a, (int, float)) and isinstance(b, (int, float)):
        return math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return a == b


def same_json(quoted: str, printed: str) -> bool:
    try:
        return agree(json.loads(quoted), json.loads(printed))
    except json.JSONDecodeError:
        return False


def same_text(quoted: str, printed: str) -> bool:
    """Any white space matches any other, and "..." matches anything."""
    def pattern(words: str) -> str:
        return r"\s+".join(map(re.escape, re.split(r"\s+", words)))

    parts = [f"({NUMBER.pattern})".join(map(pattern, NUMBER.split(part.strip())))
             for part in quoted.split("...")]
    match = re.fullmatch(".*?".join(parts), printed.strip(), re.DOTALL)
    numbers = [number for part in quoted.split("...") for number in NUMBER.findall(part)]
    return bool(match and agree(list(map(float, numbers)), list(map(float, match.groups()))))
