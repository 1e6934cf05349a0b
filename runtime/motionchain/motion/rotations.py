"""Rotations over any leading axes. Quaternions are xyzw; matrices act on column vectors."""

import numpy as np
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3)


def to_matrix(quaternions: np.ndarray) -> np.ndarray:
    # SciPy's compiled path takes flat arrays only, and is several times faster.
    return Rotation.from_quat(quaternions.reshape(-1, 4)).as_matrix().reshape(*quaternions.shape[:-1], 3, 3)


def to_quaternion(matrices: np.ndarray) -> np.ndarray:
    flat = Rotation.from_matrix(matrices.reshape(-1, 3, 3), assume_valid=True)
    return flat.as_quat(canonical=True).reshape(*matrices.shape[:-2], 4)


def exp(vectors: np.ndarray) -> np.ndarray:
    """Matrices from rotation vectors."""
    return Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix().reshape(*vectors.shape, 3)


def log(matrices: np.ndarray) -> np.ndarray:
    """Rotation vectors from matrices."""
    return Rotation.from_matrix(matrices.reshape(-1, 3, 3), assume_valid=True).as_rotvec().reshape(matrices.shape[:-1])


def about_y(angles: np.ndarray) -> np.ndarray:
    """Matrices that turn left by these angles, in radians."""
    return exp(np.asarray(angles)[..., None] * Y)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Dot products, keeping the last axis with length 1."""
    return np.vecdot(a, b)[..., None]


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # np.cross costs four times as much on the small arrays of a live step.
    return a.take((1, 2, 0), -1) * b.take((2, 0, 1), -1) - a.take((2, 0, 1), -1) * b.take((1, 2, 0), -1)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-18)


def basis(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Matrices whose first column points along `first`, and whose second lies as near to `second` as it can."""
    a = unit(first)
    b = unit(second - a * dot(a, second))
    return np.stack([a, b, cross(a, b)], axis=-1)


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The shortest rotations from one direction onto another."""
    a, b = unit(start), unit(end)
    return to_matrix(np.concatenate([cross(a, b), 1 + 1e-12 + dot(a, b)], axis=-1))


def slerp(a: np.ndarray, b: np.ndarray, weight: np.ndarray | float) -> np.ndarray:
    """Matrices between `a` and `b`. The weight broadcasts against rotation vectors."""
    return a @ exp(log(a.mT @ b) * weight)


def nlerp(a: np.ndarray, b: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Quaternions between near neighbours `a` and `b`, the short way round."""
    return unit(a * (1 - weight) + b * np.copysign(weight, dot(a, b)))


def continuous(quaternions: np.ndarray) -> np.ndarray:
    """The same rotations [frames, ..., 4], signed so that each is nearest to the one before."""
    flips = np.where(dot(quaternions[1:], quaternions[:-1]) < 0, -1, 1)
    return np.concatenate([quaternions[:1], quaternions[1:] * np.cumprod(flips, axis=0)])
