"""Frames of motion on the 22-joint skeleton."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from . import skeleton
from .rotations import nlerp, to_matrix, to_quaternion

MAX_FPS = 1000


def check_fps(fps: float) -> None:
    if not 0 < fps <= MAX_FPS:
        raise ValueError(f"fps must be above 0 and at most {MAX_FPS}, not {fps}")


@dataclass(frozen=True, eq=False)
class Motion:
    """Evenly spaced frames. `motionchain.Clip` is this with `load` and `save`."""

    root: np.ndarray  # [frames, 3] position of the hips, metres
    rotations: np.ndarray  # [frames, 22, 4] local rotations, xyzw
    contacts: np.ndarray  # [frames, 4] bool: left heel, right heel, left toes, right toes
    fps: float

    def __post_init__(self) -> None:
        check_fps(self.fps)
        shapes = self.root.shape, self.rotations.shape, self.contacts.shape
        if shapes != ((len(self), 3), (len(self), skeleton.JOINTS, 4), (len(self), 4)):
            raise ValueError(f"a clip needs root [n, 3], rotations [n, 22, 4] and contacts [n, 4], not {shapes}")

    @classmethod
    def from_world(cls, root: np.ndarray, world: np.ndarray, contacts: np.ndarray, fps: float) -> Self:
        """From world rotation matrices [frames, 22, 3, 3]."""
        return cls(root, to_quaternion(skeleton.to_local(world)), contacts, fps)

    @classmethod
    def concatenate(cls, parts: Sequence[Motion]) -> Self:
        """The parts' frames, one after another, with no blending."""
        if len(rates := {part.fps for part in parts}) != 1:
            raise ValueError(f"clips to concatenate need one frame rate, not {sorted(rates)}")
        return cls(
            np.concatenate([part.root for part in parts]),
            np.concatenate([part.rotations for part in parts]),
            np.concatenate([part.contacts for part in parts]),
            parts[0].fps,
        )

    def __len__(self) -> int:
        return len(self.root)

    def __getitem__(self, frames: slice) -> Self:
        rate = self.fps / abs(frames.step or 1)
        return type(self)(self.root[frames], self.rotations[frames], self.contacts[frames], rate)

    @property
    def seconds(self) -> float:
        return len(self) / self.fps

    def world_rotations(self) -> np.ndarray:
        """[frames, 22, 3, 3]"""
        return skeleton.to_world(to_matrix(self.rotations))

    def positions(self) -> np.ndarray:
        """World joint positions [frames, 22, 3], metres."""
        return skeleton.locate(self.root, self.world_rotations())

    def sample(self, at: np.ndarray, fps: float) -> Self:
        """The frames at these fractional indices, as a clip of rate `fps`. The ends are held."""
        at = np.clip(at, 0, len(self) - 1)
        ends = (near(at).astype(int) for near in (np.floor, np.ceil))
        before, after = (type(self)(self.root[i], self.rotations[i], self.contacts[i], fps) for i in ends)
        return between(before, after, at % 1, fps)

    def resample(self, fps: float) -> Self:
        """The same motion, as long to the nearest frame, at another rate."""
        check_fps(fps)
        if math.isclose(fps, self.fps) or not len(self):
            return replace(self, fps=fps)
        return self.sample(np.arange(max(1, round(self.seconds * fps))) * (self.fps / fps), fps)

    def mirrored(self) -> Self:
        """Left and right swapped."""
        rotations = self.rotations[:, skeleton.MIRRORED] * (1, -1, -1, 1)
        return type(self)(self.root * (-1, 1, 1), rotations, self.contacts[:, [1, 0, 3, 2]], self.fps)


M = TypeVar("M", bound=Motion)


def between(before: M, after: M, weights: np.ndarray, fps: float) -> M:
    """For each frame of `before`, the pose that lies this share of the way to the same frame of `after`."""
    return type(before)(
        before.root + (after.root - before.root) * weights[:, None],
        nlerp(before.rotations, after.rotations, weights[:, None, None].astype(before.rotations.dtype)),
        before.contacts & after.contacts,
        fps,
    )
