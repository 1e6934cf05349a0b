"""How many characters one server holds."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from motionchain.server.protocol import Load
from motionchain_client import Client

from .latency import OURS
from .load import Tally, run_load
from .results import Result, spent
from .serving import commands

LATE = 0.001  # the share of late frames under which a crowd counts as held
_PROBE = 6  # seconds of a trial that only guides the search
_FIRST = 200
_MOTION = 4  # seconds that the paper's stack makes at a time


class _Trial(NamedTuple):
    characters: int
    seconds: float
    empty: Load
    tally: Tally
    before: Load
    after: Load

    @property
    def late(self) -> float:
        return self.tally.late / self.tally.frames

    @property
    def held(self) -> bool:
        return self.late < LATE

    @property
    def busy(self) -> float:
        return (self.after.cpu - self.before.cpu) / self.seconds


def crowd(
    server: Callable[[], AbstractContextManager[str]], characters: int | None, seconds: float, paper: int
) -> Result:
    """Without `characters`, it searches for the most that are held for the whole time, to within about 10%."""

    def attempt(count: int, duration: float) -> _Trial:
        with server() as address, Client(address) as client:
            empty = client.status()
            count = count if characters else max(1, min(count, empty.capacity - empty.characters))
            try:
                trial = _Trial(count, duration, empty, *asyncio.run(run_load(address, count, duration)))
            except ExceptionGroup as errors:
                raise ValueError(f"the load of {count} characters failed: {errors.exceptions[0]}") from None
            actions[:] = client.actions
        print(f"{count} characters for {duration:g} s: {trial.late:.3%} late, {trial.busy:.0%} of a core", flush=True)
        return trial

    actions: list[str] = []
    trial = attempt(characters or _search(attempt), seconds)
    while not (characters or trial.held or trial.characters == 1):
        trial = attempt(int(0.9 * trial.characters), seconds)

    tally, result = trial.tally, Result({"Characters": trial.characters, "Held": "yes" if trial.held else "no"})
    result.figures |= {
        "Late frames, %": 100 * trial.late,
        "Server's share of a core, %": 100 * trial.busy,
    }
    result.add_times(OURS, tally.latencies or [np.inf])
    result.figures["Frames arrive ahead by, p1, ms"] = 1000 * float(np.percentile(tally.margins, 1))
    result.figures["Jitter of that (standard deviation), ms"] = 1000 * float(np.std(tally.margins))
    result.figures |= {
        f"Stage {name}, % of a core": 100 * total / seconds for name, total in spent(trial.before, trial.after).items()
    }
    result.figures["Resident, MB"] = trial.after.resident / 1e6
    result.figures["Resident for each character, MB"] = (
        (trial.after.resident - trial.empty.resident) / 1e6 / trial.characters
    )
    if paper:
        from .paper_stack import time_paper_stack

        theirs = _MOTION / float(np.median(time_paper_stack(commands(actions, paper))))
        result.figures |= {"The paper's stack holds": theirs, "Ours over theirs": trial.characters / theirs}
    return result


def _search(attempt: Callable[[int, float], _Trial]) -> int:
    """Grow the crowd toward a full core, and then close in on where frames start to come late."""
    held, failed, count = 0, 0, _FIRST
    while True:
        trial = attempt(count, _PROBE)
        held, failed = (trial.characters, failed) if trial.held else (held, trial.characters)
        if (trial.held and trial.characters < count) or (failed and failed <= max(1.12 * held, held + 1)):
            return max(held, 1)
        count = (held + failed) // 2 if failed else int(held * np.clip(1 / trial.busy, 1.15, 3)) + 1
