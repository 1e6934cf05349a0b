"""A character: one conversation, and the motion that answers it."""

import math
from dataclasses import dataclass

import numpy as np

from .clip import Clip
from .engine.bundle import Bundle, Reading
from .engine.timeline import Timeline
from .motion.clip import check_fps

MAX_TEXT = 500  # characters in a command
MAX_SECONDS = 6 * 3600  # in one clip
REWIND = 3.0  # seconds before the newest frame played at which a command may still take effect
SCHEDULE = 5.0  # and seconds after it
_SURE = 0.5  # the probability that an action needs before it is performed
_NEAR = 0.05  # and before it is suggested
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Reply:
    understood: bool
    text: str
    frame: int  # where the command takes effect; the frames before it are as they were


class Character:
    """Starts standing at the origin, facing +Z. Frames are counted from 0, at `fps`."""

    def __init__(self, bundle: Bundle, seed: int, fps: float) -> None:
        check_fps(fps)
        self.seed, self.fps = seed, fps
        self._bundle, self._rate = bundle, bundle.manifest.fps
        self._timeline = Timeline(bundle, seed)
        self._turns: list[tuple[int, np.ndarray]] = []  # the model's frame at which each began, and its meaning
        self._time = 0.0  # seconds: where `advance` goes on from
        self._played = 0.0  # seconds: the newest frame handed out

    @property
    def frame(self) -> int:
        """The next frame that `advance` gives."""
        return math.floor(self._time * self.fps + 0.5 + _ROUNDING)

    def say(self, text: str, frame: int | None = None, fps: float | None = None) -> Reply:
        """Give a command. It replaces all motion from `frame` on, which is by default the next one due.

        After naming an earlier frame, `advance` goes on from there. `fps` is the rate that `frame` is counted in, for
        callers of `frames`. A command that is not understood changes nothing.
        """
        if len(text) > MAX_TEXT:
            raise ValueError(f"a command can have at most {MAX_TEXT} characters, not {len(text)}")
        frame, fps = self.frame if frame is None else frame, fps or self.fps
        earliest, latest = self.oldest(fps), math.floor((self._played + SCHEDULE) * fps) + 1
        if not earliest <= frame <= latest:
            raise ValueError(
                f"frame {frame} is out of reach: a command can now take effect from {earliest} to {latest}"
            )

        # The model's frames that earlier output was interpolated from must stay.
        cut = (
            max(math.ceil((frame - 1) * self._rate / fps - _ROUNDING) + 1, int(frame * self._rate / fps))
            if frame
            else 0
        )
        # Commands from a later frame are cut away with their motion.
        turns = [turn for turn in self._turns if turn[0] <= cut]
        earlier = [meaning for _, meaning in turns[-self._bundle.turns :]]
        reading = self._bundle.read(text.encode(errors="replace").decode(), earlier)
        understood, answer = self._answer(reading)
        if understood:
            self._timeline.command(reading.memory, cut)
            self._turns = [*turns[-4 * self._bundle.turns :], (cut, reading.meaning)]
            self._time = min(self._time, frame / fps)
        return Reply(understood, answer, frame)

    def advance(self, seconds: float) -> Clip:
        """The next stretch of motion. Fractions of a frame carry over to the next call."""
        if not 0 <= seconds <= MAX_SECONDS:
            raise ValueError(f"seconds must be from 0 to {MAX_SECONDS}, not {seconds}")
        first = self.frame
        self._time += seconds
        return self.frames(first, self.frame, self.fps)

    def frames(self, first: int, end: int, fps: float) -> Clip:
        """Frames `first` up to `end` at any rate, for a caller with its own clock. They reach back REWIND seconds."""
        if first >= end:
            return Clip(np.zeros((0, 3)), np.zeros((0, 22, 4)), np.zeros((0, 4), bool), fps)
        if first < self.oldest(fps):
            raise ValueError(f"frame {first} is forgotten: the oldest is now {self.oldest(fps)}")
        parts, step = [], math.ceil(2 * fps)  # a piece at a time, so that the timeline stays short
        for start in range(first, end, step):
            at = np.round(np.arange(start, min(start + step, end)) * (self._rate / fps), 6)
            base = int(at[0])
            parts.append(self._timeline.motion(base, math.ceil(at[-1]) + 1).sample(at - base, fps))
            self._played = max(self._played, at[-1] / self._rate)
            self._timeline.forget(int((self._played - REWIND) * self._rate) - 1)
        return Clip.concatenate(parts)

    def oldest(self, fps: float) -> int:
        """The first frame at this rate that can still be read or replaced."""
        return max(0, math.ceil((self._played - REWIND) * fps - _ROUNDING))

    def unchanged(self, fps: float) -> int:
        """How many frames at this rate the last understood command left as they were."""
        cut = self._turns[-1][0] if self._turns else 0
        return max(0, math.floor((cut - 1) * fps / self._rate + _ROUNDING) + 1)

    def ready(self, fps: float) -> int:
        """How many frames at this rate are decoded already."""
        return max(0, math.floor((self._timeline.end - 1) * fps / self._rate + _ROUNDING) + 1)

    def _answer(self, reading: Reading) -> tuple[bool, str]:
        names, actions = self._bundle.manifest.names, reading.odds[0]
        action, side, pace, gesture = (values[odds.argmax()] for values, odds in zip(names, reading.odds, strict=True))
        if actions[1:].max() >= _SURE:
            words = ", ".join(filter(None, (action.replace("_", " "), side, pace, gesture and f"and {gesture}")))
            return True, f"OK: {words}."
        near = [names[0][i].replace("_", " ") for i in np.argsort(-actions)[:4] if i and actions[i] > _NEAR]
        return False, "I don't know how to do that." + (f" Did you mean {' or '.join(near)}?" if near else "")
