"""Between the model's frames and those at a caller's rate, which are interpolated from them.

A `stride` is the number of the model's frames in one of the caller's. Arguments may be arrays.
"""

import math

import numpy as np

ROUNDING = 1e-6


def position(frames: np.ndarray, stride: np.ndarray | float) -> np.ndarray:
    """Where the caller's frames fall among the model's."""
    return np.round(frames * stride, 6)


def decoded_for(count: np.ndarray, stride: np.ndarray | float) -> np.ndarray:
    """How many of the model's frames the caller's first `count` need."""
    return np.ceil(position(count - 1, stride)).astype(int) + 1


def made_from(count: np.ndarray, stride: np.ndarray | float) -> np.ndarray:
    """How many of the caller's frames the model's first `count` are enough for."""
    return np.maximum(np.floor((count - 1) / stride + ROUNDING).astype(int) + 1, 0)


def cut_for(frame: int, stride: float) -> int:
    """The first of the model's frames that can change without changing any of the caller's before this one."""
    return max(math.ceil((frame - 1) * stride - ROUNDING) + 1, int(frame * stride)) if frame else 0
