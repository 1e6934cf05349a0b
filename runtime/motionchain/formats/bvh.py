"""BVH: read any skeleton, write ours in centimetres."""

import io
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..motion import skeleton
from ..motion.clip import MAX_FPS, Motion
from ..motion.humanoid import Rig
from ..motion.retarget import RigMotion
from ..motion.rotations import exp

MAX_JOINTS = 1000

_NODE = re.compile(
    r"(?:(?:ROOT|JOINT)[ \t]+(?P<name>[^\n{]*)|End\s+Site[^\n{]*)\s*\{\s*OFFSET(?P<offset>(?:\s+[^\s}]+){3})"
    r"(?:\s*CHANNELS\s+(?P<count>\d+)(?P<channels>(?:\s+[XYZ](?:position|rotation))*))?|[{}]",
    re.IGNORECASE,
)
_MOTION = re.compile(r"^[ \t]*MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE | re.MULTILINE)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: np.ndarray
    channels: list[str] = field(default_factory=list)


def read(path: Path) -> RigMotion:
    return parse(path.read_text(encoding="utf-8-sig", errors="replace"))


def parse(text: str) -> RigMotion:
    if not (header := _MOTION.search(text)):
        raise ValueError(
            "not a BVH file: it has no MOTION section with Frames and Frame Time, or it is saved as UTF-16"
        )
    joints = _hierarchy(text[: header.start()])
    frame_time = float(header[2])
    if not 1 / MAX_FPS <= frame_time <= 10:
        raise ValueError(f"Frame Time is {header[2]}; it must be from {1 / MAX_FPS} to 10 seconds")
    values = _frames(text[header.end() :], int(header[1]), sum(len(joint.channels) for joint in joints))

    columns = iter(values.T)
    rest = np.zeros((len(joints), 3))
    positions = np.zeros((len(joints), len(values), 3))
    turns = np.zeros((len(joints), len(values), 3, 3))
    for index, joint in enumerate(joints):
        offset, turn = np.tile(joint.offset, (len(values), 1)), np.eye(3)
        for channel in joint.channels:
            axis = "xyz".index(channel[0])
            if channel.endswith("position"):
                offset[:, axis] = next(columns)
            else:
                turn = turn @ exp(np.radians(next(columns))[:, None] * np.eye(3)[axis])
        if joint.parent < 0:
            rest[index], positions[index], turns[index] = joint.offset, offset, turn
        else:
            rest[index] = rest[joint.parent] + joint.offset
            positions[index] = positions[joint.parent] + (turns[joint.parent] @ offset[..., None])[..., 0]
            turns[index] = turns[joint.parent] @ turn
    # Frame Time is written rounded: .03333 means 30 frames a second.
    fps = round(1 / frame_time) if abs(round(1 / frame_time) * frame_time - 1) < 5e-4 else 1 / frame_time
    rig = Rig([joint.name for joint in joints], [joint.parent for joint in joints], rest)
    return RigMotion(rig, positions.swapaxes(0, 1), turns.swapaxes(0, 1), fps)


def _hierarchy(text: str) -> list[_Joint]:
    joints: list[_Joint] = []
    stack = [-1]
    for node in _NODE.finditer(text):
        if node[0] == "}" and len(stack) > 1:
            stack.pop()
            continue
        channels = (node["channels"] or "").lower().split()
        if not node["offset"] or len(channels) != int(node["count"] or 0):
            line = text.count("\n", 0, node.start()) + 1
            raise ValueError(f"line {line}: expected a joint with an OFFSET and its position or rotation CHANNELS")
        if len(joints) == MAX_JOINTS:
            raise ValueError(f"the skeleton has over {MAX_JOINTS} joints")
        offset = np.array(node["offset"].split(), dtype=float)
        if not np.isfinite(offset).all():
            raise ValueError(f"OFFSET{node['offset']} is not finite")
        joints.append(_Joint((node["name"] or "").strip(), stack[-1], offset, channels))
        stack.append(len(joints) - 1)
    if not joints or len(stack) > 1:
        raise ValueError("the HIERARCHY is empty, or a brace in it is not closed")
    return joints


def _frames(text: str, count: int, channels: int) -> np.ndarray:
    if not text.strip():
        raise ValueError("the file holds no frames")
    try:
        values = np.loadtxt(io.StringIO(text), ndmin=2)
    except ValueError as error:
        raise ValueError(f"the frames are damaged or cut short: {str(error).split(';')[0]}") from None
    if values.shape[1] != channels:
        raise ValueError(f"frames have {values.shape[1]} values, but the HIERARCHY has {channels} channels")
    if len(values) < count:
        raise ValueError(f"the file is cut short: it says Frames: {count}, but holds {len(values)}")
    if not np.isfinite(values).all():
        raise ValueError(f"frame {np.isfinite(values).all(1).argmin() + 1} holds a value that is not finite")
    return values


def encode(motion: Motion) -> bytes:
    order: list[int] = []

    def describe(joint: int, indent: str) -> list[str]:
        order.append(joint)
        name = skeleton.NAMES[joint]
        channels = "3" if joint else "6 Xposition Yposition Zposition"
        lines = [f"{'JOINT' if joint else 'ROOT'} {name}", "{", f"\t{_offset(skeleton.OFFSETS[joint])}"]
        lines.append(f"\tCHANNELS {channels} Zrotation Xrotation Yrotation")
        for child in np.flatnonzero(joint == skeleton.PARENTS):
            lines += describe(int(child), "\t")
        if name in skeleton.TIPS:
            lines += ["\tEnd Site", "\t{", f"\t\t{_offset(np.array(skeleton.TIPS[name]))}", "\t}"]
        return [indent + line for line in (*lines, "}")]

    header = ["HIERARCHY", *describe(0, ""), "MOTION", f"Frames: {len(motion)}", f"Frame Time: {1 / motion.fps:.9f}"]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # at gimbal lock the angles are still right
        angles = Rotation.from_quat(motion.rotations[:, order].reshape(-1, 4)).as_euler("ZXY", degrees=True)
    # Importers interpolate the angles, so none may jump by a turn.
    angles = np.unwrap(angles.reshape(len(motion), -1), period=360, axis=0)
    out = io.BytesIO()
    np.savetxt(out, np.hstack([motion.root * 100, angles]), fmt="%.4f", header="\n".join(header), comments="")
    return out.getvalue()


def _offset(metres: np.ndarray) -> str:
    return "OFFSET " + " ".join(f"{100 * value:.4f}" for value in metres)
