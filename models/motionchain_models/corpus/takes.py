"""Turn labelled spans of the captures into takes: straightened, mirrored and paced performances of one label."""

import csv
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from motionchain.motion import features
from motionchain.motion.clip import Motion
from motionchain.motion.features import AXES, CONTACTS, STEP, TURN
from motionchain.motion.rotations import about_y
from motionchain.motion.skeleton import INDEX, height_above_floor, pair

from .captures import FPS, at_model_rate, held_out
from .repertoire import DATA, PACES, Action, Label, forms, repertoire

LINK = "link"  # a passage between states, such as getting up: it belongs to whichever action needs it
_RATES = {"slow": 0.72, "": 1.0, "fast": 1.3}
_TRAVELLING = 0.18  # m/s
_BRISK = 2.2  # seconds; longer links are sped up toward it
_INCIDENTAL = np.radians(50)  # less turning than this is no part of an action
_POSITIONS = features.position_map()


class Span(msgspec.Struct):
    """A row of a table of labels in data/. Times are seconds; a start after the end plays the span backwards."""

    clip: str
    start: float
    end: float
    action: str
    side: str
    captions: str = ""  # separated by " | "

    def cut(self, clips: dict[str, Motion]) -> Motion:
        first, last = sorted((round(self.start * FPS), round(self.end * FPS)))
        return clips[self.clip][first : last + 1][:: 1 if self.start < self.end else -1]


def joint_positions(frames: np.ndarray) -> np.ndarray:
    """[frames, 22, 3] in the heading's frame, from features."""
    return (frames @ _POSITIONS).reshape(len(frames), -1, 3)


@dataclass(frozen=True, eq=False)
class Take:
    frames: np.ndarray  # [frames, features.SIZE]

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def keys(self) -> np.ndarray:
        """Per frame, a vector whose distance from another tells how visible a cut between them would be."""
        points = joint_positions(self.frames)
        speeds = np.gradient(points, axis=0) * FPS
        parts = (
            points[:, pair("Foot")],
            0.5 * points[:, pair("LowerLeg")],
            0.35 * points[:, pair("Hand")],
            points[:, INDEX["Head"]],
            2 * points[:, 0, 1],
            0.3 * self.frames[:, AXES][:, :6],
            0.12 * speeds[:, pair("Foot")],
            0.06 * speeds[:, pair("Hand")],
            0.2 * speeds[:, 0, 1],
            0.35 * FPS * self.frames[:, STEP],
            0.08 * FPS * self.frames[:, TURN],
        )
        return np.concatenate([part.reshape(len(self), -1) for part in parts], axis=1, dtype=np.float32)

    @cached_property
    def committed(self) -> np.ndarray:
        """Per frame: the body is in the air or upside down, and cannot change its mind."""
        flying = (height_above_floor(joint_positions(self.frames)) > 0.06) & ~self.frames[:, CONTACTS].any(1)
        return flying | (self.frames[:, AXES][:, 1] < -0.4)


