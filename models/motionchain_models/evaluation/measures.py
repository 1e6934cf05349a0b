"""Measures of motion that need no model."""

from collections.abc import Iterable

import numpy as np

from motionchain.motion import skeleton
from motionchain.motion.clip import Motion
from motionchain.motion.rotations import to_matrix
from motionchain.motion.skeleton import CONTACTS, T_POSE, pair

_LOW = 0.025  # metres above its planted height, under which a foot is on the floor
_SLIDING = 0.5  # m/s

# Degrees that a joint can turn from the T-pose, about any axis, in a supple adult.
_RANGES = {"Spine": 70, "Chest": 70, "UpperChest": 70, "Neck": 90, "Head": 90, "Shoulder": 60, "Hand": 120}
_RANGES |= {"UpperLeg": 160, "LowerLeg": 165, "Foot": 90}
_BACKWARDS = 20  # degrees by which a knee or an elbow can be bent the wrong way
_ELBOW = 165


def skating(clips: Iterable[Motion]) -> float:
    """The share of frames in which a foot slides, heel and toes together, while some of it is on the floor."""
    frames = []
    for clip in clips:
        feet = clip.positions()[:, CONTACTS]
        low = (feet[..., 1] < T_POSE[CONTACTS, 1] + _LOW).reshape(-1, 2, 2)
        speeds = np.linalg.norm(np.diff(feet[..., ::2], axis=0), axis=-1).reshape(-1, 2, 2) * clip.fps
        frames.append(((low[1:] & low[:-1]).any(1) & (speeds.min(1) > _SLIDING)).any(1))
    return float(np.concatenate(frames).mean())


def jerk(clips: Iterable[Motion]) -> float:
    """Mean over joints and frames, in m/s³. Compare it only between clips of one frame rate."""
    jerks = [np.linalg.norm(np.diff(clip.positions(), 3, axis=0), axis=-1) * clip.fps**3 for clip in clips]
    return float(np.concatenate(jerks).mean())


def beyond_range(clip: Motion) -> dict[str, float]:
    """For each kind of joint that goes past its range, by how many degrees at worst."""
    turned, local = np.degrees(2 * np.arccos(np.abs(clip.rotations[..., 3]).clip(0, 1))), to_matrix(clip.rotations)
    bones = np.array([name.removeprefix("Left").removeprefix("Right") for name in skeleton.NAMES])
    excess = {bone: turned[:, bones == bone].max() - most for bone, most in _RANGES.items()}
    # Knees fold toward -Z, and elbows toward +Z.
    shins, forearms = -local[:, pair("LowerLeg")][..., 1], local[:, pair("LowerArm")][..., 0] * np.array([[1], [-1]])
    excess["knee, backwards"] = np.degrees(np.arcsin(shins[..., 2].max().clip(-1, 1))) - _BACKWARDS
    excess["elbow, backwards"] = np.degrees(np.arcsin(-forearms[..., 2].min().clip(-1, 1))) - _BACKWARDS
    excess["elbow"] = np.degrees(np.arccos(local[:, pair("LowerArm"), 0, 0].min().clip(-1, 1))) - _ELBOW
    return {name: float(degrees) for name, degrees in excess.items() if degrees > 0}


def position_errors(made: np.ndarray, real: np.ndarray) -> tuple[float, float, float]:
    """MPJPE and PA-MPJPE in mm, and ACCL in mm a frame squared, between joint positions [frames, 22, 3]."""
    a, b = (points - points.mean(1, keepdims=True) for points in (made, real))
    u, sizes, vt = np.linalg.svd(a.mT @ b)
    signs = np.ones_like(sizes)
    signs[:, 2] = np.linalg.det(u @ vt)
    scale = (sizes * signs).sum(1) / np.square(a).sum((1, 2))
    aligned = scale[:, None, None] * a @ (u * signs[:, None]) @ vt
    mpjpe, aligned_mpjpe, accl = (
        1000 * float(np.linalg.norm(gap, axis=-1).mean())
        for gap in (made - real, aligned - b, np.diff(made - real, 2, axis=0))
    )
    return mpjpe, aligned_mpjpe, accl
