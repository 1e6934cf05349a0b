"""Bring motion from any humanoid rig onto our skeleton.

Each of our joints copies the world rotation of a source joint, after a fixed alignment: the rotation that takes the
joint from our T-pose into the source's rest pose.
"""

from dataclasses import dataclass

import numpy as np

from . import skeleton
from .clip import Motion
from .contacts import detect_contacts
from .humanoid import Humanoid, Limb, Rig, find_humanoid
from .rotations import X, Y, Z, basis, cross, exp, slerp, swing, unit
from .skeleton import INDEX, OFFSETS, SIDES

_Z_UP_TO_Y_UP = exp(-np.pi / 2 * X)


@dataclass(frozen=True)
class RigMotion:
    """Motion on its own rig, in that rig's units."""

    rig: Rig
    positions: np.ndarray  # [frames, joints, 3] world
    turns: np.ndarray  # [frames, joints, 3, 3] world rotation away from the rest pose
    fps: float


def retarget(source: RigMotion) -> Motion:
    """The motion on our skeleton, scaled by leg length and standing on the floor."""
    rig, body = source.rig, find_humanoid(source.rig)
    aligned = _align_by_rest(rig, body) if _rest_is_a_pose(rig, body) else _align_by_motion(source, body)

    def turned(joint: int) -> np.ndarray:
        return source.turns[:, joint] @ aligned[joint]

    bones = {"Hips": turned(body.spine[0]), "Neck": turned(body.neck), "Head": turned(body.head)}
    for step, name in enumerate(("Spine", "Chest", "UpperChest"), 1):
        below, part = divmod(step * (len(body.spine) - 1), 3)
        bones[name] = turned(body.spine[below])
        if part:
            bones[name] = slerp(bones[name], turned(body.spine[below + 1]), part / 3)
    for side, arm, leg in zip(SIDES, body.arms, body.legs, strict=True):
        joints = {"Shoulder": arm.base, "UpperArm": arm.upper, "LowerArm": arm.lower, "Hand": arm.end}
        joints |= {"UpperLeg": leg.upper, "LowerLeg": leg.lower, "Foot": leg.end, "Toes": _toes(leg)}
        bones |= {side + bone: turned(joint) for bone, joint in joints.items()}
    world = np.stack([bones[name] for name in skeleton.NAMES], axis=1)

    leg_length = np.linalg.norm(np.diff(rig.rest[[[j.upper, j.lower, j.end] for j in body.legs]], axis=1), axis=2).sum()
    pelvis = source.positions[:, [leg.upper for leg in body.legs]].mean(1) * (2 * skeleton.LEG_LENGTH / leg_length)
    root = pelvis - world[:, 0] @ OFFSETS[skeleton.pair("UpperLeg")].mean(0)
    if not _is_ours(rig):
        if _is_z_up(skeleton.locate(root, world)):
            root, world = root @ _Z_UP_TO_Y_UP.T, _Z_UP_TO_Y_UP @ world
        root = root - Y * np.percentile(skeleton.height_above_floor(skeleton.locate(root, world)), 20)
    return Motion.from_world(root, world, detect_contacts(skeleton.locate(root, world), source.fps), source.fps)


def _toes(leg: Limb) -> int:
    return leg.beyond[0] if len(leg.beyond) > 1 else leg.end


def _is_ours(rig: Rig) -> bool:
    """Whether we wrote this rig, so that its floor and its up axis need no guessing."""
    ours, theirs = ([name.lower() for name in names] for names in (skeleton.NAMES, rig.names))
    if not set(ours) <= set(theirs):
        return False
    rest = rig.rest[[theirs.index(name) for name in ours]]
    return np.allclose(unit(rest[1:] - rest[0]), unit(skeleton.T_POSE[1:] - skeleton.T_POSE[0]), atol=1e-3)


def _is_z_up(positions: np.ndarray) -> bool:
    """The trunk points along +Z from a floor at Z = 0, and is not just lying that way on a floor at Y = 0."""
    trunk = unit(positions[:, INDEX["Neck"]] - positions[:, 0]).mean(0)
    _, off_y, off_z = np.abs(positions.min(1)).mean(0)
    return bool(trunk[2] > 0.6 and off_z < min(0.2, 2 * off_y))


