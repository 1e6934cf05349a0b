"""A server to measure, and commands to send it."""

import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np

_BEFORE = (
    "",
    "now ",
    "please ",
    "ok, ",
    "can you ",
    "and ",
    "I would like you to ",
    "this time, ",
    "could you ",
    "just ",
)
_BEFORE_MORE = ("", "good, ", "hey, ", "thanks. ", "right, ")
_AFTER = ("", " please", " for me", " now", " for a little while", " over there")


def commands(actions: Sequence[str], count: int) -> list[str]:
    """Different ones, so that no cache could answer any."""
    texts = ["".join(parts) for parts in product(_BEFORE_MORE, _BEFORE, actions, _AFTER)]
    if count > len(texts):
        raise ValueError(f"this model's actions make only {len(texts)} different commands")
    return [texts[index] for index in np.random.default_rng(0).permutation(len(texts))[:count]]


@contextmanager
def server_process(*options: str) -> Iterator[str]:
    """`motionchain serve` with these options, on a free port. Yields its address."""
    command = [sys.executable, "-m", "motionchain", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (address := re.search(r"ws://[^\s)]+", process.stdout.readline())):
                raise ValueError("the server did not start")
            yield address[0]
        finally:
            process.terminate()
