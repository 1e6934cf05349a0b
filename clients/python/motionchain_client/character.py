"""A character on a server."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motionchain import Clip
from motionchain.server import protocol as p

from .link import Link


class Frame(NamedTuple):
    number: int
    time: float  # seconds since the character was spawned
    root: np.ndarray  # [3]
    rotations: np.ndarray  # [22, 4]
    contacts: np.ndarray  # [4]


class RemoteCharacter:
    def __init__(self, link: Link, stream: p.Stream) -> None:
        self.handle, self.seed, self.fps = stream.character, stream.seed, stream.fps
        self._link, self._stream, self._buffer = link, stream.stream, link.buffers[stream.stream]

    @property
    def frame(self) -> int:
        """The next frame due."""
        return math.ceil(-self._buffer.seconds_until(0) * self.fps)

    def say(self, text: str, frame: int | None = None, motion: Clip | None = None) -> p.Reply:
        """For a command that takes effect now, its first frames have arrived by the time that this returns."""
        packed = None if motion is None else p.pack_frames(motion.resample(self.fps))
        return self._link.ask(p.Say(stream=self._stream, text=text, frame=frame, motion=packed), p.Reply)

    def clip(self, first: int, end: int) -> Clip:
        """Frames `first` up to `end`, from the last 60 s. Waits until the last one is due."""
        time.sleep(max(0, self._buffer.seconds_until(end - 1)))
        with self._link.changed:
            self._link.wait(lambda: self._buffer.end >= end)
            return self._buffer.clip(first, end)

    def frames(self) -> Iterator[Frame]:
        """Each frame at its time, from now on. A consumer that falls over a second behind skips ahead."""
        number = self.frame
        while True:
            clip = self.clip(number, number + 1)
            yield Frame(number, number / self.fps, clip.root[0], clip.rotations[0], clip.contacts[0])
            number = number + 1 if self._buffer.seconds_until(number) > -1 else self.frame

    def leave(self) -> None:
        """Stop watching. The character ends unless someone else watches it."""
        self._link.ask(p.Leave(stream=self._stream), p.Left)
        with self._link.changed:
            del self._link.buffers[self._stream]
