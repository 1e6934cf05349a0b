"""Streams of motion under changing commands: what the language model learns from."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from rich.progress import track

from motionchain.motion import features, skeleton
from motionchain.motion.clip import Motion
from motionchain.motion.features import AXES, HEIGHT, TURN
from motionchain.motion.rotations import exp, log, slerp

from .beats import STEPS, beats
from .captures import FPS
from .matching import Cut, Matcher
from .repertoire import STAND, Label, draw_label, gestures, repertoire
from .takes import Take, cut_takes, joint_positions

_LENGTH = 2400  # frames in a stream
_RAISE = 12  # frames in which a gesture takes over an arm, or gives it back
_LONGEST_ROUTE = 5  # links


class Turn(NamedTuple):
    """A command and its frames. What never happened lies past the end of the stream."""

    label: Label
    start: int  # the command was given
    arrival: int  # the body had got to the action, by getting up for example
    end: int  # its one-shot action was over


@dataclass(frozen=True)
class Stream:
    frames: np.ndarray  # [frames, features.SIZE]
    beats: np.ndarray  # [frames] bool: the outward half of a repetition of the action commanded
    turns: list[Turn]
    shown: list[tuple[int, Label]]  # each frame from which the body really does something else, and what


def make_streams(clips: dict[str, Motion], hours: float) -> list[Stream]:
    performer, count = Performer(clips), max(1, round(hours * 3600 * FPS / _LENGTH))
    return [performer.improvise(_LENGTH, np.random.default_rng(seed)) for seed in track(range(count), "Making streams")]


def save_streams(streams: list[Stream], path: Path) -> None:
    labels = msgspec.json.encode([(stream.turns, stream.shown) for stream in streams])
    with path.open("wb") as file:
        np.savez(file, frames=[s.frames for s in streams], beats=[s.beats for s in streams], labels=labels)


def load_streams(path: Path) -> list[Stream]:
    with np.load(path) as file:
        labels = msgspec.json.decode(file["labels"].item(), type=list[tuple[list[Turn], list[tuple[int, Label]]]])
        return [
            Stream(frames, beat, *rest)
            for frames, beat, rest in zip(file["frames"], file["beats"], labels, strict=True)
        ]


class Performer:
    """Plays takes one after another, as commands come."""

    def __init__(self, clips: dict[str, Motion]) -> None:
        self.takes, self._links = cut_takes(clips)
        self._matcher = Matcher(self.takes, self._links)

    def improvise(self, length: int, rng: np.random.Generator) -> Stream:
        """`length` frames under random commands."""
        tape, turns = _Tape(STAND, self.takes[STAND], rng), [Turn(STAND, 0, 0, length)]
        self._hold(tape, STAND, int(rng.integers(4, 30)), rng)
        while (start := len(tape)) < length:
            # One command in six changes only the side, pace or gesture, or repeats the last.
            label = draw_label(rng, turns[-1].label.action if rng.random() < 1 / 6 else "")
            times = self._obey(tape, label._replace(gesture=""), rng)
            if rng.random() < 0.15:
                tape.rewind(min(len(tape), start + int(rng.integers(3, 50))))
            turns.append(Turn(label, start, *(time if time and time <= len(tape) else length for time in times)))
        tape.rewind(length)

        frames, marks, shown = np.array(tape.frames), np.zeros(length, bool), [s.label for s in tape.sources]
        for turn, stop in zip(turns, [*(turn.start for turn in turns[1:]), length], strict=True):
            marks[turn.start : stop] = self._beats(tape.sources[turn.start : stop], turn)
            if gesture := turn.label.gesture:
                self._lay_over(frames[turn.start : stop + _RAISE], gestures()[gesture], stop - turn.start, rng)
                shown[turn.start : stop] = [label._replace(gesture=gesture) for label in shown[turn.start : stop]]
        changes = [(next(run)[0], label) for label, run in groupby(enumerate(shown), key=lambda pair: pair[1])]
        return Stream(frames.astype(np.float16), marks, turns, changes)

    def _obey(self, tape: "_Tape", label: Label, rng: np.random.Generator) -> tuple[int, int | None]:
        """Play a command out. Returns the frames at which its action was reached and, if it is one-shot, over."""
        action, before = repertoire()[label.action], tape.sources[-1].label.action
        if action.once or tape.take not in self.takes[label]:
            self._reach(tape, [label], rng)
        arrival = len(tape)
        if not action.once:
            self._hold(tape, label, int(rng.integers(FPS, 5 * FPS)), rng)
            return arrival, None
        tape.play(len(tape.take) - 1)
        end, then = len(tape), [Label(name) for name in ([before] if before in action.then else action.then)]
        self._hold(tape, self._reach(tape, then, rng), int(rng.integers(4, 36)), rng)
        return arrival, end

    def _beats(self, sources: list["_Source"], turn: Turn) -> list[bool]:
        signal, arrival = repertoire()[turn.label.action].beat, turn.arrival - turn.start
        counted = set(self.takes[turn.label._replace(gesture="")]) if signal else set()
        # A gait's first step is taken in the link that leads into it.
        if signal == STEPS and 2 <= arrival <= len(sources) and sources[arrival - 2].take in self._links:
            counted.add(sources[arrival - 2].take)
        return [source.take in counted and beats(source.take, signal)[source.frame] for source in sources]

    def _reach(self, tape: "_Tape", goals: list[Label], rng: np.random.Generator) -> Label:
        """Play links up to the start of the nearest goal, and return it."""
        for _ in range(_LONGEST_ROUTE):
            cuts = {goal: self._matcher.toward(goal, tape.take, tape.frame, rng) for goal in goals}
            goal = min(goals, key=lambda goal: cuts[goal].cost)
            tape.cut(cuts[goal], goal)
            if cuts[goal].arrived:
                return goal
            tape.play(len(tape.take) - 1)
            goals = [goal]
        raise ValueError(f"the links lead in circles on the way to {goal.action}: label one that arrives there")

    def _hold(self, tape: "_Tape", label: Label, count: int, rng: np.random.Generator) -> None:
        until = len(tape) + count
        while len(tape) < until:
            tape.cut(self._matcher.again(label, tape.take, tape.frame, rng), label)
        tape.rewind(until)

    def _lay_over(self, frames: np.ndarray, gesture: Label, held: int, rng: np.random.Generator) -> None:
        """Give the gesture's arms to these frames, for `held` of them."""
        tape = _Tape(gesture, self.takes[gesture], rng)
        self._hold(tape, gesture, len(frames), rng)
        sides = [gesture.side.title()] if gesture.side else skeleton.SIDES
        arms = [skeleton.INDEX[side + bone] for side in sides for bone in ("Shoulder", "UpperArm", "LowerArm", "Hand")]
        time = np.arange(len(frames))
        weight = (1 - _fade(time, _RAISE)) * _fade(np.maximum(time - held, 0), _RAISE)
        local = _local(frames)
        local[:, arms] = slerp(local[:, arms], _local(np.array(tape.frames[1:]))[:, arms], weight[:, None, None])
        frames[:, AXES] = features.to_axes(skeleton.to_world(local))


