"""Streams of motion under changing commands: what the language model learns from."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from rich.progress import track

from motionchain.motion import features, skeleton
from motionchain.motion.clip import Motion
from motionchain.motion.features import AXES, HEIGHT, TURN
from motionchain.motion.rotations import exp, log, slerp

from .captures import FPS
from .matching import Cut, Matcher
from .repertoire import GESTURES, Label, forms, label_odds, repertoire
from .takes import Take, cut_takes, joint_positions

_LENGTH = 2400  # frames in a stream
_RAISE = 12  # frames in which a gesture takes over an arm, or gives it back
_LONGEST_ROUTE = 5  # links


@dataclass(frozen=True)
class Stream:
    frames: np.ndarray  # [frames, features.SIZE]
    labels: list[Label]
    starts: list[int]  # the frame at which each label was commanded
    ends: list[int]  # the frame at which its one-shot action was over; past the stream if it never was


def make_streams(clips: dict[str, Motion], hours: float) -> list[Stream]:
    performer, count = Performer(clips), max(1, round(hours * 3600 * FPS / _LENGTH))
    return [performer.improvise(_LENGTH, np.random.default_rng(seed)) for seed in track(range(count), "Making streams")]


def save_streams(streams: list[Stream], path: Path) -> None:
    commands = msgspec.json.encode([(stream.labels, stream.starts, stream.ends) for stream in streams])
    with path.open("wb") as file:
        np.savez(file, frames=[stream.frames for stream in streams], commands=commands)


def load_streams(path: Path) -> list[Stream]:
    with np.load(path) as file:
        commands = msgspec.json.decode(file["commands"].item(), type=list[tuple[list[Label], list[int], list[int]]])
        return [Stream(frames, *rest) for frames, rest in zip(file["frames"], commands, strict=True)]


class Performer:
    """Plays takes one after another, as commands come."""

    def __init__(self, clips: dict[str, Motion]) -> None:
        self.takes, links = cut_takes(clips)
        self._matcher = Matcher(self.takes, links)
        self._labels, self._odds = list(label_odds()), np.array(list(label_odds().values()))

    def improvise(self, length: int, rng: np.random.Generator) -> Stream:
        """`length` frames under random commands."""
        tape = _Tape(self.takes[Label("stand")], rng)
        labels, starts, ends = [Label("stand")], [0], [length]
        self._hold(tape, labels[0], int(rng.integers(4, 30)), rng)
        while len(tape) < length:
            # One command in six changes only the side, pace or gesture, or repeats the last.
            near = forms(labels[-1].action)
            label = near[rng.integers(len(near))] if rng.random() < 1 / 6 else self._draw(rng)
            start = len(tape)
            end = self._obey(tape, label._replace(gesture=""), rng)
            if rng.random() < 0.15:
                tape.rewind(min(len(tape), start + int(rng.integers(3, 50))))
            labels.append(label)
            starts.append(start)
            ends.append(end if end and end <= len(tape) else length)
        frames = np.array(tape.frames[:length])
        for label, start, stop in zip(labels, starts, [*starts[1:], length], strict=True):
            if label.gesture and start < length:
                self._lay_over(frames[start : stop + _RAISE], GESTURES[label.gesture], stop - start, rng)
        return Stream(frames.astype(np.float16), labels, starts, ends)

    def _draw(self, rng: np.random.Generator) -> Label:
        return self._labels[rng.choice(len(self._labels), p=self._odds)]

    def _obey(self, tape: "_Tape", label: Label, rng: np.random.Generator) -> int | None:
        """Play a command out. Returns the frame at which a one-shot action was over."""
        action = repertoire()[label.action]
        if action.once or tape.take not in self.takes[label]:
            self._reach(tape, [label], rng)
        if not action.once:
            self._hold(tape, label, int(rng.integers(FPS, 5 * FPS)), rng)
            return None
        tape.play(len(tape.take) - 1)
        end = len(tape)
        self._hold(tape, self._reach(tape, [Label(name) for name in action.then], rng), int(rng.integers(4, 36)), rng)
        return end

    def _reach(self, tape: "_Tape", goals: list[Label], rng: np.random.Generator) -> Label:
        """Play links up to the start of the nearest goal, and return it."""
        for _ in range(_LONGEST_ROUTE):
            cuts = {goal: self._matcher.toward(goal, tape.take, tape.frame, rng) for goal in goals}
            goal = min(goals, key=lambda goal: cuts[goal].cost)
            tape.cut(cuts[goal])
            if cuts[goal].arrived:
                return goal
            tape.play(len(tape.take) - 1)
            goals = [goal]
        raise ValueError(f"the links lead in circles on the way to {goal.action}: label one that arrives there")

    def _hold(self, tape: "_Tape", label: Label, count: int, rng: np.random.Generator) -> None:
        until = len(tape) + count
        while len(tape) < until:
            tape.cut(self._matcher.again(label, tape.take, tape.frame, rng))
        tape.rewind(until)

    def _lay_over(self, frames: np.ndarray, gesture: Label, held: int, rng: np.random.Generator) -> None:
        """Give the gesture's arms to these frames, for `held` of them."""
        tape = _Tape(self.takes[gesture], rng)
        self._hold(tape, gesture, len(frames), rng)
        sides = [gesture.side.title()] if gesture.side else skeleton.SIDES
        arms = [skeleton.INDEX[side + bone] for side in sides for bone in ("Shoulder", "UpperArm", "LowerArm", "Hand")]
        time = np.arange(len(frames))
        weight = (1 - _fade(time, _RAISE)) * _fade(np.maximum(time - held, 0), _RAISE)
        local = _local(frames)
        local[:, arms] = slerp(local[:, arms], _local(np.array(tape.frames[1:]))[:, arms], weight[:, None, None])
        frames[:, AXES] = features.to_axes(skeleton.to_world(local))


class _Tape:
    """The frames played so far. After a cut, the difference between the two takes fades out."""

    def __init__(self, takes: list[Take], rng: np.random.Generator) -> None:
        take = takes[rng.integers(len(takes))]
        self.frames: list[np.ndarray] = []
        # For each frame: its take, its place there, and that take's frames as blended.
        self._sources: list[tuple[Take, int, np.ndarray]] = []
        self._append(take, 0, take.frames)

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def take(self) -> Take:
        return self._sources[-1][0]

    @property
    def frame(self) -> int:
        return self._sources[-1][1]

    def play(self, last: int) -> None:
        """Go on through the current take, to this frame of it."""
        take, frame, blended = self._sources[-1]
        for index in range(frame + 1, last + 1):
            self._append(take, index, blended)

    def rewind(self, length: int) -> None:
        del self.frames[length:], self._sources[length:]

    def cut(self, cut: Cut) -> None:
        self.play(cut.leave)
        blended = cut.take.frames.copy()
        count = int(np.clip(4 + 20 * cut.distance, 5, 16))
        after = blended[cut.enter : cut.enter + count]
        after[1:] = _blend(np.array([self.frames[max(0, len(self) - 2)], self.frames[-1]]), after, count)
        self._append(cut.take, cut.enter + 1, blended)

    def _append(self, take: Take, frame: int, blended: np.ndarray) -> None:
        self.frames.append(blended[frame])
        self._sources.append((take, frame, blended))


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