def read_spans(files: str = "spans/*") -> list[Span]:
    spans = []
    for path in sorted(DATA.glob(f"{files}.tsv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            spans += msgspec.convert(list(csv.DictReader(file, delimiter="\t", restval="")), list[Span], strict=False)
    return spans


def cut_takes(clips: dict[str, Motion]) -> tuple[dict[Label, list[Take]], list[Take]]:
    """The takes of each label that has no gesture, and the links."""
    motions: dict[tuple[str, str], list[Motion]] = defaultdict(list)
    for span in read_spans():
        if span.clip not in clips or held_out(span.clip):
            raise ValueError(f"a span of {span.action} needs the clip {span.clip}, which is missing or held out")
        motion, action = span.cut(clips), repertoire().get(span.action)
        side = span.side if action and action.side else ""
        motions[span.action, side].append(motion)
        # A rare action without sides keeps its one handedness, which halves what there is to learn.
        if not action or action.side or action.weight > 1:
            motions[span.action, {"left": "right", "right": "left"}.get(side, "")].append(motion.mirrored())

    takes: dict[Label, list[Take]] = {}
    for name, action in repertoire().items():
        for label in forms(name):
            if label.gesture:
                continue
            if action.bends:
                turn = np.radians(action.degrees) / FPS * (1 if label.side == "left" else -1)
                bend = turn * (np.arange(features.SIZE) == TURN)
                takes[label] = [Take(take.frames + bend) for take in takes[Label(action.bends, pace=label.pace)]]
            elif sources := motions[name, label.side]:
                takes[label] = [Take(_straighten(frames, action)) for frames in _paced(sources, action, label.pace)]
            else:
                raise ValueError(f"the repertoire has {name}, but no span is labelled with it")
    links = [_played(motion, np.clip(motion.seconds / _BRISK, 1, 1.45)) for motion in motions[LINK, ""]]
    return takes, [Take(_steadied(_turning(frames, 0), looped=False)) for frames in links]


def _played(motion: Motion, rate: float) -> np.ndarray:
    return features.to_features(at_model_rate(replace(motion, fps=FPS * rate)))


def _paced(motions: list[Motion], action: Action, pace: str) -> list[np.ndarray]:
    rates = np.full(len(motions), _RATES[pace])
    if action.speeds:
        speeds = np.array([np.linalg.norm(m.root[-1] - m.root[0]) * FPS / (len(m) - 1) for m in motions])
        rates = action.speeds[PACES.index(pace)] / speeds
    strain = np.abs(np.log(rates))
    return [_played(motions[i], rates[i]) for i in np.flatnonzero(strain <= max(0.17, strain.min() + 0.03))]


def _straighten(frames: np.ndarray, action: Action) -> np.ndarray:
    """Take out the turning and the drift that the action does not ask for."""
    turned = frames[:, TURN].sum()
    if action.degrees:
        # Steps before the turn begins look like the gait itself, and the model would lose its place among them.
        done = np.cumsum(frames[:, TURN]) / turned
        first, last = max(0, np.argmax(done > 0.06) - 3), np.argmax(done > 0.97) + 4
        return _turning(frames[first:last], np.copysign(np.radians(action.degrees), turned))
    if action.once:
        return _steadied(_turning(frames, 0), looped=False) if abs(turned) < _INCIDENTAL else frames
    frames = _steadied(frames, looped=True)
    left, forward = frames[:, STEP].mean(0)
    if np.hypot(left, forward) * FPS < _TRAVELLING:
        frames[:, STEP] -= (left, forward)
    elif abs(skew := (np.arctan2(left, forward) + np.pi / 4) % (np.pi / 2) - np.pi / 4) < np.radians(20):
        frames = _rotated(frames, np.full(len(frames), -skew))
    return frames


def _turning(frames: np.ndarray, angle: float) -> np.ndarray:
    """Changed to turn by this much in all, mostly while it turns anyway."""
    frames, share = frames.copy(), np.abs(frames[:, TURN]) + 1e-4
    frames[:, TURN] += (angle - frames[:, TURN].sum()) * share / share.sum()
    return frames


def _steadied(frames: np.ndarray, looped: bool) -> np.ndarray:
    """With the heading held and its sway left to the hips, so that no cut adds to a drift. Real turns are kept."""
    time, sway = np.arange(len(frames)), np.cumsum(frames[:, TURN])
    if looped:
        sway -= np.polyval(np.polyfit(time, sway, 1), time)
    if np.abs(sway).max() > _INCIDENTAL:
        return frames
    frames = _rotated(frames, sway)
    frames[:, TURN] = 0
    return frames


def _rotated(frames: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """With each frame's body and step turned within the heading's frame."""
    frames, turns = frames.copy(), about_y(angles)
    frames[:, STEP] = np.einsum("fab,fb->fa", turns[:, ::2, ::2], frames[:, STEP])
    frames[:, AXES] = (frames[:, AXES].reshape(len(frames), -1, 3) @ turns.mT).reshape(len(frames), -1)
    return frames
