"""Mark the repetitions of a continuous action, so that the model learns to count them.

A beat is on for the outward half of a repetition, such as the bottom of a squat. A repetition is done when it goes off.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from motionchain.motion.skeleton import INDEX, pair

from .takes import Take, joint_positions

STEPS = "steps"
_FEET, _HANDS, _ARMS = map(pair, ("Foot", "Hand", "UpperArm"))


def _apart(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[:, 0] - points[:, 1], axis=-1)


# From joint positions [frames, 22, 3] in the heading's frame, to a signal that is high in the outward half.
_SIGNALS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    STEPS: lambda points: _apart(points[:, _FEET, ::2]),
    "dip": lambda points: -points[:, INDEX["Head"], 1],
    "bounce": lambda points: points[:, 0, 1],
    "lift": lambda points: points[:, _HANDS, 1].mean(1),
    "clap": lambda points: -_apart(points[:, _HANDS]),
    "sway": lambda points: _apart(points[:, _HANDS, :1]),
    "reach": lambda points: (points[:, _HANDS, 2] - points[:, _ARMS, 2]).max(1),
    "twist": lambda points: points[:, _ARMS[0], 2] - points[:, _ARMS[1], 2],
}


@cache
def beats(take: Take, signal: str) -> np.ndarray:
    """[frames] bool. Between two thresholds a frame keeps the value before it, so a wobble is no repetition."""
    values = _SIGNALS[signal](joint_positions(take.frames))
    low, high = np.percentile(values, (3, 97))
    share = (values - low) / (high - low)
    decided = np.maximum.accumulate(np.arange(len(share)) * (np.abs(share - 0.48) > 0.13))
    return share[decided] > 0.6
