"""One character's rolling tokens and frames, at the model's rate. It grows at one end, is forgotten at the other, and
can be cut back to any frame in between."""

from typing import NamedTuple

import numpy as np

from ..motion import features, skeleton
from ..motion.clip import Motion
from ..motion.footlock import UNLOCKED, FootLock, lock_feet
from ..motion.rotations import to_quaternion
from ..motion.steadying import steady
from .bundle import Bundle

_SEAM_FADE = 0.6  # the share of a seam that is left after each frame


class Token(NamedTuple):
    codes: np.ndarray  # [depth]
    cache: np.ndarray  # [layers, 1, channels]: its step's keys and values
    memory: np.ndarray  # of the command that it was sampled under
    next_phase: int


class Frame(NamedTuple):
    """A finished frame, and all that the next one is made from."""

    root: np.ndarray
    rotations: np.ndarray
    contacts: np.ndarray
    features: np.ndarray  # as decoded, plus the seam
    seam: np.ndarray  # what is left of the step between a token and the one that replaced it part-way
    steadied: np.ndarray | None
    place: np.ndarray  # x, z and heading, before foot locking
    lock: FootLock


class Timeline:
    """Tokens and frames are keyed by their index since the start. Those below 0 are the bundle's opening: a stand."""

    def __init__(self, bundle: Bundle, seed: int) -> None:
        self._bundle, self._manifest, self._seed = bundle, bundle.manifest, seed
        opening = bundle.opening
        self.tokens = {
            index: Token(codes, cache, opening["memory"], self._manifest.oldest_phase)
            for index, (codes, cache) in enumerate(
                zip(opening["codes"], opening["cache"], strict=True), -len(opening["codes"])
            )
        }
        nothing = np.zeros(features.SIZE)
        self._frames = {-1: Frame(nothing, nothing, nothing, nothing, nothing, None, np.zeros(3), UNLOCKED)}
        self.first = 0  # the oldest frame that can still be read or cut at
        self.end = 0  # one past the newest frame

    def command(self, memory: np.ndarray, frame: int) -> None:
        """Replace the frames from this one on: the token that holds it is sampled again, under the new command."""
        self.extend(frame)
        size = self._manifest.frames_per_token
        for index in range(frame, self.end):
            del self._frames[index]
        for index in range(frame // size, self.end // size):
            del self.tokens[index]
        self.end = frame
        self._grow(memory, phase=0)

    def extend(self, end: int) -> None:
        while self.end < end:
            last = self.tokens[self.end // self._manifest.frames_per_token - 1]
            self._grow(last.memory, last.next_phase)

    def forget(self, before: int) -> None:
        manifest, before = self._manifest, min(before, self.end)
        needed = max(manifest.window, manifest.reach)
        for index in range(self.first, before):
            del self._frames[index - 1]
        for index in range(self.first // manifest.frames_per_token, before // manifest.frames_per_token):
            del self.tokens[index - needed]
        self.first = max(self.first, before)

    def motion(self, first: int, end: int) -> Motion:
        self.extend(end)
        root, rotations, contacts = (np.array([self._frames[i][part] for i in range(first, end)]) for part in range(3))
        return Motion(root, rotations, contacts, self._manifest.fps)

    def decoded(self, first: int, end: int) -> np.ndarray:
        """Features [frames, SIZE] as they were before steadying and foot locking."""
        return np.array([self._frames[index].features for index in range(first, end)])

    def _grow(self, memory: np.ndarray, phase: int) -> None:
        index, kept = divmod(self.end, self._manifest.frames_per_token)
        self.tokens[index] = self._sample(index, memory, phase)
        # Tokens-joint decoding: the window holds every token that this one's frames depend on, under any command.
        window = np.array([[self.tokens[i].codes for i in range(index - self._manifest.reach, index + 1)]])
        self._finish(self._bundle.frames(window)[0], kept)

    def _sample(self, index: int, memory: np.ndarray, phase: int) -> Token:
        manifest = self._manifest
        past = np.concatenate([self.tokens[i].cache for i in range(index - manifest.window, index)], axis=1)
        # Noise depends on the token's index alone, so it does not matter how far ahead a stream had run before a cut.
        uniform = np.random.default_rng([self._seed, index]).random(self._bundle.noise_shape, np.float32)
        noise = -manifest.temperature * np.log(-np.log(uniform + 1e-20))
        previous = self.tokens[index - 1].codes
        (codes,), (ended,), (cache,) = self._bundle.step(
            previous[None], np.array([phase]), memory[None], past[None], noise[None]
        )
        over = ended or phase == manifest.ended_phase
        return Token(codes, cache, memory, manifest.ended_phase if over else min(phase + 1, manifest.oldest_phase))

    def _finish(self, decoded: np.ndarray, kept: int) -> None:
        """Add a token's frames, of which the first `kept` are already there from the token that it replaces."""
        last = self._frames[self.end - 1]
        seam = last.features - decoded[kept - 1] if kept else last.seam
        seams = seam * _SEAM_FADE ** np.arange(1, len(decoded) - kept + 1)[:, None]
        frames = decoded[kept:] + seams
        steadied = steady(last.steadied, frames)
        root, world, headings = features.place(steadied, last.place)
        places = np.stack([root[:, 0], root[:, 2], headings], axis=-1)
        contacts = frames[:, features.CONTACTS] > 0.5
        root, world, locks = lock_feet(last.lock, root, world, contacts, self._manifest.fps)
        contacts = contacts & ~np.tile([lock.stepping for lock in locks], 2)
        rotations = to_quaternion(skeleton.to_local(world))
        for frame in zip(root, rotations, contacts, frames, seams, steadied, places, locks, strict=True):
            self._frames[self.end] = Frame(*frame)
            self.end += 1
