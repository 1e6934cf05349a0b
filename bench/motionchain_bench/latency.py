"""Time one character's commands from outside, through the Python client."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from motionchain_client import Client

from .results import Result, spent
from .serving import commands

OURS, PAPER = "Command to first new frame", "The paper's stack"


def latency(server: Callable[[], AbstractContextManager[str]], launched: bool, count: int, paper: int) -> Result:
    result, began = Result(), time.perf_counter()
    with server() as address, Client(address) as client:
        character = client.spawn(seed=0)
        character.clip(0, 1)
        launch, before, seconds = time.perf_counter() - began, client.status(), []
        texts = commands(list(client.actions), count)
        # Uneven pauses put commands at every place in a token, and let the processor's caches cool.
        for text, pause in zip(texts, np.random.default_rng(0).uniform(0.03, 0.17, count), strict=True):
            time.sleep(pause)
            sent = time.perf_counter()
            if character.say(text).moved:
                seconds.append(time.perf_counter() - sent)
        after = client.status()
    if not seconds:
        raise ValueError("the model declined every command, so there is nothing to time")

    result.add_times(OURS, seconds)
    result.figures |= {
        "Commands timed": len(seconds),
        "Commands declined": count - len(seconds),
        "Device": after.device,
    }
    # These include the routine steps between one command and the next.
    result.figures |= {
        f"Stage {name}, a command, ms": 1000 * total / count for name, total in spent(before, after).items()
    }
    result.figures["Resident, MB"] = after.resident / 1e6
    if launched:
        result.figures["Launch to first frame, s"] = launch
    if paper:
        from .paper_stack import time_paper_stack

        result.add_times(PAPER, time_paper_stack(texts[:paper]))
        for rank in (50, 99):
            ratio = np.median(result.samples[PAPER]) / np.percentile(result.samples[OURS], rank)
            result.figures[f"The paper's p50 over our p{rank}"] = float(ratio)
    return result
