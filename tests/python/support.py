"""The server that a test file shares. BINARY in the environment names its program."""

import atexit
import os
from contextlib import ExitStack
from functools import cache

import gradserve
from tools.serve import serving

BINARY = os.environ.get("BINARY", "build/gradserve")
KEY = "a-key-for-the-package"


@cache
def server() -> gradserve.Client:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(gradserve.Client(stack.enter_context(serving(BINARY, key=KEY)), KEY))
