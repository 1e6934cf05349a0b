"""Characters that are stepped together.

Each has a row, and a timeline of tokens and frames at the model's rate. A timeline grows at one end, is written over
at the other, and can be cut back to any frame in between. What it holds does not depend on the other rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..stopwatch import Stopwatch
from .bundle import Bundle
from .devices import MAX_BATCH
from .frames import FRAME_BYTES, Frames
from .plans import Cue, Plans
from .tokens import Tokens, slots_for

REWIND = 3.0  # seconds, at least, that a timeline reaches back from the newest frame asked for


class Opening(NamedTuple):
    """What a timeline carries on from."""

    codes: np.ndarray  # [tokens, depth]
    cue: Cue
    place: np.ndarray  # x, z and heading of the last frame
    read: int  # how many of the tokens the decoder should read first


def _kept_tokens(bundle: Bundle) -> int:
    return math.ceil(REWIND * bundle.manifest.fps / bundle.manifest.frames_per_token) + 2


def bytes_per_character(bundle: Bundle) -> int:
    """Of preallocated keys, values and frames."""
    manifest, kept = bundle.manifest, _kept_tokens(bundle)
    ports = (manifest.graphs["step"].inputs[name] for name in ("cache", "memories"))
    sizes = (2 * bundle.layers * port.size(1) * np.dtype(port.type).itemsize for port in ports)
    return int(np.dot(slots_for(bundle, kept), list(sizes))) + kept * manifest.frames_per_token * FRAME_BYTES


class Crowd:
    def __init__(self, bundle: Bundle, size: int) -> None:
        self.bundle, self.size, self._length = bundle, size, bundle.manifest.frames_per_token
        self._ring = _kept_tokens(bundle) * self._length
        self.tokens = Tokens(bundle, size, _kept_tokens(bundle))
        self.frames = Frames(size, self._ring, bundle.manifest.fps)
        self._plans = Plans(bundle.manifest, size)
        self.ends = np.zeros(size, int)  # one past each row's newest frame
        self.horizons = np.zeros(size, int)  # the furthest that each has ever reached
        self._sampled = np.zeros(size, int)  # one past the newest token
        self.stopwatch = Stopwatch()
        self._free = list(range(size))[::-1]

    def add(self, seed: int, opening: Opening) -> int:
        if not self._free:
            raise ValueError(f"there is no room for another character: the limit is {self.size}")
        row = self._free.pop()
        self.tokens.open(row, seed, opening.codes, opening.cue.memory, opening.read)
        self.frames.open(row, self.tokens.decode(np.array([row]), np.array([-1]))[0, -1], opening.place)
        self._plans.open(row, opening.cue)
        self.ends[row] = self.horizons[row] = self._sampled[row] = 0
        return row

    def remove(self, row: int) -> None:
        self._plans.close(row)
        self._free.append(row)

    def oldest(self, rows: np.ndarray | int) -> np.ndarray:
        """The first frame that can still be read, or cut at."""
        return np.maximum(self.horizons[rows] - self._ring + 1, 0)

    def command(self, row: int, frame: int, cues: Sequence[Cue]) -> None:
        """Replace the frames from this one on: the token that holds it is sampled again, under the first cue."""
        self._plans.command(row, frame, cues)
        self.ends[row] = min(self.ends[row], frame)

    def extend(self, rows: np.ndarray, ends: np.ndarray) -> None:
        """Grow these rows, each named once, to at least these ends."""
        plans = self._plans
        while (short := self.ends[rows] < ends).any():
            rows, ends = rows[short], ends[short]
            for row in rows[plans.cuts[rows] <= self.ends[rows]].tolist():
                while plans.cuts[row] <= self.ends[row]:
                    self.tokens.instruct(row, plans.switch(row))
                self._sampled[row] = self.ends[row] // self._length
            for start in range(0, len(rows), MAX_BATCH):
                self._grow(rows[start : start + MAX_BATCH])

    def _grow(self, rows: np.ndarray) -> None:
        starts = self.ends[rows]
        indices, kept = np.divmod(starts, self._length)
        ahead, afresh = self.bundle.manifest.lookahead, self._sampled[rows] == indices
        with self.stopwatch.time("step"):
            while len(short := rows[self._sampled[rows] <= indices + ahead]):
                progress = self.tokens.sample(short, self._sampled[short], self._plans.phases[short])
                self._sampled[short] += 1
                self._plans.follow(short, self._sampled[short] * self._length, progress)
        with self.stopwatch.time("decode"):
            decoded = self.tokens.decode(rows, indices)
            if ahead and afresh.any():
                # New tokens also change the frame before them, so there is a seam even at a token's edge.
                self.frames.rejoin(
                    rows[afresh], starts[afresh], self.tokens.decode(rows[afresh], indices[afresh] - 1)[:, -1]
                )
        with self.stopwatch.time("pose"):
            for count in set(kept.tolist()):
                alike = kept == count
                self.frames.finish(rows[alike], starts[alike], decoded[alike], count)
        ends = (indices + 1) * self._length
        self.horizons[rows] = np.maximum(self.horizons[rows], ends)
        # A cut inside the token takes its later frames back, before anyone has seen them.
        self.ends[rows] = np.minimum(ends, np.maximum(self._plans.cuts[rows], starts))
