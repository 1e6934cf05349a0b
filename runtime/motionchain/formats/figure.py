"""Our mannequin: the mesh in glTF files and on the web page. Each piece moves rigidly with one joint."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..motion import skeleton
from ..motion.rotations import unit

Triple = tuple[float, float, float]


class Mesh(NamedTuple):
    """One material's triangles, in the T-pose."""

    colour: Triple  # linear RGB
    positions: np.ndarray  # [vertices, 3]
    normals: np.ndarray  # [vertices, 3]
    joints: np.ndarray  # [vertices]
    triangles: np.ndarray  # [triangles, 3], counter-clockwise from outside


class _Piece(NamedTuple):
    """A closed, rounded shape between two points. Lengths are in millimetres from its joint."""

    bone: str  # a limb's is described on the left, and mirrored
    colour: Triple
    start: Triple
    end: Triple
    widths: tuple[float, ...]  # radii across, as Bezier control values from start to end
    depths: tuple[float, ...]  # radii from back to front, or upwards for a piece that points forwards
    bluntness: float = 2  # of the ends: 2 is an ellipsoid, and more tends to a cylinder
    sides: int = 14
    rings: int = 13


def _ball(bone: str, radius: float, sides: int = 12) -> _Piece:
    """Centred on a joint, so that it fills the gap at any angle."""
    return _Piece(bone, _DARK, (0, -radius, 0), (0, radius, 0), (radius,), (radius,), 2, sides, sides // 2 + 2)


_SHELL, _DARK, _WHITE = (0.87, 0.42, 0.07), (0.03, 0.036, 0.05), (0.8, 0.8, 0.78)
_PIECES = (
    _Piece("Hips", _SHELL, (0, -112, -8), (0, 98, 0), (60, 160, 168, 120), (76, 116, 100, 86), 2.9, 24, 15),
    _Piece("Spine", _DARK, (0, -85, 0), (0, 150, 0), (116, 106, 116), (82, 76, 84), 2.8, 18, 9),
    _Piece("Chest", _SHELL, (0, -82, 4), (0, 130, 4), (114, 126, 140), (86, 92, 98), 3.6, 24, 11),
    _Piece("UpperChest", _SHELL, (0, -95, 12), (0, 192, -6), (128, 162, 190, 146), (98, 128, 116, 70), 3.0, 24, 17),
    _Piece("Neck", _DARK, (0, -45, -4), (0, 130, 0), (54, 40, 42), (54, 42, 44), 4, 14, 5),
    _Piece("Head", _SHELL, (0, -36, 28), (0, 202, 4), (68, 88, 86), (76, 106, 102), 2.3, 24, 17),
    _Piece("Head", _DARK, (0, 56, 46), (0, 130, 42), (76, 80), (76, 78), 3.6, 24, 9),
    _Piece("Shoulder", _DARK, (0, 0, 0), (150, 0, 0), (42,), (44,), 3, 10, 7),
    _ball("UpperArm", 53, 16),
    _Piece("UpperArm", _SHELL, (16, 0, 0), (272, 0, 0), (52, 54, 42, 35), (52, 56, 44, 35), 5),
    _ball("LowerArm", 35),
    _Piece("LowerArm", _SHELL, (8, 0, 0), (243, 0, 0), (37, 48, 28, 23), (38, 50, 32, 27), 5),
    _ball("Hand", 24, 10),
    _Piece("Hand", _WHITE, (8, 0, 0), (168, -12, 0), (23, 21, 12), (30, 56, 36), 3, 12, 11),
    _Piece("Hand", _WHITE, (28, -4, 10), (100, -16, 74), (19, 11), (25, 14), 3, 8, 7),
    _ball("UpperLeg", 74, 16),
    _Piece("UpperLeg", _SHELL, (2, -8, 2), (0, -400, 0), (80, 84, 60, 49), (84, 94, 68, 51), 5, 16, 15),
    _ball("LowerLeg", 50, 14),
    _Piece("LowerLeg", _SHELL, (0, -10, -4), (0, -398, 0), (48, 72, 34, 31), (50, 80, 36, 33), 5),
    _ball("Foot", 35, 10),
    _Piece("Foot", _WHITE, (0, -48, -66), (0, -64, 160), (36, 44, 52), (48, 66, 28), 3.6),
    _Piece("Toes", _WHITE, (0, -7, -45), (0, -10, 72), (50, 50, 42), (36, 32, 26), 2.6, 12, 9),
)


@cache
def figure() -> list[Mesh]:
    parts = []
    for piece in _PIECES:
        if piece.bone in skeleton.INDEX:
            parts.append(_lathe(piece, skeleton.INDEX[piece.bone]))
        else:
            left = _lathe(piece, skeleton.INDEX["Left" + piece.bone])
            parts += [left, _mirror(left)]
    return [_join([part for part in parts if part.colour == colour]) for colour in (_SHELL, _DARK, _WHITE)]


def _lathe(piece: _Piece, joint: int) -> Mesh:
    start, span = np.array(piece.start), np.subtract(piece.end, piece.start)
    axis = np.abs(span).argmax()
    across, deep = np.eye(3)[[(1, 2), (0, 2), (0, 1)][axis], :]

    # The outline is a superellipse from pole to pole, scaled by the radii.
    latitude = np.linspace(0, np.pi, piece.rings + 2)[:, None, None]
    outline = np.array([-np.cos(latitude), np.sin(latitude)])
    height, girth = outline / np.linalg.norm(outline, piece.bluntness, axis=0)
    along, angle = (height + 1) / 2, np.linspace(0, 2 * np.pi, piece.sides, endpoint=False)[:, None]
    if np.cross(across, deep) @ span < 0:
        angle = -angle
    ring = _bezier(piece.widths, along) * np.cos(angle) * across + _bezier(piece.depths, along) * np.sin(angle) * deep
    grid = (start + along * span + girth * ring).reshape(-1, 3)
    poles = slice(piece.sides - 1, len(grid) - piece.sides + 1)  # one vertex stands for each pole's ring
    positions = skeleton.T_POSE[joint] + grid[poles] / 1000
    positions[:, 1] = positions[:, 1].clip(0)  # flattens the soles

    index = (np.arange(len(grid)) - poles.start).clip(0, len(positions) - 1).reshape(-1, piece.sides)
    beside = np.roll(index, -1, axis=1)
    lower = np.stack([index[1:-1], beside[1:-1], beside[2:]], axis=-1)
    upper = np.stack([index[:-2], beside[1:-1], index[1:-1]], axis=-1)
    triangles = np.concatenate([lower, upper]).reshape(-1, 3)

    a, b, c = positions[triangles.T]
    normals = np.zeros_like(positions)
    np.add.at(normals, triangles, unit(np.cross(b - a, c - a))[:, None])
    return Mesh(piece.colour, positions, unit(normals), np.full(len(positions), joint), triangles)


def _bezier(values: tuple[float, ...], at: np.ndarray) -> np.ndarray:
    if len(values) == 1:
        return np.full_like(at, values[0])
    return (1 - at) * _bezier(values[:-1], at) + at * _bezier(values[1:], at)


def _mirror(mesh: Mesh) -> Mesh:
    flip = (-1, 1, 1)
    joints = skeleton.MIRRORED[mesh.joints]
    return Mesh(mesh.colour, mesh.positions * flip, mesh.normals * flip, joints, mesh.triangles[:, ::-1])


def _join(parts: list[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(part.positions) for part in parts[:-1])])
    return Mesh(
        parts[0].colour,
        np.concatenate([part.positions for part in parts]),
        np.concatenate([part.normals for part in parts]),
        np.concatenate([part.joints for part in parts]),
        np.concatenate([part.triangles + start for part, start in zip(parts, starts, strict=True)]),
    )
