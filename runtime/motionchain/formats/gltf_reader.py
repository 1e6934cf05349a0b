"""Read the animations of a skinned glTF or GLB file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pygltflib

from ..motion.humanoid import Rig
from ..motion.retarget import RigMotion
from ..motion.rotations import nlerp, to_matrix, unit

_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_DEFAULTS = {"translation": (0.0, 0.0, 0.0), "rotation": (0.0, 0.0, 0.0, 1.0), "scale": (1.0, 1.0, 1.0)}


def read_animations(path: Path, fps: float = 30) -> Iterator[tuple[str, RigMotion]]:
    """Each animation's name and motion, on the first skin's joints. The rest pose comes from the bind matrices."""
    document = pygltflib.GLTF2.load(path)
    if not document.skins:
        raise ValueError("the file has no skinned character")
    buffers = [document.get_data_from_buffer_uri(buffer.uri) for buffer in document.buffers]

    def floats(index: int) -> np.ndarray:
        accessor = document.accessors[index]
        if accessor.componentType != pygltflib.FLOAT or accessor.sparse:
            raise ValueError(f"accessor {index} is quantised or sparse; only plain floats are read")
        view, width = document.bufferViews[accessor.bufferView], _WIDTHS[accessor.type]
        start = (view.byteOffset or 0) + (accessor.byteOffset or 0)
        return (
            np.frombuffer(buffers[view.buffer], "<f4", accessor.count * width, start).reshape(-1, width).astype(float)
        )

    parents = {child: index for index, node in enumerate(document.nodes) for child in node.children}
    order = [index for index in range(len(document.nodes)) if index not in parents]
    for index in order:
        order.extend(document.nodes[index].children)
    skin = document.skins[0]
    joints = [index for index in order if index in skin.joints]
    bind = np.linalg.inv(floats(skin.inverseBindMatrices).reshape(-1, 4, 4).mT)[[skin.joints.index(j) for j in joints]]
    rig = Rig(
        [document.nodes[joint].name or "" for joint in joints],
        [joints.index(parents[joint]) if parents.get(joint) in joints else -1 for joint in joints],
        bind[:, :3, 3],
    )

    for number, animation in enumerate(document.animations):
        tracks = {}
        for channel in animation.channels:
            sampler = animation.samplers[channel.sampler]
            if channel.target.path in _DEFAULTS:
                track = floats(sampler.input)[:, 0], floats(sampler.output), sampler.interpolation
                tracks[channel.target.node, channel.target.path] = track
        times = np.arange(round(max(keys[-1] for keys, _, _ in tracks.values()) * fps) + 1) / fps
        world: dict[int, np.ndarray] = {}
        for index in order:
            node = document.nodes[index]
            parts = {
                part: _play(*tracks[index, part], times)
                if (index, part) in tracks
                else np.tile(getattr(node, part) or default, (len(times), 1))
                for part, default in _DEFAULTS.items()
            }
            local = np.tile(np.reshape(node.matrix, (4, 4)).T if node.matrix else np.eye(4), (len(times), 1, 1))
            if not node.matrix:
                local[:, :3, :3] = to_matrix(parts["rotation"]) * parts["scale"][:, None]
                local[:, :3, 3] = parts["translation"]
            world[index] = world[parents[index]] @ local if index in parents else local
        posed = np.stack([world[joint] for joint in joints], axis=1)
        turns = unit(posed[..., :3, :3].mT).mT @ unit(bind[:, :3, :3].mT)
        yield animation.name or str(number), RigMotion(rig, posed[..., :3, 3], turns, fps)


def _play(keys: np.ndarray, values: np.ndarray, interpolation: str, times: np.ndarray) -> np.ndarray:
    if interpolation == "CUBICSPLINE":
        raise ValueError("cubic-spline animation is not read; export with linear interpolation")
    at = np.interp(times, keys, np.arange(len(keys)))
    before, after = values[np.floor(at).astype(int)], values[np.ceil(at).astype(int)]
    weight = (at % 1 * (interpolation != "STEP"))[:, None]
    return nlerp(before, after, weight) if values.shape[1] == 4 else before + (after - before) * weight
