"""The 22-joint skeleton: the SMPL body tree under Unity and VRM humanoid names.

Right-handed, Y up, facing +Z, left at +X, in metres. Identity rotations are the T-pose.
"""

import numpy as np

# Name, parent, offset from the parent in the T-pose. The order is SMPL's, so parents come first.
_JOINTS = (
    ("Hips", -1, (0.0, 0.0, 0.0)),
    ("LeftUpperLeg", 0, (0.09, -0.045, 0.0)),
    ("RightUpperLeg", 0, (-0.09, -0.045, 0.0)),
    ("Spine", 0, (0.0, 0.11, 0.0)),
    ("LeftLowerLeg", 1, (0.0, -0.41, 0.0)),
    ("RightLowerLeg", 2, (0.0, -0.41, 0.0)),
    ("Chest", 3, (0.0, 0.12, 0.0)),
    ("LeftFoot", 4, (0.0, -0.41, 0.0)),
    ("RightFoot", 5, (0.0, -0.41, 0.0)),
    ("UpperChest", 6, (0.0, 0.12, 0.0)),
    ("LeftToes", 7, (0.0, -0.055, 0.13)),
    ("RightToes", 8, (0.0, -0.055, 0.13)),
    ("Neck", 9, (0.0, 0.17, 0.0)),
    ("LeftShoulder", 9, (0.04, 0.12, 0.0)),
    ("RightShoulder", 9, (-0.04, 0.12, 0.0)),
    ("Head", 12, (0.0, 0.09, 0.0)),
    ("LeftUpperArm", 13, (0.13, 0.0, 0.0)),
    ("RightUpperArm", 14, (-0.13, 0.0, 0.0)),
    ("LeftLowerArm", 16, (0.28, 0.0, 0.0)),
    ("RightLowerArm", 17, (-0.28, 0.0, 0.0)),
    ("LeftHand", 18, (0.25, 0.0, 0.0)),
    ("RightHand", 19, (-0.25, 0.0, 0.0)),
)

NAMES = tuple(name for name, _, _ in _JOINTS)
PARENTS = np.array([parent for _, parent, _ in _JOINTS])
OFFSETS = np.array([offset for _, _, offset in _JOINTS])
JOINTS = len(NAMES)
INDEX = {name: joint for joint, name in enumerate(NAMES)}
SIDES = ("Left", "Right")

HIPS_HEIGHT = 0.94
LEG_LENGTH = 0.82

# Where each leaf's bone ends, from its joint.
TIPS = {
    "Head": (0.0, 0.2, 0.0),
    "LeftHand": (0.16, 0.0, 0.0),
    "RightHand": (-0.16, 0.0, 0.0),
    "LeftToes": (0.0, 0.0, 0.06),
    "RightToes": (0.0, 0.0, 0.06),
}


def pair(bone: str) -> list[int]:
    """The left and the right joint of a bone, such as "Foot"."""
    return [INDEX[side + bone] for side in SIDES]


# The joints that a frame's four contact flags stand for.
CONTACTS = pair("Foot") + pair("Toes")

MIRRORED = np.array(
    [INDEX[name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left")] for name in NAMES]
)


def _ancestry() -> np.ndarray:
    chain = np.eye(JOINTS)
    for joint in range(1, JOINTS):
        chain[joint] += chain[PARENTS[joint]]
    return chain


# Row j marks j and the joints above it.
ANCESTRY = _ancestry()
T_POSE = ANCESTRY @ OFFSETS + (0.0, HIPS_HEIGHT, 0.0)

# How far above the floor each joint is when the flesh around it touches.
CLEARANCE = np.full(JOINTS, 0.05)
CLEARANCE[[INDEX[name] for name in ("Hips", "Spine", "Chest", "UpperChest", "Head")]] = 0.08
CLEARANCE[pair("Hand") + pair("Toes")] = 0.02


def to_world(local: np.ndarray) -> np.ndarray:
    """World rotation matrices [..., 22, 3, 3] from local ones."""
    world = local.copy()
    for joint in range(1, JOINTS):
        world[..., joint, :, :] = world[..., PARENTS[joint], :, :] @ local[..., joint, :, :]
    return world


def to_local(world: np.ndarray) -> np.ndarray:
    """Local rotation matrices [..., 22, 3, 3] from world ones."""
    local = world[..., PARENTS, :, :].mT @ world
    local[..., 0, :, :] = world[..., 0, :, :]
    return local


def locate(root: np.ndarray, world: np.ndarray) -> np.ndarray:
    """Joint positions [..., 22, 3] from the hips' position [..., 3] and world rotation matrices."""
    bones = np.einsum("...jab,jb->...ja", world[..., PARENTS, :, :], OFFSETS)
    return root[..., None, :] + ANCESTRY @ bones


def height_above_floor(positions: np.ndarray) -> np.ndarray:
    """The gap [...] under a body with joint positions [..., 22, 3]; negative when it is sunk."""
    return (positions[..., 1] - CLEARANCE).min(-1)
