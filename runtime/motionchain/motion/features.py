"""What the tokenizer reads and writes: frames as vectors that do not depend on where the body is or faces.

A frame is the step and the turn since the frame before, the hips' height, contacts, and two axes of each joint, all
in the heading's frame. The axes are world axes, not local ones, so an error does not grow down a limb, and joint
positions are linear in them.
"""

import numpy as np

from . import skeleton
from .clip import Motion
from .rotations import X, Y, about_y, basis
from .skeleton import JOINTS, NAMES, OFFSETS, PARENTS

STEP = slice(0, 2)  # leftward and forward, metres
TURN = 2  # radians, leftward
HEIGHT = 3
CONTACTS = slice(4, 8)
AXES = slice(8, 8 + 6 * JOINTS)
SIZE = AXES.stop


def _bone_basis(name: str) -> np.ndarray:
    """The first axis runs along the bone, and the two together span every child's offset."""
    if name.endswith("Foot"):
        return basis(OFFSETS[skeleton.INDEX["LeftToes"]], X)
    return basis(X, Y) if name.endswith(("Shoulder", "Arm", "Hand")) else basis(Y, X)


_BASES = np.stack([_bone_basis(name) for name in NAMES])


def heading(hips: np.ndarray) -> np.ndarray:
    """Smoothed, unwrapped facing angles [frames] from the hips' rotation matrices [frames, 3, 3]."""
    facing = (hips[:, 0, 0] + hips[:, 2, 2]) + 1j * (hips[:, 0, 2] - hips[:, 2, 0])
    kernel = np.exp(-0.5 * (np.arange(-5, 6) / 2) ** 2)
    angles = np.angle(np.convolve(np.pad(facing, 5, mode="edge"), kernel, mode="valid"))
    # A body that is upside down faces no way, so the frames around a flip carry the heading through it.
    known = np.flatnonzero(np.convolve(np.pad(hips[:, 1, 1] < -0.6, 5), kernel, mode="valid") == 0)
    return np.interp(np.arange(len(hips)), known, np.unwrap(angles[known])) if len(known) else np.zeros(len(hips))


def steps(root: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Step and turn [frames, 3] into each frame. The first frame repeats the second."""
    moved = np.diff(root[:, 2] + 1j * root[:, 0]) * np.exp(-1j * angles[1:])
    rows = np.stack([moved.imag, moved.real, np.diff(angles)], axis=-1)
    return np.concatenate([rows[:1], rows])


def to_axes(world: np.ndarray) -> np.ndarray:
    """[..., 132] from rotation matrices [..., 22, 3, 3]."""
    return (world @ _BASES[..., :2]).mT.reshape(*world.shape[:-3], -1)


def from_axes(axes: np.ndarray) -> np.ndarray:
    """Rotation matrices [..., 22, 3, 3] from axes [..., 132], which need not be orthonormal."""
    pairs = axes.reshape(*axes.shape[:-1], JOINTS, 2, 3)
    return basis(pairs[..., 0, :], pairs[..., 1, :]) @ _BASES.mT


def to_features(motion: Motion) -> np.ndarray:
    """[frames, SIZE] for a motion of two frames or more."""
    world = motion.world_rotations()
    angles = heading(world[:, 0])
    axes = to_axes(about_y(-angles)[:, None] @ world)
    return np.concatenate([steps(motion.root, angles), motion.root[:, 1:2], motion.contacts, axes], axis=-1)


def place(features: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put frames [..., frames, SIZE] into the world, after a frame at `start` [..., 3]: x, z and heading.

    Returns the hips' positions [..., frames, 3], world rotation matrices [..., frames, 22, 3, 3] and headings.
    """
    angles = start[..., 2:] + np.cumsum(features[..., TURN], -1)
    moves = (features[..., 1] + 1j * features[..., 0]) * np.exp(1j * angles)
    ground = start[..., 1:2] + 1j * start[..., :1] + np.cumsum(moves, -1)
    root = np.stack([ground.imag, features[..., HEIGHT], ground.real], axis=-1)
    # Turning all of a frame's axes in one product is far cheaper than turning each joint's matrix.
    axes = features[..., AXES].reshape(*angles.shape, -1, 3) @ about_y(-angles)
    return root, from_axes(axes.reshape(*angles.shape, -1)), angles


def from_features(features: np.ndarray, fps: float) -> Motion:
    """The motion, starting from the origin and facing +Z."""
    root, world, _ = place(features, np.zeros(3))
    return Motion.from_world(root, world, features[:, CONTACTS] > 0.5, fps)


def position_map() -> np.ndarray:
    """The matrix [SIZE, 66] that takes a frame to its joint positions in the heading's frame."""
    bones = np.zeros((JOINTS, 2, JOINTS))
    for joint in range(1, JOINTS):
        bones[PARENTS[joint], :, joint] = (OFFSETS[joint] @ _BASES[PARENTS[joint]])[:2]
    matrix = np.zeros((SIZE, JOINTS * 3))
    matrix[AXES] = np.kron(bones.reshape(-1, JOINTS) @ skeleton.ANCESTRY.T, np.eye(3))
    matrix[HEIGHT, 1::3] = 1
    return matrix
