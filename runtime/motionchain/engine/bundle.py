"""A bundle's three graphs, on ONNX Runtime."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from .manifest import GRAPHS, OPENING, VOCABULARY, read_manifest

DEFAULT_BUNDLE = Path(__file__).parent.parent / "bundle"


class Reading(NamedTuple):
    """What the model makes of a command."""

    meaning: np.ndarray  # [slots, width]: what later turns can refer to
    memory: np.ndarray  # the keys and values that decoder steps attend to
    odds: list[np.ndarray]  # for each slot, a probability for each of the manifest's names


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.manifest = manifest = read_manifest(folder)
        options = onnxruntime.SessionOptions()
        # A step is too small to share out: more threads gain little, and cost much when other programs run.
        options.intra_op_num_threads = 1
        self._reader, self._step, self._frames = (
            onnxruntime.InferenceSession(folder / f"{graph}.onnx", options, ["CPUExecutionProvider"])
            for graph in GRAPHS
        )
        self._vocabulary = Tokenizer.from_file(str(folder / VOCABULARY))
        self._vocabulary.enable_truncation(manifest.text_tokens)
        self._vocabulary.encode_special_tokens = True  # a typed "[SEP]" is text like any other
        with np.load(folder / OPENING) as opening:
            self.opening = dict(opening)
        self._history_shape = [int(size) for size in manifest.graphs["reader"].inputs["history"].shape]
        self.noise_shape = [int(size) for size in manifest.graphs["step"].inputs["noise"].shape[1:]]

    @property
    def turns(self) -> int:
        """How many earlier turns a command is read with."""
        return self._history_shape[1]

    def read(self, text: str, earlier: list[np.ndarray]) -> Reading:
        """`earlier` holds the meanings of up to `turns` turns, the oldest first."""
        history = np.zeros(self._history_shape, np.float32)
        for age, meaning in enumerate(reversed(earlier)):
            history[0, age] = meaning
        ids = np.array([self._vocabulary.encode(text).ids], np.int64)
        meaning, memory, *odds = (output[0] for output in self._reader.run(None, {"ids": ids, "history": history}))
        return Reading(meaning, memory, odds)

    def step(
        self, codes: np.ndarray, phase: np.ndarray, memory: np.ndarray, past: np.ndarray, noise: np.ndarray
    ) -> list[np.ndarray]:
        """One cached step for a batch: the next codes, whether the action has ended, and the new keys and values."""
        inputs = {"codes": codes, "phase": phase, "memory": memory, "past": past, "noise": noise}
        return self._step.run(["next_codes", "ended", "present"], inputs)

    def frames(self, codes: np.ndarray) -> np.ndarray:
        """Features [batch, frames, SIZE] for all but the first `reach` of the tokens [batch, tokens, depth]."""
        return self._frames.run(None, {"codes": codes})[0]
