"""Keep joints within a human range.

Captures, and a model that has learnt from them, now and then flip a head, hand or foot right round. A clamp would jump
as the flip passes 180 degrees, so past its limit such a joint is eased back instead, and is straight at 180. Hips,
knees and elbows only overshoot, and are clamped.
"""

import numpy as np

from .rotations import exp, log, swing, unit
from .skeleton import INDEX, OFFSETS, PARENTS, pair

# Degrees from the T-pose, about any axis. A foot's leaves room for foot locking to bend the leg above it.
_LIMITS = {INDEX["Head"]: 80} | {j: most for bone, most in (("Hand", 110), ("Foot", 70)) for j in pair(bone)}
_JOINTS, _RADIANS = np.array(list(_LIMITS)), np.radians(list(_LIMITS.values()))
_TRACES = 1 + 2 * np.cos(_RADIANS)
_FEET, _TOES = pair("Foot"), pair("Toes")
_FOLDING, _FOLD = pair("UpperLeg") + pair("LowerLeg") + pair("LowerArm"), np.radians(158)
_HINGES, _BONES = _FOLDING[2:], unit(OFFSETS[pair("Foot") + pair("Hand")])
_WRONG_WAY, _SLACK = np.array([1, 1, -1, -1]), np.sin(np.radians(15))  # knees fold toward -Z, and elbows toward +Z


def within_range(world: np.ndarray) -> np.ndarray:
    """World rotations [..., 22, 3, 3]. Joints inside their limits are left exactly as they are."""
    parents, joints = world[..., PARENTS[_JOINTS], :, :], world[..., _JOINTS, :, :]
    if not (over := np.einsum("...ab,...ab->...", parents, joints) < _TRACES).any():
        return world
    turns, limits = log(parents[over].mT @ joints[over]), np.broadcast_to(_RADIANS, over.shape)[over][:, None]
    angles = np.linalg.norm(turns, axis=-1, keepdims=True)
    joints[over] = parents[over] @ exp(turns / angles * limits * (np.pi - angles) / (np.pi - limits))
    eased = world.copy()
    eased[..., _JOINTS, :, :] = joints
    carried = eased[..., _FEET, :, :] @ world[..., _FEET, :, :].mT @ world[..., _TOES, :, :]
    eased[..., _TOES, :, :] = np.where(over[..., -2:, None, None], carried, world[..., _TOES, :, :])
    return eased


def clamp_limbs(local: np.ndarray) -> np.ndarray:
    """Local rotations [..., 22, 3, 3], changed in place."""
    folding = local[..., _FOLDING, :, :]
    if (over := np.einsum("...aa->...", folding) < 1 + 2 * np.cos(_FOLD)).any():
        folding[over] = exp(_FOLD * unit(log(folding[over])))
        local[..., _FOLDING, :, :] = folding
    hinges = local[..., _HINGES, :, :]
    if (back := np.vecdot(hinges[..., 2, :], _BONES) * _WRONG_WAY > _SLACK).any():
        bones = (hinges @ _BONES[..., None])[back][..., 0]
        allowed = unit(bones * (1, 1, 0)) * np.sqrt(1 - _SLACK**2) + np.sign(bones) * (0, 0, _SLACK)
        hinges[back] = swing(bones, allowed) @ hinges[back]
        local[..., _HINGES, :, :] = hinges
    return local