def _axes(points: np.ndarray, body: Humanoid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Up the trunk, left across the hips and left across the shoulders, from positions [..., joints, 3]."""
    hips, shoulders = (points[..., [limb.upper for limb in limbs], :] for limbs in (body.legs, body.arms))
    left_hips, left_shoulders = (unit(both[..., 0, :] - both[..., 1, :]) for both in (hips, shoulders))
    return unit(shoulders.mean(-2) - hips.mean(-2)), left_hips, left_shoulders


def _rest_is_a_pose(rig: Rig, body: Humanoid) -> bool:
    """Some tools write each bone along an axis of its own, so that zero rotations give a tangle."""
    up, left_hips, left_shoulders = _axes(rig.rest, body)
    down = unit(np.sum([rig.rest[leg.end] - rig.rest[leg.upper] for leg in body.legs], axis=0))
    return bool(up @ down < -0.85 and left_hips @ left_shoulders > 0.9)


def _align_by_rest(rig: Rig, body: Humanoid) -> dict[int, np.ndarray]:
    """The trunk stands at rest, and the limbs swing from the T-pose to where they rest."""
    up, left, _ = _axes(rig.rest, body)
    nearest = np.round(up)
    trunk = basis(nearest if unit(nearest) @ up > 0.95 else up, left) @ basis(Y, X).T
    aligned = dict.fromkeys([*body.spine, body.neck, body.head, *(arm.base for arm in body.arms)], trunk)
    for limb, direction in zip(body.arms + body.legs, (X, -X, -Y, -Y), strict=True):
        turn = trunk
        for joint, child in ((limb.upper, limb.lower), (limb.lower, limb.end)):
            aligned[joint] = turn = swing(turn @ direction, rig.rest[child] - rig.rest[joint]) @ turn
        aligned[limb.end] = turn
    for leg in body.legs:
        # A foot rests level from heel to toe, but rolls with a splayed leg.
        aligned[leg.end] = aligned[_toes(leg)] = basis(trunk @ Z, aligned[leg.lower] @ X) @ basis(Z, X).T
    return aligned


def _align_by_motion(source: RigMotion, body: Humanoid) -> dict[int, np.ndarray]:
    """Each joint's axes from where its bone points, and its limb bends, on average over the frames."""
    points, aligned = source.positions, {}

    def align(joint: int, ours: tuple[np.ndarray, np.ndarray], theirs: tuple[np.ndarray, np.ndarray]) -> None:
        first, second = (np.einsum("fab,fa->b", source.turns[:, joint], axis) for axis in theirs)
        aligned[joint] = basis(first, second) @ basis(*ours).T

    def bone(start: int, end: int) -> np.ndarray:
        return unit(points[:, end] - points[:, start])

    up, left_hips, left_shoulders = _axes(points, body)
    for joint in (*body.spine[1:], body.neck, body.head, *(arm.base for arm in body.arms)):
        align(joint, (Y, X), (up, left_shoulders))
    align(body.spine[0], (X, Y), (left_hips, up))
    for arm, sign in zip(body.arms, (1, -1), strict=True):
        upper, lower = bone(arm.upper, arm.lower), bone(arm.lower, arm.end)
        hinge = cross(upper, lower) - 0.05 * left_shoulders
        for joint, along in ((arm.upper, upper), (arm.lower, lower), (arm.end, lower)):
            align(joint, (sign * X, -sign * Y), (along, hinge))
    for leg in body.legs:
        upper, lower = bone(leg.upper, leg.lower), bone(leg.lower, leg.end)
        hinge = cross(upper, lower) + 0.3 * left_hips
        align(leg.upper, (-Y, X), (upper, hinge))
        align(leg.lower, (-Y, X), (lower, hinge))
        foot = (OFFSETS[INDEX["LeftToes"]], bone(leg.end, leg.beyond[0])) if leg.beyond else (-Y, lower)
        for joint in (leg.end, _toes(leg)):
            align(joint, (foot[0], X), (foot[1], hinge))
    return aligned
