"""The paper's three ways to follow one motion with the next, on the model's raw output."""

from enum import StrEnum

import numpy as np

from motionchain.dialogue.sightings import watch
from motionchain.engine.bundle import Bundle
from motionchain.engine.tokens import Tokens
from motionchain.motion import features
from motionchain.motion.clip import Motion


class Strategy(StrEnum):
    INDEPENDENT = "independent"  # the second motion is sampled and decoded by itself
    PAST_CONDITION = "past-condition"  # its tokens are sampled after the first's, and decoded by themselves
    TOKENS_JOINT = "tokens-joint"  # they are also decoded together with the first's: this is what the runtime does


def compose(bundle: Bundle, first: Motion, text: str, count: int, strategy: Strategy, seed: int = 0) -> Motion:
    """The first motion as its tokens decode, and then `count` tokens for the text. It starts at the origin."""
    manifest, codes, row = bundle.manifest, watch(bundle, first).codes, np.array([0])
    tokens, memory = Tokens(bundle, 1, kept=count), bundle.read(text).memory
    if strategy == Strategy.INDEPENDENT:
        tokens.open(0, seed, bundle.opening, memory, read=0)
    else:
        tokens.open(0, seed, codes, memory, read=min(len(codes) - 1, manifest.window))
    for index in np.arange(count)[:, None]:
        tokens.sample(row, index, np.minimum(index, manifest.oldest_phase))
    second = tokens.window(row, np.array([count - 1]), count - 1)[0].astype(int)
    parts = [np.concatenate([codes, second])] if strategy == Strategy.TOKENS_JOINT else [codes, second]
    return features.from_features(np.concatenate([bundle.decode(part) for part in parts]), manifest.fps)
