"""Repair what capture and conversion leave behind: glitches, tilted feet and heads, and a floor that is off."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_dilation, gaussian_filter1d, percentile_filter

from motionchain.motion import skeleton
from motionchain.motion.clip import Motion
from motionchain.motion.contacts import detect_contacts
from motionchain.motion.rotations import X, Y, basis, cross, dot, nlerp, swing, unit
from motionchain.motion.skeleton import INDEX

_GLITCH = np.cos(np.radians(75) / 2)  # a joint that turns further than this in one frame has flipped
_ENOUGH = 10  # frames to calibrate a joint from


def clean(motion: Motion) -> Motion:
    motion = _bridge_glitches(motion)
    world = motion.world_rotations()
    positions = skeleton.locate(motion.root, world)
    _level(world, positions, motion.fps)
    _square_elbows(world)
    root = motion.root - Y * _floor(skeleton.locate(motion.root, world), motion.fps)[:, None]
    return Motion.from_world(root, world, detect_contacts(skeleton.locate(root, world), motion.fps), motion.fps)


def _bridge_glitches(motion: Motion) -> Motion:
    """Interpolate each joint across the frames around its flips."""
    rotations, frames = motion.rotations.copy(), np.arange(len(motion))
    flips = np.abs(dot(rotations[1:], rotations[:-1]))[..., 0] < _GLITCH
    for joint in np.flatnonzero(flips.any(0)):
        good = frames[~binary_dilation(np.append(flips[:, joint], False), iterations=2)]
        if len(good):
            at = np.interp(frames, good, np.arange(len(good)))
            before, after = (rotations[good[near(at).astype(int)], joint] for near in (np.floor, np.ceil))
            rotations[:, joint] = nlerp(before, after, (at % 1)[:, None])
    return replace(motion, rotations=rotations)


def _level(world: np.ndarray, positions: np.ndarray, fps: float) -> None:
    """Markers sit differently on each performer. Turn feet so that they stand flat, and the head so that it tops the
    chest, on average."""
    upright = unit(positions[:, INDEX["Neck"]] - positions[:, 0])[:, 1] > 0.85
    for foot, toes in zip(skeleton.pair("Foot"), skeleton.pair("Toes"), strict=True):
        ankle = positions[:, foot]
        still = np.linalg.norm(np.gradient(ankle, axis=0), axis=1) * fps < 0.25
        planted = upright & still & (ankle[:, 1] < np.percentile(ankle[:, 1], 10) + 0.025)
        if planted.sum() >= _ENOUGH / 2:
            world[:, [foot, toes]] @= swing(Y, np.median(world[planted, foot, 1], axis=0))
    if upright.sum() >= _ENOUGH:
        for joint in (INDEX["Neck"], INDEX["Head"]):
            chest_up = np.einsum("fab,fa->fb", world[upright, joint], world[upright, INDEX["UpperChest"], :, 1])
            world[:, joint] @= swing(Y, np.median(chest_up, axis=0))


def _square_elbows(world: np.ndarray) -> None:
    """Twist each arm about its length so that the elbow bends forward from the T-pose, as it does on every rig."""
    for arm in zip(*map(skeleton.pair, ("UpperArm", "LowerArm", "Hand")), strict=True):
        upper, lower = world[:, arm[0]], world[:, arm[1]]
        hinge = np.einsum("fab,fa->b", upper, cross(upper[..., 0], lower[..., 0]))
        expected = -Y * np.sign(skeleton.OFFSETS[arm[1], 0])
        world[:, list(arm)] @= basis(X, hinge + 0.05 * len(world) * expected) @ basis(X, expected).T


def _floor(positions: np.ndarray, fps: float) -> np.ndarray:
    """The floor's height under each frame: it follows tilted floors and platforms, but not jumps."""
    gap = skeleton.height_above_floor(positions)
    return gaussian_filter1d(
        percentile_filter(gap, 25, size=round(1.6 * fps), mode="mirror"), 0.25 * fps, mode="nearest"
    )
