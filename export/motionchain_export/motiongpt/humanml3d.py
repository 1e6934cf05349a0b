"""From HumanML3D's 263 values a frame to our features.

Only its root motion, joint positions and contacts are used: its rotations are not those of any rig. Each joint's axes
are built from the positions, with the twist of a limb taken from the way its knee or elbow bends.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from motionchain.motion.skeleton import INDEX, LEG_LENGTH, NAMES, OFFSETS, SIDES

SIZE = 263
_CONTACTS = torch.tensor([259, 261, 260, 262])
_STRAIGHT = 0.08  # the sine of a bend below which a limb takes its twist from the trunk
_SLOPE = math.atan2(-OFFSETS[INDEX["LeftToes"], 1], OFFSETS[INDEX["LeftToes"], 2])  # of a flat foot's bone


def _unit(vectors: Tensor) -> Tensor:
    return F.normalize(vectors, dim=-1)


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return (a * b.roll(-1, -1) - a.roll(-1, -1) * b).roll(-1, -1)


def to_features(frames: Tensor, before: Tensor) -> Tensor:
    """Both are [..., 263]. `before` holds the frame before each, since that has the step and the turn into it."""
    height = frames[..., 3:4]
    at = dict(zip(NAMES, [F.pad(height, (1, 1)), *frames[..., 4:67].unflatten(-1, (-1, 3)).unbind(-2)], strict=True))

    def bone(start: str, end: str) -> Tensor:
        return _unit(at[end] - at[start])

    hips, shoulders = bone("RightUpperLeg", "LeftUpperLeg"), bone("RightShoulder", "LeftShoulder")
    up = bone("UpperChest", "Neck")
    axes = {
        "Hips": (_unit(at["Spine"] - (at["LeftUpperLeg"] + at["RightUpperLeg"]) / 2), hips),
        "Spine": (bone("Spine", "Chest"), 2 * hips + shoulders),
        "Chest": (bone("Chest", "UpperChest"), hips + 2 * shoulders),
        "UpperChest": (up, shoulders),
        "Neck": (bone("Neck", "Head"), shoulders),
        "Head": (bone("UpperChest", "Head"), shoulders),
    }
    for side, sign in zip(SIDES, (1, -1), strict=True):
        upper, lower = (sign * bone(side + a, side + b) for a, b in (("UpperArm", "LowerArm"), ("LowerArm", "Hand")))
        elbow = -sign * _cross(upper, lower) + _STRAIGHT * _cross(_cross(shoulders, up), upper)
        thigh, shin = (bone(side + a, side + b) for a, b in (("LowerLeg", "UpperLeg"), ("Foot", "LowerLeg")))
        knee, foot = _unit(_cross(thigh, shin) + 3 * _STRAIGHT * hips), bone(f"{side}Foot", f"{side}Toes")
        sole = math.cos(_SLOPE) * _unit(_cross(foot, knee)) - math.sin(_SLOPE) * foot
        limbs = {
            "Shoulder": (sign * bone(f"{side}Shoulder", f"{side}UpperArm"), up),
            "UpperArm": (upper, elbow),
            "LowerArm": (lower, elbow),
            "Hand": (lower, elbow),
            "UpperLeg": (thigh, knee),
            "LowerLeg": (shin, knee),
            "Foot": (foot, knee),
            "Toes": (sole, knee),
        }
        axes |= {side + name: pair for name, pair in limbs.items()}
    first, second = (torch.stack([axes[name][which] for name in NAMES], -2) for which in (0, 1))
    second = _unit(second - first * (first * second).sum(-1, keepdim=True))

    leg = sum(
        (at[f"Left{a}"] - at[f"Left{b}"]).norm(dim=-1, keepdim=True)
        for a, b in (("UpperLeg", "LowerLeg"), ("LowerLeg", "Foot"))
    )
    scale = LEG_LENGTH / torch.as_tensor(leg).clamp(0.6, 1.1)
    # Its turn is half the angle, of the inverse rotation.
    parts = scale * before[..., 1:3], -2 * before[..., :1], scale * height, frames.index_select(-1, _CONTACTS)
    return torch.cat([*parts, torch.cat([first, second], -1).flatten(-2)], -1)
