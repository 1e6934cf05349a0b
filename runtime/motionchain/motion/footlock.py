"""Keep planted feet still, moving feet clear of the floor, and the body above it.

The filter is causal, so a stream can be resumed from the state after any frame.
"""

from typing import NamedTuple

import numpy as np

from . import skeleton
from .rotations import dot, swing, unit
from .skeleton import CONTACTS, LEG_LENGTH, T_POSE

_HIPS, _KNEES, _ANKLES = map(skeleton.pair, ("UpperLeg", "LowerLeg", "Foot"))
_BODY = [joint for joint in range(skeleton.JOINTS) if joint not in CONTACTS]

_PULL = 0.3  # the share of the planted feet's correction that the root takes over in a frame
_RELEASE = 0.65  # the share of its correction that a free foot keeps for the next frame
_STRAIN = 0.14  # metres of correction at which a planted foot lets go and steps
_TOE_CLEARANCE = 0.04  # metres, for a foot in full swing
_SLACK = 0.006  # metres of height left uncorrected: a nearly straight knee would magnify them into a tremble


class FootLock(NamedTuple):
    """The state after a frame. Points on the floor are complex, x + iz. Arrays of two are left, right."""

    points: np.ndarray  # [2, 2] heels, then toes, as the model gave them
    touching: np.ndarray  # [2, 2] their contact flags
    offset: np.ndarray  # [2] of each foot from where the model put it, beyond `shift`
    stepping: np.ndarray  # [2] the foot has let go, to catch up
    lift: np.ndarray  # [2] metres
    shift: complex  # of the whole body
    drop: float  # of the whole body, metres


UNLOCKED = FootLock(
    np.zeros((2, 2), complex), np.zeros((2, 2), bool), np.zeros(2, complex), np.zeros(2, bool), np.zeros(2), 0j, 0.0
)


def lock_feet(
    state: FootLock, root: np.ndarray, world: np.ndarray, contacts: np.ndarray, fps: float
) -> tuple[np.ndarray, np.ndarray, list[FootLock]]:
    """Correct the hips' positions [frames, 3] and world rotations [frames, 22, 3, 3]. Also gives each frame's state."""
    positions = skeleton.locate(root, world)
    feet = positions[:, CONTACTS].reshape(-1, 2, 2, 3)
    points, gaps = feet[..., 0] + 1j * feet[..., 2], feet[..., 1] - T_POSE[CONTACTS, 1].reshape(2, 2)
    room = (positions[:, _BODY, 1] - skeleton.CLEARANCE[_BODY]).min(1)
    states = []
    for frame in zip(points, contacts.reshape(-1, 2, 2), gaps, room, strict=True):
        states.append(state := _advance(state, *frame, fps=fps))

    _, _, offset, _, lift, shift, drop = map(np.array, zip(*states, strict=True))
    reach = np.stack([offset.real, lift, offset.imag], axis=-1)
    return root + np.stack([shift.real, -drop, shift.imag], axis=-1), _reach(world, positions, reach), states


def _advance(
    before: FootLock, points: np.ndarray, touching: np.ndarray, gaps: np.ndarray, room: float, fps: float
) -> FootLock:
    moved = points - before.points if before is not UNLOCKED else 0 * points
    held = touching & before.touching
    strain = np.abs(before.offset)
    stepping = before.stepping & (strain > 0.02)
    stepping = stepping if stepping.any() else (strain > _STRAIN) & (np.arange(2) == strain.argmax())
    planted = (held[0] | held[1]) & ~stepping
    offset = np.where(planted, before.offset - np.where(held[1], moved[1], moved[0]), _RELEASE * before.offset)
    pull = _PULL * (offset @ planted) / max(1, planted.sum())
    offset = offset - pull * planted

    sole = np.minimum(gaps[0], gaps[1])
    down = touching[0] | touching[1]
    drop = min(room + _SLACK, 0.5 * (before.drop + (sole[down].min() if down.any() else 0)))
    speed = np.abs(moved[1] + offset - before.offset + pull) * fps
    swinging = _TOE_CLEARANCE * np.minimum(np.maximum(speed - 0.2, 0) / 0.3, 1) * ~planted
    needed = np.maximum(drop - sole - _SLACK, drop + swinging - gaps[1] - _SLACK * (swinging == 0))
    lift = np.maximum(needed, before.lift * np.where(down, 0.3, 0.6))
    return FootLock(points, touching, offset, stepping, lift, before.shift + pull, drop)


def _reach(world: np.ndarray, positions: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Bend the legs to move the ankles by [frames, 2, 3], as far as they reach. Thigh and shin are equally long."""
    thigh, leg = (positions[:, joints] - positions[:, _HIPS] for joints in (_KNEES, _ANKLES))
    along = unit(leg + by)
    # A leg is not pulled quite straight: the last millimetre would snap the knee.
    span = np.minimum(dot(leg + by, along), np.maximum(np.sqrt(dot(leg, leg)), 0.995 * LEG_LENGTH))
    forward = thigh - leg / 2 + 0.03 * world[..., 2][:, _HIPS]
    bend = unit(forward - along * dot(forward, along)) * np.sqrt(np.maximum(LEG_LENGTH**2 - span**2, 0)) / 2
    old = np.concatenate([thigh, leg - thigh], axis=1)
    new = np.concatenate([along * span / 2 + bend, along * span / 2 - bend], axis=1)
    world = world.copy()
    world[:, _HIPS + _KNEES] = swing(old, new) @ world[:, _HIPS + _KNEES]
    return world
