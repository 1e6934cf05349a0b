"""The rolling frames of many characters: decoded features, made into poses in the world."""

import numpy as np

from ..motion import features, skeleton
from ..motion.clip import Motion, between
from ..motion.footlock import LOCK, lock_feet
from ..motion.limits import clamp_limbs, within_range
from ..motion.rotations import to_quaternion
from ..motion.steadying import steady

_SEAM_FADE = 0.6  # the share of a seam that is left after each frame

# All that the next frame is made from, so that a row can be cut back to any frame.
_STATE = np.dtype(
    [
        ("features", "f4", features.SIZE),  # as decoded, plus the seam
        ("seam", "f4", features.SIZE),  # what is left of the step between a token and one that replaced it part-way
        ("steadied", "f4", features.SIZE),
        ("place", "f8", 3),  # x, z and heading, before foot locking
        ("lock", LOCK),
    ],
    align=True,
)
_POSE = np.dtype([("root", "f8", 3), ("rotations", "f4", (skeleton.JOINTS, 4)), ("contacts", "?", 4)], align=True)
FRAME_BYTES = _STATE.itemsize + _POSE.itemsize


class Frames:
    """Frame n of a row lives at n modulo `ring`."""

    def __init__(self, size: int, ring: int, fps: float) -> None:
        self._ring, self._fps = ring, fps
        self._states, self._poses = np.zeros((size, ring), _STATE), np.zeros((size, ring), _POSE)

    def open(self, row: int, before: np.ndarray, place: np.ndarray) -> None:
        """Start a row after a frame with these features, at this x, z and heading."""
        self._states[row, -1] = before, 0, before, place, np.zeros((), LOCK)

    def finish(self, rows: np.ndarray, ends: np.ndarray, decoded: np.ndarray, kept: int) -> None:
        """Add a token's frames [rows, frames, SIZE]. The first `kept` are there already, from the token it replaces."""
        last = self._states[rows, (ends - 1) % self._ring]
        count = decoded.shape[1] - kept
        states, poses = np.empty((len(rows), count), _STATE), np.empty((len(rows), count), _POSE)
        seam = last["features"] - decoded[:, kept - 1] if kept else last["seam"]
        # A faded seam is set to zero, since subnormal numbers are very slow.
        seam = seam * (np.abs(seam) > 1e-9)
        states["seam"] = seam[:, None] * _SEAM_FADE ** np.arange(1, count + 1, dtype=np.float32)[:, None]
        states["features"] = frames = decoded[:, kept:] + states["seam"]
        states["steadied"] = steadied = steady(last["steadied"], frames)
        root, world, headings = features.place(steadied, last["place"])
        states["place"] = np.stack([root[..., 0], root[..., 2], headings], axis=-1)
        contacts = frames[..., features.CONTACTS] > 0.5
        poses["root"], world, states["lock"] = lock_feet(last["lock"], root, within_range(world), contacts, self._fps)
        poses["contacts"] = contacts & ~states["lock"]["stepping"][..., [0, 1, 0, 1]]
        poses["rotations"] = to_quaternion(clamp_limbs(skeleton.to_local(world)))
        at = rows[:, None], (ends[:, None] + np.arange(count)) % self._ring
        self._states[at], self._poses[at] = states, poses

    def rejoin(self, rows: np.ndarray, ends: np.ndarray, decoded: np.ndarray) -> None:
        """Each row's last frame would now decode to these features."""
        last = rows, (ends - 1) % self._ring
        self._states["seam"][last] = self._states["features"][last] - decoded

    def decoded(self, row: int, indices: np.ndarray) -> np.ndarray:
        """Features as they were before steadying and foot locking."""
        return self._states["features"][row, indices % self._ring]

    def sample(self, rows: np.ndarray, at: np.ndarray, fps: float) -> Motion:
        """For each pair of a row and a fractional frame, that pose."""
        ends = (self._poses[rows, near(at).astype(int) % self._ring] for near in (np.floor, np.ceil))
        before, after = (Motion(end["root"], end["rotations"], end["contacts"], fps) for end in ends)
        return between(before, after, at % 1, fps)
