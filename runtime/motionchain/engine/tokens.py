"""The rolling tokens of many characters, and the cached decoder step that adds to them.

Each character has a row. Token n of a row lives at n modulo the ring's length, so old tokens are simply written over.
"""

from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnxruntime import OrtValue

from .binding import BoundGraph, Pool
from .bundle import Bundle
from .devices import ENTRIES

_START, _STOP, _MOTION = 0, 1, -1  # text tokens that open and close an answer; in place of one, in a motion step
_LONGEST_ANSWER = 48  # text tokens
_NOISES = 2**16


class Progress(NamedTuple):
    """What the model says of each token of a batch."""

    reached: np.ndarray  # the commanded action has begun
    ended: np.ndarray  # it is over
    beats: np.ndarray  # [batch, frames] logits: the outward half of a repetition


def _hash(values: np.ndarray) -> np.ndarray:
    """SplitMix64's mixer."""
    values = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ values >> np.uint64(shift)) * np.uint64(factor)
    return values ^ values >> np.uint64(31)


@cache
def _gumbel(temperature: float, levels: int, codes: int) -> np.ndarray:
    """Overlapping draws [_NOISES, levels, codes]: picking one costs far less than making one."""
    uniform = (_hash(np.arange(_NOISES + levels * codes - 1)) + 0.5) / 2.0**64
    noise = (-temperature * np.log(-np.log(uniform))).astype(np.float32)
    return sliding_window_view(noise, levels * codes).reshape(_NOISES, levels, codes)


def slots_for(bundle: Bundle, kept: int) -> tuple[int, int]:
    """Of tokens and of memory entries, for a character that can go back `kept` tokens."""
    manifest, entries = bundle.manifest, bundle.manifest.graphs["step"].inputs["memory"].shape[1]
    longest = entries if isinstance(entries, int) else len(manifest.names) + manifest.text_tokens
    return max(manifest.window, manifest.reach + 1) + kept + manifest.lookahead + 1, longest


class Tokens:
    def __init__(self, bundle: Bundle, size: int, kept: int) -> None:
        self._bundle, self._manifest = bundle, bundle.manifest
        self._ring, self._longest = slots_for(bundle, kept)
        self._scribe = size  # one more row, which writes answers
        ports = self._manifest.graphs["step"].inputs
        self._cache = Pool(bundle, ports["cache"], (size + 1) * self._ring)
        self._memories = Pool(bundle, ports["memories"], (size + 1) * self._longest)
        self._step = BoundGraph(bundle, "step", {"cache": self._cache, "memories": self._memories}, record=size > 1)
        self._frames = BoundGraph(bundle, "frames", {}, record=size > 1)
        self._noise = _gumbel(self._manifest.temperature, ports["noise"].size(1), ports["noise"].size(2))
        self._codes = np.zeros((size + 1, self._ring, self._manifest.codes_per_token), np.int16)
        self._seeds = np.zeros(size + 1, np.uint64)
        self._first = np.zeros(size + 1, int)  # the first token that has keys and values
        self._entries = np.zeros(size + 1, int)

    def open(self, row: int, seed: int, codes: np.ndarray, memory: np.ndarray, read: int) -> None:
        """Start a row after these tokens, of which the decoder first reads the last `read`, under this memory."""
        indices = np.arange(-self._ring, 0)
        self._codes[row, indices] = codes[np.maximum(indices, -len(codes))]
        self._codes[row, : self._manifest.lookahead] = codes[-1]
        self._seeds[row], self._first[row] = _hash(np.array([seed], np.uint64))[0], -read
        self.instruct(row, memory)
        for index in range(-read, 0):
            self.run(np.array([row]), np.array([index]), np.array([self._manifest.oldest_phase]))

    def instruct(self, row: int, memory: np.ndarray) -> None:
        """Set what a row's next tokens are sampled under."""
        self._entries[row] = len(memory)
        values = OrtValue.ortvalue_from_numpy(memory, self._bundle.device.memory)
        self._memories.write(row * self._longest + np.arange(len(memory)), values)

    def sample(self, rows: np.ndarray, indices: np.ndarray, phases: np.ndarray) -> Progress:
        """One token for each row. It replaces any that had its index."""
        outputs = self.run(rows, indices, phases)
        codes, progress, beats = (outputs[name].numpy()[: len(rows)] for name in ("next_codes", "progress", "beats"))
        self._codes[rows, indices % self._ring] = codes
        return Progress(progress[:, 0] > 0, progress[:, 1] > 0, beats.copy())

    def window(self, rows: np.ndarray, indices: np.ndarray, reach: int) -> np.ndarray:
        """Codes [rows, reach + 1, depth], up to each row's token."""
        return self._codes[rows[:, None], (indices[:, None] + np.arange(-reach, 1)) % self._ring]

    def decode(self, rows: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Features [rows, frames, SIZE] of one token each.

        This is tokens-joint decoding: the window holds every token that these frames depend on, under any command.
        """
        ahead = self._manifest.lookahead
        codes = self.window(rows, indices + ahead, self._manifest.reach + ahead)
        return self._frames(codes=codes)["features"].numpy()[: len(rows)].copy()

    def write(self, memory: np.ndarray, voice: int) -> str:
        """The likeliest answer."""
        words = (word for word, _ in self.spell(memory, voice))
        return self._bundle.answers.decode(list(takewhile(_STOP.__ne__, words)))

    def spell(self, memory: np.ndarray, voice: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each next likeliest text token, and the logits that it won."""
        self.instruct(self._scribe, memory)
        row, phase, word = np.array([self._scribe]), np.array([self._manifest.speaking_phase + voice]), _START
        for index in range(_LONGEST_ANSWER):
            state = self.run(row, np.array([index]), phase, word)["state"].numpy()
            logits = self._bundle.sessions["words"].run(None, {"state": state})[0]
            yield (word := int(logits.argmax())), logits

    def run(
        self, rows: np.ndarray, indices: np.ndarray, phases: np.ndarray, word: int | np.ndarray = _MOTION
    ) -> dict[str, OrtValue]:
        """The step's outputs for these tokens. Their keys and values are kept; their codes are not."""
        past = indices[:, None] + np.arange(-self._manifest.window, 0)
        lengths = self._entries[rows, None]
        entries = np.arange(min(self._longest, -(-lengths.max() // ENTRIES) * ENTRIES))
        outputs = self._step(
            codes=self._codes[rows, (indices - 1) % self._ring],
            word=np.full(len(rows), word),
            phase=phases,
            past=np.where(past < self._first[rows, None], -1, rows[:, None] * self._ring + past % self._ring),
            memory=np.where(entries < lengths, rows[:, None] * self._longest + entries, -1),
            # Noise depends on the token's index alone, so it does not matter how far a stream had run before a cut.
            noise=self._noise[_hash(self._seeds[rows] + indices.astype(np.uint64)) % np.uint64(_NOISES)],
        )
        slots = np.full(outputs["present"].shape()[0], self._cache.spare)
        slots[: len(rows)] = rows * self._ring + indices % self._ring
        self._cache.write(slots, outputs["present"])
        return outputs
