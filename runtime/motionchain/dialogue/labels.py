"""A meaning, as the names that the model gives for its slots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine.manifest import Manifest


class Label(NamedTuple):
    action: str
    side: str = ""
    pace: str = ""
    gesture: str = ""

    @staticmethod
    def likeliest(manifest: Manifest, odds: Sequence[np.ndarray]) -> "Label":
        """Of the actions that the model knows. Slots that the action has no use for are left empty."""
        action = manifest.names[0][1 + int(odds[0][1:].argmax())]
        traits = manifest.actions[action]
        side = manifest.names[1][1 + int(odds[1][1:].argmax())] if traits.sided else ""  # a sided action needs one
        pace, gesture = (manifest.names[slot][odds[slot].argmax()] for slot in (2, 3))
        return Label(action, side, pace if traits.paced else "", gesture if traits.free_arms else "")

    def values(self, manifest: Manifest, *kind: str) -> list[int]:
        """Each slot's place in the manifest's names."""
        return [names.index(name) for names, name in zip(manifest.names, (*self, *kind), strict=False)]

    def __str__(self) -> str:
        parts = self.action, self.side, self.pace, self.gesture and f"and {self.gesture}"
        return ", ".join(filter(None, parts)).replace("_", " ")