class _Source(NamedTuple):
    """Where a frame came from."""

    label: Label  # for a link, the one that it leads to
    take: Take
    frame: int
    blended: np.ndarray  # the take's frames, as blended into those before


class _Tape:
    """The frames played so far. After a cut, the difference between the two takes fades out."""

    def __init__(self, label: Label, takes: list[Take], rng: np.random.Generator) -> None:
        take = takes[rng.integers(len(takes))]
        self.frames: list[np.ndarray] = []
        self.sources: list[_Source] = []
        self._append(_Source(label, take, 0, take.frames))

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def take(self) -> Take:
        return self.sources[-1].take

    @property
    def frame(self) -> int:
        return self.sources[-1].frame

    def play(self, last: int) -> None:
        """Go on through the current take, to this frame of it."""
        label, take, frame, blended = self.sources[-1]
        for index in range(frame + 1, last + 1):
            self._append(_Source(label, take, index, blended))

    def rewind(self, length: int) -> None:
        del self.frames[length:], self.sources[length:]

    def cut(self, cut: Cut, label: Label) -> None:
        self.play(cut.leave)
        blended = cut.take.frames.copy()
        count = int(np.clip(4 + 20 * cut.distance, 5, 16))
        after = blended[cut.enter : cut.enter + count]
        after[1:] = _blend(np.array([self.frames[max(0, len(self) - 2)], self.frames[-1]]), after, count)
        self._append(_Source(label, cut.take, cut.enter + 1, blended))

    def _append(self, source: _Source) -> None:
        self.frames.append(source.blended[source.frame])
        self.sources.append(source)


def _local(frames: np.ndarray) -> np.ndarray:
    return skeleton.to_local(features.from_axes(frames[:, AXES]))


def _fade(time: np.ndarray, count: int) -> np.ndarray:
    """From 1 to 0 over `count` frames, level at both ends."""
    u = np.minimum(time / count, 1)
    return 1 - u * u * (3 - 2 * u)


def _blend(before: np.ndarray, after: np.ndarray, count: int) -> np.ndarray:
    """`after[1:]`, offset so that it carries on from the two frames `before` in pose and in speed (inertialization).

    `after[0]` stands in for `before[1]`.
    """
    time = np.arange(1, len(after))
    fade, coast = _fade(time, count), time * np.maximum(1 - time / min(count, 6), 0) ** 2
    both = np.concatenate([before, after])
    local = _local(both)
    offset, old, new = log(local[[1, 1, 3]] @ local[[2, 0, 2]].mT)
    turns = exp(offset * fade[:, None, None] + (old - new) * coast[:, None, None])
    frames = after[1:].copy()
    frames[:, AXES] = features.to_axes(skeleton.to_world(turns @ local[3:]))
    frames[:, : TURN + 1] += (before[1] - after[0])[: TURN + 1] * fade[:, None]
    # The gap under the body is blended, not the hips' height, so that blended legs stay on the floor.
    gaps = skeleton.height_above_floor(joint_positions(both))
    wanted = gaps[3:] + (gaps[1] - gaps[2]) * _fade(time, 5)
    frames[:, HEIGHT] += wanted - skeleton.height_above_floor(joint_positions(frames))
    return frames
