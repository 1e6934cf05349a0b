"""Whether time and memory stay flat over an hour of motion. It runs off the clock, in this process."""

import time

import numpy as np
import psutil

from motionchain import Character, Controller
from motionchain.engine.crowd import Crowd

from .load import PERIOD
from .results import Result
from .serving import commands

_CHARACTERS = 8


def growth(controller: Controller, minutes: int) -> Result:
    crowd, fps = Crowd(controller.bundle, _CHARACTERS), controller.bundle.manifest.fps
    characters = [Character(crowd, seed, fps) for seed in range(_CHARACTERS)]
    rows, turns = np.array([character.row for character in characters]), round(60 / PERIOD)
    texts = iter(commands(list(controller.actions), minutes * turns * _CHARACTERS))
    costs, sizes, frame = [], [], 0
    for _ in range(minutes):
        began = time.process_time()
        for _ in range(turns):
            for character in characters:
                character.say(next(texts), frame)
            frame += round(PERIOD * fps)
            crowd.extend(rows, np.full(len(rows), frame))
        costs.append(1e6 * (time.process_time() - began) / (60 * fps * _CHARACTERS))
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    figures: dict[str, float | str] = {}
    for name, series in (("Time for a frame, minute {}, µs", costs), ("Resident, minute {}, MB", sizes)):
        figures |= {name.format(minute): series[minute - 1] for minute in (1, (minutes + 1) // 2, minutes)}
    return Result(figures)
