"""A bundle, opened on a device."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from .devices import Device, DeviceName
from .manifest import ANSWERS, GRAPHS, TABLES, VOCABULARY, read_manifest

DEFAULT_BUNDLE = Path(__file__).parent.parent / "bundle"

_PIECE = 960  # tokens that the observer is given at a time
_OVERLAP = 32  # and on each side of those: more than its reach


class Reading(NamedTuple):
    """What the model makes of a text."""

    memory: np.ndarray  # [entries, 2 * layers, channels]: the keys and values that decoder steps attend to
    near: np.ndarray  # a score for each action, of how near the words come to it
    odds: list[np.ndarray]  # for each slot, a probability for each of the manifest's names


class Bundle:
    def __init__(self, folder: Path, device: DeviceName = "auto") -> None:
        self.manifest = manifest = read_manifest(folder)
        self.device = Device.choose(device, manifest.precision)
        self.sessions = {
            graph: self.device.open(folder, manifest, graph) for graph in GRAPHS if graph in manifest.graphs
        }
        self.vocabulary = Tokenizer.from_file(str(folder / VOCABULARY))
        self.answers = Tokenizer.from_file(str(folder / ANSWERS)) if "words" in self.sessions else self.vocabulary
        self.vocabulary.enable_truncation(manifest.text_tokens)
        self.vocabulary.encode_special_tokens = True  # a typed "[SEP]" is text like any other
        with np.load(folder / TABLES) as tables:
            self.opening: np.ndarray = tables["opening"]  # [tokens, depth]: standing still
            self.rest: np.ndarray = tables["rest"]  # the memory of a character that has nothing to do
            self._anchors: np.ndarray = tables["anchors"]  # a memory entry for each value of each slot
        self._first_anchors = np.cumsum([0, *map(len, manifest.names[:-1])])
        self.layers = self.rest.shape[1] // 2
        self.turns = manifest.graphs["reader"].inputs["history"].size(1)  # earlier ones that a text is read with

    def read(self, text: str, earlier: Sequence[Sequence[int]] = ()) -> Reading:
        """`earlier` holds the action, side, pace and gesture of earlier turns, the oldest first."""
        history = np.full((1, self.turns, len(self.manifest.names) - 1), -1)
        for age, values in enumerate(earlier[::-1][: self.turns]):
            history[0, age] = values
        inputs = {"ids": np.array([self.vocabulary.encode(text).ids]), "history": history}
        memory, near, *odds = (output[0] for output in self.sessions["reader"].run(None, inputs))
        return Reading(memory, near, odds)

    def recall(self, values: Sequence[int]) -> np.ndarray:
        """The memory for a meaning that no text stands behind, from a value of each slot."""
        return self._anchors[self._first_anchors + values]

    def observe(self, features: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Codes [tokens, depth] for the features of whole tokens, and the odds [tokens, values] of four slots."""
        if "observer" not in self.sessions:
            raise ValueError("this bundle cannot read motion: it only makes motion from text")
        patches = features.astype(np.float32).reshape(-1, self.manifest.frames_per_token, features.shape[1])
        pieces = []
        for start in range(0, len(patches), _PIECE):
            lead = min(start, _OVERLAP)
            piece = patches[None, start - lead : start + _PIECE + _OVERLAP]
            pieces.append(
                [x[0, lead : lead + _PIECE] for x in self.sessions["observer"].run(None, {"features": piece})]
            )
        codes, *odds = map(np.concatenate, zip(*pieces, strict=True))
        return codes, odds

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Features for a whole sequence of tokens [tokens, depth] at once, with nothing before it."""
        padded = np.concatenate([codes[[0] * self.manifest.reach], codes, codes[[-1] * self.manifest.lookahead]])
        return self.sessions["frames"].run(None, {"codes": padded[None]})[0][0]
