"""Keep the head, hands and feet within a human range.

Captures, and a model that has learnt from them, now and then flip one of these right round. A clamp would jump as the
flip passes 180 degrees, so past its limit a joint is eased back instead, and is straight at 180.
"""

import numpy as np

from .rotations import exp, log
from .skeleton import INDEX, PARENTS, pair

# Degrees from the T-pose, about any axis. A foot's leaves room for foot locking to bend the leg above it.
_LIMITS = {INDEX["Head"]: 80} | {j: most for bone, most in (("Hand", 110), ("Foot", 70)) for j in pair(bone)}
_JOINTS, _RADIANS = np.array(list(_LIMITS)), np.radians(list(_LIMITS.values()))
_TRACES = 1 + 2 * np.cos(_RADIANS)
_FEET, _TOES = pair("Foot"), pair("Toes")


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
