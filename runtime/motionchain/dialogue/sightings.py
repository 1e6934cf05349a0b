"""What the model sees in a clip."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..engine.bundle import Bundle
from ..motion import features
from ..motion.clip import Motion
from .labels import Label

_SHORTEST = 0.4  # seconds
_CHANGE = 7.0  # nats of evidence that it takes to believe in a change of action
_DOUBT = 1e-3  # added to every probability, so that no one token overrules its neighbours


class Sighting(NamedTuple):
    start: float  # seconds
    end: float
    label: Label | None  # None for motion that the model was not taught


class Seen(NamedTuple):
    sightings: list[Sighting]
    main: Label | None  # what the clip is a clip of
    codes: np.ndarray  # [tokens, depth]; the last token ends with the last frame
    place: np.ndarray  # x, z and heading of that frame


def watch(bundle: Bundle, motion: Motion) -> Seen:
    manifest = bundle.manifest
    if motion.seconds < _SHORTEST or len(motion) < 2:
        raise ValueError(f"a motion must last at least {_SHORTEST} s to be read; this one has {motion.seconds:.2f} s")
    if not (np.isfinite(motion.root).all() and np.isfinite(motion.rotations).all()):
        raise ValueError("the motion has positions or rotations that are not finite")
    length, stride = manifest.frames_per_token, motion.fps / manifest.fps
    count = max(1, round(len(motion) / stride / length)) * length
    motion = motion.sample(len(motion) - 1 - stride * np.arange(count)[::-1], manifest.fps)
    frames = features.to_features(motion)
    codes, odds = bundle.observe(frames)

    # A state is an action on one side, so that a left kick and then a right one are told apart.
    sided = np.array([False, *(traits.sided for traits in manifest.actions.values())])
    sides = np.where(sided[:, None], odds[1][:, None, 1:] / odds[1][:, None, 1:].sum(-1, keepdims=True), (1, 0))
    states = _steadiest(np.log(odds[0][..., None] * sides + _DOUBT).reshape(len(codes), -1))
    sightings, first, weights = [], 0, Counter[Label]()
    for state, run in groupby(states):
        end = first + len(list(run))
        means = [np.arange(len(sided)) == state // 2, *(slot[first:end].mean(0) for slot in odds[1:])]
        label = Label.likeliest(manifest, means) if state // 2 else None
        sightings.append(Sighting(first * length / manifest.fps, end * length / manifest.fps, label))
        if label:
            # A brief feat is what a capture was made for, more than the walking and standing around it.
            worth = 3 if manifest.actions[label.action].once else 1
            weights[label] += 0 if label.action == manifest.rest else worth * (end - first)
        first = end
    place = np.array([*motion.root[-1, ::2], features.heading(motion[-20:].world_rotations()[:, 0])[-1]])
    return Seen(sightings, max(weights, key=weights.__getitem__, default=None), codes, place)


def _steadiest(scores: np.ndarray) -> list[int]:
    """The best path through scores [tokens, states] when each change of state costs _CHANGE (Viterbi)."""
    total, leaders, changed = np.zeros(scores.shape[1]), [], []
    for row in scores:
        leaders.append(int(total.argmax()))
        changed.append(total < total[leaders[-1]] - _CHANGE)
        total = np.maximum(total, total[leaders[-1]] - _CHANGE) + row
    path = [int(total.argmax())]
    for leader, change in zip(leaders[:0:-1], changed[:0:-1], strict=True):
        path.append(leader if change[path[-1]] else path[-1])
    return path[::-1]
