"""How alike the motions of two actions are. Editing pairs are found by it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from motionchain.motion.features import CONTACTS, STEP
from motionchain.motion.skeleton import INDEX, pair

from .captures import FPS
from .repertoire import repertoire
from .streams import Stream
from .takes import joint_positions

_TRAVELLING = 0.25  # m/s
_WEIGHTS = np.array([0.25, 2, 2, 1, 0.5, 1, 0.3])  # of the traits


class Likeness:
    """Compares posture, how the limbs move, and speed. Side and direction do not count: an edit changes those."""

    def __init__(self, streams: Sequence[Stream]) -> None:
        parts = defaultdict(list)
        for stream in streams[:400]:
            for turn, following in zip(stream.turns, stream.turns[1:], strict=False):
                frames = stream.frames[turn.arrival : min(turn.end, following.start)]
                if len(frames) >= FPS // 2 and not (turn.label.gesture or turn.label.pace):
                    parts[turn.label.action].append(_traits(frames.astype(float)))
        self._traits = {name: np.median(traits, axis=0) for name, traits in parts.items()}
        travelling = {"walk", *(name for name, traits in self._traits.items() if traits[0] > _TRAVELLING)}
        self.gaits = sorted(name for name in travelling if not repertoire()[name].once)

    def distance(self, a: str, b: str) -> float:
        if a not in self._traits or b not in self._traits:
            return 0 if a == b else np.inf
        one_shot_or_not = repertoire()[a].once != repertoire()[b].once
        return float(np.linalg.norm((self._traits[a] - self._traits[b]) * _WEIGHTS)) + one_shot_or_not

    def nearest(self, action: str, candidates: Sequence[str]) -> str:
        return min(candidates, key=lambda candidate: self.distance(action, candidate))


def _traits(frames: np.ndarray) -> np.ndarray:
    """Speed; time in the air; heights of the head, the higher hand and foot; the hands' reach and speed."""
    points = joint_positions(frames)
    hands, feet = points[:, pair("Hand")], points[:, pair("Foot")]
    return np.array(
        [
            np.linalg.norm(frames[:, STEP].mean(0)) * FPS,
            1 - frames[:, CONTACTS].any(1).mean(),
            points[:, INDEX["Head"], 1].mean(),
            np.percentile(hands[..., 1].max(1), 80),
            feet[..., 1].max(),
            hands[..., 2].max(),
            np.median(np.linalg.norm(np.diff(hands, axis=0), axis=-1).max(1)) * FPS,
        ]
    )
