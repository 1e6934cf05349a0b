"""Repair what capture and conversion leave behind: glitches, tilted feet and heads, and a floor that is off."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_dilation, gaussian_filter1d, percentile_filter

from motionchain.motion import skeleton
from motionchain.motion.clip import Motion
from motionchain.motion.contacts import detect_contacts
from motionchain.motion.limits import within_range
from motionchain.motion.rotations import X, Y, basis, cross, dot, exp, nlerp, swing, unit
from motionchain.motion.skeleton import INDEX

_GLITCH = np.cos(np.radians(75) / 2)  # a joint that turns further than this in one frame has flipped
_REST_ELBOW, _REST_KNEE = np.radians([18, 7])
_HIP = np.radians(140)  # the furthest that a thigh turns from the pelvis
_TRUNK = [INDEX[name] for name in ("Hips", "Spine", "Chest", "UpperChest")] + skeleton.pair("UpperLeg")
_LIMBS = [joint for bone in ("LowerArm", "Hand", "LowerLeg", "Foot", "Toes") for joint in skeleton.pair(bone)]
_ENOUGH = 10  # frames to calibrate a joint from


def clean(motion: Motion, overbent: bool = False) -> Motion:
    """`overbent` marks the Daz conversion of CMU's captures."""
    motion = _bridge_glitches(motion)
    world = motion.world_rotations()
    _square_elbows(world)
    if overbent:
        _unbend(world)
    _tuck_pelvis(world)
    _level(world := within_range(world), skeleton.locate(motion.root, world), motion.fps)
    root = motion.root - Y * _floor(skeleton.locate(motion.root, world), motion.fps)[:, None]
    _rest_on_floor(root, world)
    world = within_range(world)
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


def _unbend(world: np.ndarray) -> None:
    """The conversion adds each performer's angles to a rest pose that is bent already, so no limb is ever straight."""
    for elbow, hand in zip(skeleton.pair("LowerArm"), skeleton.pair("Hand"), strict=True):
        opened = world[:, elbow] @ exp(_REST_ELBOW * Y * np.sign(skeleton.OFFSETS[hand, 0])) @ world[:, elbow].mT
        world[:, [elbow, hand]] = opened[:, None] @ world[:, [elbow, hand]]
    world[:, skeleton.pair("LowerLeg")] @= exp(-_REST_KNEE * X)


def _tuck_pelvis(world: np.ndarray) -> None:
    """Markers on a waistband tip forward in a deep squat, and take the hips past their range. Tip the pelvis back,
    and share the bend out along the spine."""
    for _ in range(3):
        cosines = (np.einsum("fab,fjab->fj", world[:, 0], world[:, skeleton.pair("UpperLeg")]).min(1) - 1) / 2
        excess = np.maximum(np.arccos(cosines.clip(-1, 1)) - _HIP, 0)
        back = -gaussian_filter1d(excess, 1)[:, None] * world[:, 0, :, 0]
        world[:, _TRUNK[:3]] = exp(back[:, None] * np.array([[1], [0.8], [0.4]])) @ world[:, _TRUNK[:3]]


def _rest_on_floor(root: np.ndarray, world: np.ndarray) -> None:
    """With our proportions, an elbow or a foot often props up a body that should lie, sit or kneel.

    Lower the body, and swing the limbs up out of the floor.
    """
    gaps = skeleton.locate(root, world)[..., 1] - skeleton.CLEARANCE
    trunk, knees = gaps[:, _TRUNK].min(1), gaps[:, skeleton.pair("LowerLeg")].min(1)
    seated, kneeling = np.interp(trunk, (0, 0.09, 0.25), (0, 0.09, 0)), np.interp(knees, (0, 0.06, 0.14), (0, 0.06, 0))
    sink = np.maximum(seated, np.minimum(kneeling, trunk))
    root[:, 1] -= sink
    for joint in _LIMBS if sink.any() else ():
        positions, parent = skeleton.locate(root, world), skeleton.PARENTS[joint]
        bone, length = positions[:, joint] - positions[:, parent], np.linalg.norm(skeleton.OFFSETS[joint])
        lift = np.clip(skeleton.CLEARANCE[joint] - positions[:, joint, 1], 0, sink)
        rise = np.minimum(bone[:, 1] + lift, length)[:, None]
        lifted = unit(bone * (1, 0, 1)) * np.sqrt(np.maximum(length**2 - rise**2, 0)) + Y * rise
        world[:, parent] = swing(bone, lifted) @ world[:, parent]


def _floor(positions: np.ndarray, fps: float) -> np.ndarray:
    """The floor's height under each frame: it follows tilted floors and platforms, but not jumps."""
    gap = skeleton.height_above_floor(positions)
    return gaussian_filter1d(
        percentile_filter(gap, 25, size=round(1.6 * fps), mode="mirror"), 0.25 * fps, mode="nearest"
    )
