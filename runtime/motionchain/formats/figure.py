"""Our mannequin: the mesh in glTF files and on the web page. Each piece moves rigidly with one joint."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..motion import skeleton
from ..motion.rotations import unit


class Mesh(NamedTuple):
    """One material's triangles, in the T-pose."""

    colour: tuple[float, float, float]  # linear RGB
    positions: np.ndarray  # [vertices, 3]
    normals: np.ndarray  # [vertices, 3]
    joints: np.ndarray  # [vertices]
    triangles: np.ndarray  # [triangles, 3], counter-clockwise from outside


@cache
def figure() -> list[Mesh]:
    corners = np.vstack([np.eye(3), -np.eye(3)])
    faces = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])
    count = skeleton.JOINTS
    positions = (skeleton.T_POSE[:, None] + 0.05 * corners).reshape(-1, 3)
    triangles = (faces + 6 * np.arange(count)[:, None, None]).reshape(-1, 3)
    return [
        Mesh((0.8, 0.8, 0.8), positions, unit(np.tile(corners, (count, 1))), np.repeat(np.arange(count), 6), triangles)
    ]
