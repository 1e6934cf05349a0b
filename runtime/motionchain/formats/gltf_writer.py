"""Write our figure, skinned to the skeleton, with a motion as its animation."""

import numpy as np
import pygltflib as gl

from ..motion import skeleton
from ..motion.clip import Motion
from ..motion.rotations import continuous
from .figure import figure

_TYPES = {1: gl.SCALAR, 3: gl.VEC3, 4: gl.VEC4, 16: gl.MAT4}
_COMPONENTS = {"<f4": gl.FLOAT, "u1": gl.UNSIGNED_BYTE, "<u4": gl.UNSIGNED_INT}


def glb(motion: Motion | None) -> bytes:
    """With no motion, the figure alone."""
    return b"".join(_document(motion).save_to_bytes())


def gltf(motion: Motion) -> bytes:
    """One JSON file, with its buffer inside."""
    document = _document(motion)
    document.convert_buffers(gl.BufferFormat.DATAURI)
    return document.gltf_to_json().encode()


def _document(motion: Motion | None) -> gl.GLTF2:
    document, blob = gl.GLTF2(asset=gl.Asset(generator="motionchain"), scene=0), bytearray()

    def add(values: np.ndarray, dtype: str = "<f4", target: int | None = None) -> int:
        rows = np.ascontiguousarray(values, dtype).reshape(len(values), -1)
        document.bufferViews.append(
            gl.BufferView(buffer=0, byteOffset=len(blob), byteLength=rows.nbytes, target=target)
        )
        blob.extend(rows.tobytes())
        document.accessors.append(
            gl.Accessor(
                bufferView=len(document.bufferViews) - 1,
                componentType=_COMPONENTS[dtype],
                count=len(rows),
                type=_TYPES[rows.shape[1]],
                min=rows.min(0).tolist(),
                max=rows.max(0).tolist(),
            )
        )
        return len(document.accessors) - 1

    for joint, name in enumerate(skeleton.NAMES):
        offset = skeleton.OFFSETS[joint] if joint else skeleton.T_POSE[0]
        children = np.flatnonzero(joint == skeleton.PARENTS).tolist()
        document.nodes.append(gl.Node(name=name, translation=offset.tolist(), children=children))
    document.nodes.append(gl.Node(name="Figure", mesh=0, skin=0))
    document.scenes.append(gl.Scene(nodes=[0, skeleton.JOINTS]))
    unbind = np.tile(np.eye(4), (skeleton.JOINTS, 1, 1))
    unbind[:, 3, :3] = -skeleton.T_POSE  # glTF stores matrices by columns
    document.skins.append(gl.Skin(joints=list(range(skeleton.JOINTS)), skeleton=0, inverseBindMatrices=add(unbind)))

    primitives = []
    for mesh in figure():
        first = np.tile([1, 0, 0, 0], (len(mesh.joints), 1))
        attributes = gl.Attributes(
            POSITION=add(mesh.positions, target=gl.ARRAY_BUFFER),
            NORMAL=add(mesh.normals, target=gl.ARRAY_BUFFER),
            JOINTS_0=add(first * mesh.joints[:, None], "u1", gl.ARRAY_BUFFER),
            WEIGHTS_0=add(first, target=gl.ARRAY_BUFFER),
        )
        indices = add(mesh.triangles.ravel(), "<u4", gl.ELEMENT_ARRAY_BUFFER)
        primitives.append(gl.Primitive(attributes=attributes, indices=indices, material=len(document.materials)))
        surface = gl.PbrMetallicRoughness(baseColorFactor=[*mesh.colour, 1], metallicFactor=0, roughnessFactor=0.55)
        document.materials.append(gl.Material(pbrMetallicRoughness=surface, alphaCutoff=None))
    document.meshes.append(gl.Mesh(name="Figure", primitives=primitives))

    if motion is not None:
        times, rotations = add(np.arange(len(motion)) / motion.fps), continuous(motion.rotations)
        tracks = [(0, "translation", motion.root), *((j, "rotation", rotations[:, j]) for j in range(skeleton.JOINTS))]
        animation = gl.Animation(name="motion")
        for index, (node, path, values) in enumerate(tracks):
            animation.samplers.append(gl.AnimationSampler(input=times, output=add(values)))
            animation.channels.append(
                gl.AnimationChannel(sampler=index, target=gl.AnimationChannelTarget(node=node, path=path))
            )
        document.animations.append(animation)

    document.buffers.append(gl.Buffer(byteLength=len(blob)))
    document.set_binary_blob(bytes(blob))
    return document
