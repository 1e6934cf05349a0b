"""Motion files. The suffix picks the format."""

from collections.abc import Callable
from pathlib import Path

from ..motion.clip import Motion
from ..motion.retarget import retarget
from . import bvh, gltf_writer

_WRITERS: dict[str, Callable[[Motion], bytes]] = {
    ".bvh": bvh.encode,
    ".glb": gltf_writer.glb,
    ".gltf": gltf_writer.gltf,
}


def read(path: Path) -> Motion:
    if path.suffix.lower() != ".bvh":
        raise ValueError(f"cannot read {path}: only .bvh files are read")
    try:
        return retarget(bvh.read(path))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def check_writable(suffix: str) -> None:
    if suffix.lower() not in _WRITERS:
        raise ValueError(f"cannot write {suffix or 'a name with no suffix'}: use {', '.join(_WRITERS)}")


def encode(motion: Motion, suffix: str) -> bytes:
    check_writable(suffix)
    if not len(motion):
        raise ValueError("cannot write a clip with no frames")
    return _WRITERS[suffix.lower()](motion)
