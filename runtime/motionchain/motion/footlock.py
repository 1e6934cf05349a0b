"""Keep planted feet still, moving feet clear of the floor, and the body above it.

The filter is causal, so a stream can be resumed from the state after any frame.
"""

import numpy as np

from . import skeleton
from .rotations import dot, swing, unit
from .skeleton import CONTACTS, LEG_LENGTH, T_POSE

_HIPS, _KNEES, _ANKLES = map(skeleton.pair, ("UpperLeg", "LowerLeg", "Foot"))
_BODY = [joint for joint in range(skeleton.JOINTS) if joint not in CONTACTS]
_SOLES = T_POSE[CONTACTS, 1].reshape(2, 2)

_PULL = 0.3  # the share of the planted feet's correction that the root takes over in a frame
_RELEASE = 0.65  # the share of its correction that a free foot keeps for the next frame
_STRAIN = 0.14  # metres of correction at which a planted foot lets go and steps
_TOE_CLEARANCE = 0.04  # metres, for a foot in full swing
_SLACK = 0.006  # metres of height left uncorrected: a nearly straight knee would magnify them into a tremble

# The state after a frame; all zeros before the first. Points on the floor are complex, x + iz. Pairs are left, right.
LOCK = np.dtype(
    [
        ("points", "c16", (2, 2)),  # heels, then toes, as the model gave them
        ("offset", "c16", 2),  # of each foot from where the model put it, beyond `shift`
        ("shift", "c16"),  # of the whole body
        ("lift", "f8", 2),  # metres
        ("drop", "f8"),  # of the whole body, metres
        ("touching", "?", (2, 2)),  # the points' contact flags
        ("stepping", "?", 2),  # the foot has let go, to catch up
        ("begun", "?"),
    ],
    align=True,
)


def lock_feet(
    before: np.ndarray, root: np.ndarray, world: np.ndarray, contacts: np.ndarray, fps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Correct the hips' positions [batch, frames, 3] and world rotations [batch, frames, 22, 3, 3].

    `before` [batch] is the LOCK after the frame before these. The one after each frame is returned too.
    """
    positions, states = skeleton.locate(root, world), np.empty(root.shape[:2], LOCK)
    feet = positions[:, :, CONTACTS].reshape(*states.shape, 2, 2, 3)
    states["points"], states["touching"] = feet[..., 0] + 1j * feet[..., 2], contacts.reshape(*states.shape, 2, 2)
    states["begun"] = True
    gaps = feet[..., 1] - _SOLES
    room = (positions[:, :, _BODY, 1] - skeleton.CLEARANCE[_BODY]).min(-1)
    for frame in range(root.shape[1]):
        _advance(before, before := states[:, frame], gaps[:, frame], room[:, frame], fps)

    offset, shift = states["offset"], states["shift"]
    reach = np.stack([offset.real, states["lift"], offset.imag], axis=-1)
    return root + np.stack([shift.real, -states["drop"], shift.imag], axis=-1), _reach(world, positions, reach), states


def _advance(before: np.ndarray, now: np.ndarray, gaps: np.ndarray, room: np.ndarray, fps: float) -> None:
    """Fill in the rest of a state that has its points and contacts."""
    moved = (now["points"] - before["points"]) * before["begun"][:, None, None]
    touching, was = now["touching"], before["offset"]
    held, strain = touching & before["touching"], np.abs(was)
    stepping = before["stepping"] & (strain > 0.02)
    # One foot steps at a time: the more strained one.
    now["stepping"] = stepping = stepping | (strain > np.maximum(strain[:, ::-1], _STRAIN)) & ~stepping[:, ::-1]
    planted = (held[:, 0] | held[:, 1]) & ~stepping
    offset = np.where(planted, was - np.where(held[:, 1], moved[:, 1], moved[:, 0]), _RELEASE * was)
    pull = _PULL * (offset * planted).sum(1) / (1 + (planted[:, 0] & planted[:, 1]))
    now["offset"] = offset = offset - pull[:, None] * planted
    now["shift"] = before["shift"] + pull

    sole, down = np.minimum(gaps[:, 0], gaps[:, 1]), touching[:, 0] | touching[:, 1]
    lowest = np.where(down, sole, 1e3).min(1) * (down[:, 0] | down[:, 1])
    now["drop"] = drop = np.minimum(room + _SLACK, 0.5 * (before["drop"] + lowest))
    speed = np.abs(moved[:, 1] + offset - was + pull[:, None]) * fps
    swinging = _TOE_CLEARANCE * np.minimum(np.maximum(speed - 0.2, 0) / 0.3, 1) * ~planted
    needed = drop[:, None] + np.maximum(-sole - _SLACK, swinging - gaps[:, 1] - _SLACK * (swinging == 0))
    now["lift"] = np.maximum(needed, before["lift"] * np.where(down, 0.3, 0.6))


def _reach(world: np.ndarray, positions: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Bend the legs to move the ankles by [..., 2, 3], as far as they reach. Thigh and shin are equally long."""
    thigh, leg = (positions[..., joints, :] - positions[..., _HIPS, :] for joints in (_KNEES, _ANKLES))
    along = unit(leg + by)
    # A leg is not pulled quite straight: the last millimetre would snap the knee.
    span = np.minimum(dot(leg + by, along), np.maximum(np.sqrt(dot(leg, leg)), 0.995 * LEG_LENGTH))
    forward = thigh - leg / 2 + 0.03 * world[..., 2][..., _HIPS, :]
    bend = unit(forward - along * dot(forward, along)) * np.sqrt(np.maximum(LEG_LENGTH**2 - span**2, 0)) / 2
    old = np.concatenate([thigh, leg - thigh], axis=-2)
    new = np.concatenate([along * span / 2 + bend, along * span / 2 - bend], axis=-2)
    world = world.copy()
    world[..., _HIPS + _KNEES, :, :] = swing(old, new) @ world[..., _HIPS + _KNEES, :, :]
    return world
