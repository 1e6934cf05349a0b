"""A character: one conversation, and the motion that answers it."""

import math
import secrets
from dataclasses import dataclass

import numpy as np

from .clip import Clip
from .dialogue.amounts import MAX_SECONDS
from .dialogue.conversation import Conversation, Declined
from .dialogue.labels import Label
from .dialogue.planning import resting
from .dialogue.sightings import watch
from .engine.crowd import Crowd, Opening
from .engine.meaning import Kind
from .engine.plans import NEVER, PATIENCE, Cue
from .engine.rates import ROUNDING, cut_for, decoded_for, position
from .motion.clip import Motion, check_fps

MAX_TEXT = 500  # characters in a command
SCHEDULE = 5.0  # seconds after the newest frame made, up to which a command can be timed
OPEN_ENDED = 4.0  # seconds that `finish` gives to a command that states no end
_SETTLE = 1.0  # and after the last repetition of one that is counted


@dataclass(frozen=True)
class Reply:
    understood: bool
    text: str
    frame: int  # where a command takes effect; the frames before it are as they were
    moved: bool  # False for a question, and for what was not understood


class Character:
    """Starts standing at the origin, facing +Z, or else where the clip `start` ends. Frames count from 0, at `fps`."""

    def __init__(self, crowd: Crowd, seed: int | None, fps: float, start: Motion | None = None) -> None:
        check_fps(fps)
        if seed is not None and not 0 <= seed < 2**64:
            raise ValueError(f"seed must be from 0 to 2**64 - 1, not {seed}")
        self.seed, self.fps = secrets.randbits(31) if seed is None else seed, fps
        self._crowd, self._rate = crowd, crowd.bundle.manifest.fps
        self._conversation = Conversation(crowd)
        self.row = crowd.add(self.seed, self._opening(start))
        self.cut = 0  # the model's frame at which the last command took effect
        self._time = 0.0  # seconds: where `advance` goes on from
        self._plan: tuple[list[Cue], float] = [], 0  # the last command's, and its first frame's time less its cut's

    def _opening(self, start: Motion | None) -> Opening:
        bundle = self._crowd.bundle
        if start is None:
            return Opening(bundle.opening, resting(bundle), np.zeros(3), read=0)
        seen = watch(bundle, start)
        if seen.main:
            self._conversation.show(seen, 0)
        label = seen.sightings[-1].label or Label(bundle.manifest.rest)
        cue = Cue(
            bundle.recall(label.values(bundle.manifest, Kind.COMMAND)), bundle.manifest.actions[label.action].once
        )
        return Opening(seen.codes, cue, seen.place, read=min(len(seen.codes) - 1, bundle.manifest.window))

    @property
    def frame(self) -> int:
        """The next frame that `advance` gives."""
        return math.floor(self._time * self.fps + 0.5 + ROUNDING)

    def say(self, text: str, frame: int | None = None, fps: float | None = None, motion: Motion | None = None) -> Reply:
        """Give a command or ask a question, if you like about a `motion`.

        A command replaces all motion from `frame` on, which is by default the next one due. After naming an earlier
        frame, `advance` goes on from there. `fps` is the rate that `frame` is counted in, for callers of `frames`.
        """
        if len(text) > MAX_TEXT:
            raise ValueError(f"a command can have at most {MAX_TEXT} characters, not {len(text)}")
        crowd, fps = self._crowd, fps or self.fps
        frame, horizon = self.frame if frame is None else frame, int(crowd.horizons[self.row])
        earliest, latest = self.oldest(fps), math.floor((horizon / self._rate + SCHEDULE) * fps) + 1
        if not earliest <= frame <= latest:
            raise ValueError(
                f"frame {frame} is out of reach: a command can now take effect from {earliest} to {latest}"
            )
        cut = cut_for(frame, self._rate / fps)

        def played() -> int:
            crowd.extend(np.array([self.row]), np.array([min(cut, horizon + 1) + 1]))
            return min(cut, horizon + 1)

        try:
            if motion is not None:
                self._conversation.show(watch(crowd.bundle, motion), cut)
            answer, cues, delay = self._conversation.hear(text.encode(errors="replace").decode(), cut, fps, played)
        except Declined as reason:
            return Reply(False, str(reason), frame, moved=False)
        if cues:
            self.cut, self._plan = cut + delay, (cues, frame / fps - cut / self._rate)
            crowd.command(self.row, self.cut, cues)
            self._time = min(self._time, frame / fps)
        return Reply(True, answer, frame, moved=bool(cues))

    def advance(self, seconds: float) -> Clip:
        """The next stretch of motion. Fractions of a frame carry over to the next call."""
        if not 0 <= seconds <= MAX_SECONDS:
            raise ValueError(f"seconds must be from 0 to {MAX_SECONDS}, not {seconds}")
        first = self.frame
        self._time += seconds
        return self.frames(first, self.frame, self.fps)

    def finish(self) -> Clip:
        """The motion up to the end of the last command: exactly the time that it states, or else until it is done."""
        (cues, offset), parts = self._plan, [self.advance(0)]
        while cues and (end := self._end(cues)) is None:
            parts.append(self.advance(1 / max(self.fps, self._rate)))
        return Clip.concatenate([*parts, self.advance(max(0, end + offset - self._time) if cues and end else 0)])

    def _end(self, cues: list[Cue]) -> float | None:
        """In seconds, if it is known by now."""
        *_, before, last = cues[0], *cues
        if last.implied and before.frames:
            return None if before.began == NEVER else (before.began + before.frames) / self._rate
        if last.began == NEVER:
            return None
        if last.implied:
            return last.began / self._rate + _SETTLE
        if last.once and last.count != NEVER and self._time < last.began / self._rate + PATIENCE * last.count:
            least = last.began / self._rate + OPEN_ENDED * (len(cues) == 1)
            return None if last.over == NEVER else max(last.over / self._rate + _SETTLE, least)
        return last.began / self._rate + OPEN_ENDED

    def frames(self, first: int, end: int, fps: float) -> Clip:
        """Frames `first` up to `end` at any rate, for a caller with its own clock. They reach back 3 s."""
        if first >= end:
            return Clip(np.zeros((0, 3)), np.zeros((0, 22, 4)), np.zeros((0, 4), bool), fps)
        if first < self.oldest(fps):
            raise ValueError(f"frame {first} is forgotten: the oldest is now {self.oldest(fps)}")
        parts, step, stride = [], max(1, math.floor(2 * fps)), self._rate / fps
        for start in range(first, end, step):  # a piece at a time, since the timeline is short
            frames = np.arange(start, min(start + step, end))
            self._crowd.extend(np.array([self.row]), decoded_for(frames[-1:] + 1, stride))
            parts.append(self._crowd.frames.sample(np.array(self.row), position(frames, stride), fps))
        return Clip.concatenate(parts)

    def oldest(self, fps: float) -> int:
        """The first frame at this rate that can still be read or replaced."""
        return math.ceil(self._crowd.oldest(self.row) * fps / self._rate - ROUNDING)
