"""Foot contacts for motion that comes without them."""

import numpy as np

from .skeleton import CONTACTS, T_POSE

_REACH = 0.045  # metres above a planted joint's height
_STILL = 0.35  # m/s
_STILL_PER_SPEED = 0.25  # a runner's planted foot moves more between samples than a walker's


def detect_contacts(positions: np.ndarray, fps: float) -> np.ndarray:
    """Flags [frames, 4] for heels and toes that are low and still, from joint positions [frames, 22, 3]."""
    feet = positions[:, CONTACTS]
    low = feet[..., 1] < T_POSE[CONTACTS, 1] + _REACH
    if len(positions) < 2:
        return low
    speed = np.linalg.norm(np.diff(positions[:, [0, *CONTACTS]][..., ::2], axis=0), axis=-1) * fps
    still = speed[:, 1:] < _STILL + _STILL_PER_SPEED * speed[:, :1]
    # A foot is planted in both frames of an interval over which it is still.
    return low & (np.concatenate([still[:1], still]) | np.concatenate([still, still[-1:]]))
