"""Time a real server from outside, through the Python client."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import numpy as np
import psutil

from motionchain_client import Client

_BEFORE = ("", "now ", "please ", "ok, ", "can you ", "and then ", "I would like you to ", "this time, ")
_AFTER = ("", " please", " for me", " now", " for a little while", " over there")


class Served(NamedTuple):
    latencies: list[float]  # seconds from sending a command to holding its first frames
    declined: int  # commands that gave no frames to time
    launch: float  # seconds from starting the process to the first frame
    resident: int  # bytes, after the commands


def commands(actions: Sequence[str], count: int) -> list[str]:
    """Different ones, so that no cache could answer any."""
    texts = ["".join(parts) for parts in product(_BEFORE, actions, _AFTER)]
    if count > len(texts):
        raise ValueError(f"this model's actions make only {len(texts)} different commands")
    return [texts[index] for index in np.random.default_rng(0).permutation(len(texts))[:count]]


@contextmanager
def server_process(model: str | None = None) -> Iterator[tuple[str, int]]:
    """`motionchain serve` on a free port. Yields its address and process id."""
    command = [sys.executable, "-m", "motionchain", "serve", "--port", "0", *(["--model", model] if model else [])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (address := re.search(r"ws://[^\s)]+", process.stdout.readline())):
                raise ValueError("the server did not start")
            yield address[0], process.pid
        finally:
            process.terminate()


def time_server(model: str | None, count: int) -> tuple[Served, list[str]]:
    """Also returns the commands that were sent."""
    began = time.perf_counter()
    with server_process(model) as (address, pid), Client(address) as client:
        character = client.spawn(seed=0)
        character.clip(0, 1)
        launch, latencies = time.perf_counter() - began, []
        texts = commands(client.actions, count)
        # Uneven pauses put commands at every place in a token, and let the processor's caches cool.
        for text, pause in zip(texts, np.random.default_rng(0).uniform(0.03, 0.17, count), strict=True):
            time.sleep(pause)
            sent = time.perf_counter()
            if character.say(text).understood:
                latencies.append(time.perf_counter() - sent)
        if not latencies:
            raise ValueError("the model declined every command, so there is nothing to time")
        return Served(latencies, count - len(latencies), launch, psutil.Process(pid).memory_info().rss), texts
