"""The entry point of the Python API."""

import re
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Self

from .character import OPEN_ENDED, Character
from .clip import Clip
from .dialogue.captions import Caption, caption, narrate
from .dialogue.sightings import watch
from .engine.bundle import DEFAULT_BUNDLE, Bundle
from .engine.crowd import Crowd
from .engine.devices import DeviceName
from .engine.manifest import FILES, MANIFEST, Traits
from .motion.clip import Motion


class NotUnderstood(UserWarning):
    """A command in `generate` was declined, and the character carried on."""


class Controller:
    """A loaded model. Any number of characters share it."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @classmethod
    def load(cls, source: str | PathLike[str] | None = None, device: DeviceName = "auto") -> Self:
        """The bundled model, the bundle in a folder, or one on the Hugging Face hub, named as "owner/name"."""
        if source is None:
            return cls(Bundle(DEFAULT_BUNDLE, device))
        if Path(source).is_dir():
            return cls(Bundle(Path(source), device))
        if not (isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)) or Path(source).parent.is_dir():
            raise FileNotFoundError(f"there is no folder {source}")
        import huggingface_hub  # slow to import, and rarely needed

        try:
            folder = huggingface_hub.snapshot_download(source, allow_patterns=[MANIFEST, *FILES])
        except (OSError, ValueError) as error:
            raise FileNotFoundError(f"{source} is no folder, and could not be fetched from the hub: {error}") from None
        return cls(Bundle(Path(folder), device))

    @property
    def actions(self) -> dict[str, Traits]:
        """The repertoire: what the model was taught, by name."""
        return {name.replace("_", " "): traits for name, traits in self.bundle.manifest.actions.items()}

    def character(self, seed: int | None = None, fps: float = 30, start: Motion | None = None) -> Character:
        """Without a seed, one is drawn; `character.seed` tells it. With a clip as `start`, it carries that on."""
        return Character(Crowd(self.bundle, 1), seed, fps, start)

    def generate(
        self,
        commands: str | Sequence[str],
        seconds: float | None = None,
        seed: int | None = None,
        fps: float = 30,
        start: Motion | None = None,
    ) -> Clip:
        """One conversation, with `seconds` for each turn. Warns `NotUnderstood` of any that it declines.

        By default a command lasts for the time that it states, or until it is done, or else 4 s.
        """
        if not (texts := [commands] if isinstance(commands, str) else commands):
            raise ValueError("give at least one command")
        character, parts = self.character(seed, fps, start), []
        for text in texts:
            if not (reply := character.say(text)).understood:
                warnings.warn(f"{text!r}: {reply.text}", NotUnderstood, stacklevel=2)
            if seconds is None and reply.moved:
                parts.append(character.finish())
            else:
                parts.append(character.advance(OPEN_ENDED if seconds is None else seconds))
        return Clip.concatenate(parts)

    def captions(self, motion: Motion) -> list[Caption]:
        """A sentence for each stretch of a clip."""
        return caption(Crowd(self.bundle, 1), watch(self.bundle, motion))

    def describe(self, motion: Motion) -> str:
        """A sentence for the whole of a clip."""
        return narrate(self.captions(motion), self.bundle.manifest.rest)
