"""Take the tremor out of decoded features.

A token's error repeats with every token, so a held pose would buzz at the token rate, and a heading would creep.
Changes that small are damped. Real movement is far larger, and passes untouched.
"""

import numpy as np

from .features import AXES, HEIGHT, TURN
from .skeleton import JOINTS

_TREMOR = 0.06  # the change of a joint's axes in a frame, about in radians, that is no longer damped
_BOB = 0.012  # the same for the hips' height, in metres
_FOLLOW = 0.12  # the share of even the smallest change that gets through
_CREEP = np.array([0.002, 0.002, 0.005])  # steps in metres and a turn in radians, of which half gets through


def steady(before: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Features [batch, frames, SIZE], filtered causally from the filter's last output [batch, SIZE]."""
    frames = frames.copy()
    moves = frames[..., : TURN + 1]
    moves *= moves**2 / (moves**2 + _CREEP**2)
    for frame in frames.swapaxes(0, 1):
        change = (frame[:, AXES] - before[:, AXES]).reshape(-1, JOINTS, 6)
        sizes = np.einsum("bja,bja->bj", change, change) / _TREMOR**2
        # While most of the body moves, nothing is held back: damping would only distort a stride.
        share = np.minimum(_FOLLOW + sizes + 2 / JOINTS * np.minimum(sizes, 1).sum(1, keepdims=True), 1)
        frame[:, AXES] = before[:, AXES] + (change * share[..., None]).reshape(len(frame), -1)
        rise = frame[:, HEIGHT] - before[:, HEIGHT]
        frame[:, HEIGHT] = before[:, HEIGHT] + rise * np.minimum(share[:, 0] + (rise / _BOB) ** 2, 1)
        before = frame
    return frames
