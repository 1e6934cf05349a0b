"""The faults that users of text-to-motion systems report, each measured on the body over many seeds."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from motionchain import Clip, Controller
from motionchain.motion import features, skeleton
from motionchain.motion.skeleton import INDEX, pair

from .measures import beyond_range


def _highest(bone: str) -> Callable[[Clip], float]:
    return lambda clip: float(np.subtract(*clip.positions()[15:, pair(bone), 1].max(0)))


def _fastest_hand(clip: Clip) -> float:
    return float(np.subtract(*np.linalg.norm(np.diff(clip.positions()[:, pair("Hand")], axis=0), axis=-1).max(0)))


def _turned(clip: Clip) -> float:
    return float(features.heading(clip.world_rotations()[:, 0])[-1])


# For each command, a measure that is positive when it was done on the left.
_SIDED: dict[str, Callable[[Clip], float]] = {
    "wave your {} hand": _highest("Hand"),
    "put your {} hand up": _highest("Hand"),
    "walk and wave your {} hand": _highest("Hand"),
    "kick with your {} leg": _highest("Foot"),
    "do a side kick with your {} leg": _highest("Foot"),
    "hop on your {} foot": lambda clip: -float(np.subtract(*clip.positions()[45:, pair("Foot"), 1].mean(0))),
    "throw a ball with your {} hand": _fastest_hand,
    "punch with your {} fist": lambda clip: float(np.subtract(*clip.positions()[:, pair("Hand"), 2].max(0))),
    "turn {}": _turned,
    "sidestep to the {}": lambda clip: float(clip.root[-1, 0]),
}


def right_side(controller: Controller, seeds: Iterable[int]) -> float:
    """The share of takes done on the side that was asked for."""
    takes = [(seed, text, side) for seed in seeds for text in _SIDED for side in ("left", "right")]
    leftness = [_SIDED[text](controller.generate(text.format(side), 3.5, seed)) for seed, text, side in takes]
    return float(np.mean([(value > 0) == (side == "left") for value, (*_, side) in zip(leftness, takes, strict=True)]))


def veer(controller: Controller, seed: int) -> float:
    """Degrees between straight ahead and the last 3 s of a 60 s walk."""
    root = controller.generate("walk straight ahead", 60, seed, fps=20).root
    return abs(float(np.degrees(np.arctan2(*(root[-1] - root[-60])[::2]))))


def seated_jitter(controller: Controller, seed: int, seat: str = "on the floor") -> tuple[float, float]:
    """While sitting for 30 s: the joints' mean acceleration in m/s², and the metres that the hips wander."""
    clip = controller.generate(f"sit {seat}", 36, seed, fps=20)[120:]
    acceleration = np.linalg.norm(np.diff(clip.positions(), 2, axis=0), axis=-1).mean() * clip.fps**2
    return float(acceleration), float(np.ptp(clip.root, axis=0).max())


def captioned_right(controller: Controller, seeds: Iterable[int]) -> float:
    """The share of takes, of every action, whose caption names it. The caption is made from the motion alone."""
    takes = [(action, controller.generate(action, 5, seed)) for seed in seeds for action in controller.actions]
    return float(np.mean([action in (part.action for part in controller.captions(clip)) for action, clip in takes]))


def _peaks(signal: np.ndarray, prominence: float) -> int:
    return len(find_peaks(signal, prominence=prominence)[0])


# For each command, how many times a body did it, from its joint positions.
_COUNTED: dict[str, Callable[[np.ndarray], int]] = {
    "do {} jumping jacks": lambda points: _peaks(points[:, pair("Hand"), 1].mean(1), 0.5),
    "do {} squats": lambda points: _peaks(-points[:, 0, 1], 0.2),
    "jump {} times": lambda points: _peaks(skeleton.height_above_floor(points), 0.08),
    "kick {} times": lambda points: _peaks(points[:, INDEX["RightFoot"], 1], 0.35),
    "bow {} times": lambda points: _peaks(-points[:, INDEX["Head"], 1], 0.2),
}


def counted_right(controller: Controller, seeds: Iterable[int]) -> float:
    """The share of takes with as many repetitions as were asked for, and none in the 4 s after."""
    right = []
    for seed in seeds:
        for text, count in _COUNTED.items():
            character, wanted = controller.character(seed), 2 + seed % 4
            character.say(text.format(("two", "3", "four", "5")[wanted - 2]))
            right.append(count(Clip.concatenate([character.finish(), character.advance(4)]).positions()) == wanted)
    return float(np.mean(right))


def response(controller: Controller, seed: int) -> float:
    """Seconds from "walk" until a standing body's hips move at 0.3 m/s."""
    character = controller.character(seed, fps=60)
    character.advance(1 + seed % 7 / 20)
    character.say("walk")
    speeds = np.linalg.norm(np.diff(character.advance(3).root[:, ::2], axis=0), axis=1) * 60
    return float(np.argmax(np.append(speeds, 1) >= 0.3) + 1) / 60


class Endurance(NamedTuple):
    frozen: list[str]  # commands to move, in whose last 3 s no joint moved by 2 cm
    off_floor: float  # the share of frames sunk by 3 cm, or in a second with no part within 5 cm of the floor
    beyond_range: dict[str, float]


def endurance(controller: Controller, minutes: float, seed: int) -> Endurance:
    """Under random commands, each for 0.2 to 8 s."""
    rng, character, parts, frozen = np.random.default_rng(seed), controller.character(seed, fps=20), [], []
    while character.frame < minutes * 60 * character.fps:
        action, traits = list(controller.actions.items())[rng.integers(len(controller.actions))]
        character.say(action)
        parts.append(character.advance(rng.uniform(0.2, 8)))
        watched = parts[-1] if traits.once else parts[-1][-60:]
        if traits.paced and parts[-1].seconds > 5 and np.ptp(watched.positions(), axis=0).max() < 0.02:
            frozen.append(action)
    clip = Clip.concatenate(parts)
    gaps = skeleton.height_above_floor(clip.positions())
    hanging = np.lib.stride_tricks.sliding_window_view(gaps, 20).min(1) > 0.05
    return Endurance(frozen, float((gaps < -0.03).mean() + hanging.mean()), beyond_range(clip))
