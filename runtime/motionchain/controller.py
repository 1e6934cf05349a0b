"""The entry point of the Python API."""

import re
import secrets
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Self

from .character import Character
from .clip import Clip
from .engine.bundle import DEFAULT_BUNDLE, Bundle
from .engine.manifest import FILES, MANIFEST


class NotUnderstood(UserWarning):
    """A command in `generate` was declined, and the character carried on."""


class Controller:
    """A loaded model. Any number of characters share it."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @classmethod
    def load(cls, source: str | PathLike[str] | None = None) -> Self:
        """The bundled model, the bundle in a folder, or one on the Hugging Face hub, named as "owner/name"."""
        if source is None:
            return cls(Bundle(DEFAULT_BUNDLE))
        if Path(source).is_dir():
            return cls(Bundle(Path(source)))
        if not (isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)) or Path(source).parent.is_dir():
            raise FileNotFoundError(f"there is no folder {source}")
        import huggingface_hub  # slow to import, and rarely needed

        try:
            folder = huggingface_hub.snapshot_download(source, allow_patterns=[MANIFEST, *FILES])
        except (OSError, ValueError) as error:
            raise FileNotFoundError(f"{source} is no folder, and could not be fetched from the hub: {error}") from None
        return cls(Bundle(Path(folder)))

    @property
    def actions(self) -> list[str]:
        """The names of the actions that the model was taught."""
        return [name.replace("_", " ") for name in self.bundle.manifest.names[0][1:]]

    def character(self, seed: int | None = None, fps: float = 30) -> Character:
        """Without a seed, one is drawn; `character.seed` tells it."""
        if seed is not None and seed < 0:
            raise ValueError(f"seed must not be negative, not {seed}")
        return Character(self.bundle, secrets.randbits(31) if seed is None else seed, fps)

    def generate(
        self, commands: str | Sequence[str], seconds: float = 4, seed: int | None = None, fps: float = 30
    ) -> Clip:
        """One conversation, with `seconds` for each command. Warns `NotUnderstood` of any that it declines."""
        if not (texts := [commands] if isinstance(commands, str) else commands):
            raise ValueError("give at least one command")
        character, parts = self.character(seed, fps), []
        for text in texts:
            if not (reply := character.say(text)).understood:
                warnings.warn(f"{text!r}: {reply.text}", NotUnderstood, stacklevel=2)
            parts.append(character.advance(seconds))
        return Clip.concatenate(parts)
