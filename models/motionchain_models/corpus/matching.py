"""Choose where to cut from one take to the next, by the likeness of their poses.

The captures hold few changes of action, so training data is made by motion matching. None of this runs in the product.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .captures import FPS
from .repertoire import Label, repertoire
from .takes import Take

# Costs, in the units of a squared distance between keys.
_WAITING = 0.4 / FPS  # a frame of the old action after the command
_LINKING = 0.09 / FPS  # a frame of a link
_CUT = 0.03
_VARIETY = 0.05  # the most that chance adds to a take
_NEVER = 1e3
_PATIENCE = 14  # frames of the old action among which a cut is sought


class Cut(NamedTuple):
    leave: int  # the last frame played of the old take
    take: Take
    enter: int  # the frame of the new take that stands in for it
    distance: float
    arrived: bool  # False for a link on the way
    cost: float


@dataclass(frozen=True)
class _Entries:
    """Frames at which takes may be entered."""

    takes: list[Take]
    owner: np.ndarray
    frame: np.ndarray
    keys: np.ndarray
    squares: np.ndarray

    @staticmethod
    def of(takes: list[Take], share: float, most: int = 10_000) -> "_Entries":
        counts = [max(1, min(most, int(share * (len(take) - 2)))) for take in takes]
        keys = np.concatenate([take.keys[:count] for take, count in zip(takes, counts, strict=True)])
        frames = np.concatenate([np.arange(count) for count in counts])
        return _Entries(takes, np.repeat(np.arange(len(takes)), counts), frames, keys, np.vecdot(keys, keys))

    def distances(self, keys: np.ndarray) -> np.ndarray:
        """Squared, [keys, entries]."""
        return np.maximum(np.vecdot(keys, keys)[:, None] - 2 * keys @ self.keys.T + self.squares, 0)

    def best(self, take: Take, leave: np.ndarray, leaving: np.ndarray, entering: np.ndarray, arrived: bool) -> Cut:
        distances = self.distances(take.keys[leave])
        costs = distances + leaving[:, None] + entering
        row, entry = np.unravel_index(costs.argmin(), costs.shape)
        target = self.takes[self.owner[entry]]
        return Cut(leave[row], target, self.frame[entry], distances[row, entry] ** 0.5, arrived, costs[row, entry])


class Matcher:
    def __init__(self, takes: dict[Label, list[Take]], links: list[Take]) -> None:
        once = {label: repertoire()[label.action].once for label in takes}
        self._starts = {
            label: _Entries.of(own, 0.2, 4) if once[label] else _Entries.of(own, 0.65) for label, own in takes.items()
        }
        self._loops = {label: _Entries.of(own, 0.35) for label, own in takes.items() if not once[label]}
        self._links = entries = _Entries.of(links, 0.8)
        playing = _CUT + _LINKING * (np.array([len(link) for link in links])[entries.owner] - entries.frame)
        ends = np.stack([link.keys[-1] for link in links])
        onward = entries.distances(ends) + playing
        # For each label, the cost of reaching it from each entry of a link, through up to three more links.
        self._routes = {}
        for label, starts in self._starts.items():
            left = starts.distances(ends).min(1)
            for _ in range(3):
                left = np.minimum(left, (onward + left[entries.owner]).min(1))
            self._routes[label] = playing + left[entries.owner]

    def toward(self, label: Label, take: Take, frame: int, rng: np.random.Generator) -> Cut:
        """The next cut on the way to a label, at or soon after this frame of the take being played."""
        free = frame + np.flatnonzero(~take.committed[frame:])
        leave = free[:_PATIENCE] if len(free) else np.array([len(take) - 1])
        waiting = _WAITING * (leave - frame)
        starts, links = self._starts[label], self._links
        direct = starts.best(take, leave, waiting, _VARIETY * rng.random(len(starts.takes))[starts.owner], True)
        chance = _VARIETY * rng.random(len(links.takes))
        if take in links.takes and frame == len(take) - 1:
            chance[links.takes.index(take)] = _NEVER
        return min(
            direct, links.best(take, leave, waiting, self._routes[label] + chance[links.owner], False), key=_cost
        )

    def again(self, label: Label, take: Take, frame: int, rng: np.random.Generator) -> Cut:
        """The cut that keeps a continuous action going, late in this take and if possible back into it."""
        leave = np.arange(max(frame, int(0.65 * len(take)), len(take) - 30), len(take))
        loops = self._loops[label]
        staying = np.array([other is take for other in loops.takes])
        chance = 0.3 * _VARIETY * rng.random(len(staying)) + _CUT * ~staying
        return loops.best(take, leave, np.zeros(len(leave)), chance[loops.owner], True)


def _cost(cut: Cut) -> float:
    return cut.cost
