"""Import the capture sets into one file of clean clips at the model's frame rate."""

import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.interpolate import CubicSpline

from motionchain.formats import bvh
from motionchain.formats.gltf_reader import read_animations
from motionchain.motion.clip import Motion
from motionchain.motion.retarget import RigMotion, retarget
from motionchain.motion.rotations import continuous, unit

from .cleaning import clean

FPS = 20
_SHORTEST = 8  # frames; below it, a clip is a pose
# CC0 characters. Other rigs beside them have other terms.
_RIGS = {"mesh2motion": "m2m", "quaternius_ual": "ual", "kaykit_mage": "kay"}


def held_out(name: str) -> bool:
    """Whether a clip is kept from all training: the CMU subjects whose number ends in 8."""
    return bool(re.fullmatch(r"\d*8_\d+", name))


def import_captures(folder: Path) -> dict[str, Motion]:
    """Clips by name, from BVH files or archives of them under `mocap/`, and from the characters under `rigs/`."""
    clips = {}
    for name, source in track(_sources(folder), "Importing captures"):
        if len(source.positions) / source.fps * FPS >= _SHORTEST:
            clips[name] = clean(at_model_rate(retarget(source)), overbent="lShldr" in source.rig.names)
    if not clips:
        raise ValueError(f"no captures in {folder}: expected BVH files, or .tar.bz2 archives of them, in mocap/")
    return clips


def _sources(folder: Path) -> Iterator[tuple[str, RigMotion]]:
    for path in sorted(folder.glob("mocap/**/*.bvh")):
        yield path.stem, bvh.read(path)
    for path in sorted(folder.glob("mocap/*.tar.bz2")):
        with tarfile.open(path, "r|bz2") as archive:
            for member in archive:
                if member.name.endswith(".bvh") and (file := archive.extractfile(member)):
                    yield Path(member.name).stem, bvh.parse(file.read().decode())
    for rig, prefix in _RIGS.items():
        for path in sorted(folder.glob(f"rigs/{rig}/*.gl*")):
            for name, source in read_animations(path):
                yield f"{prefix}_{name.replace(' ', '_')}", source


def at_model_rate(motion: Motion) -> Motion:
    """Resample by splines: straight lines between the frames of a 12 fps clip would teach the model their corners."""
    times = np.arange(len(motion)) / motion.fps
    wanted = np.arange(int(times[-1] * FPS + 1e-6) + 1) / FPS
    root, rotations = (CubicSpline(times, track)(wanted) for track in (motion.root, continuous(motion.rotations)))
    return Motion(root, unit(rotations), motion.contacts[np.round(wanted * motion.fps).astype(int)], FPS)


def save_corpus(clips: dict[str, Motion], path: Path) -> None:
    whole = Motion.concatenate(list(clips.values()))
    with path.open("wb") as file:
        np.savez(
            file,
            names=list(clips),
            lengths=[len(clip) for clip in clips.values()],
            root=whole.root.astype(np.float32),
            rotations=whole.rotations.astype(np.float32),
            contacts=whole.contacts,
        )


def load_corpus(path: Path) -> dict[str, Motion]:
    with np.load(path) as file:
        whole = Motion(file["root"], file["rotations"], file["contacts"], FPS)
        ends = np.cumsum(file["lengths"])
        return {
            str(n): whole[end - size : end] for n, size, end in zip(file["names"], file["lengths"], ends, strict=True)
        }
