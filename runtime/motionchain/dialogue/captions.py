"""Have the model say what a clip shows."""

from itertools import groupby
from typing import NamedTuple

from ..engine.crowd import Crowd
from ..engine.meaning import Kind, Voice
from .labels import Label
from .sightings import Seen

UNKNOWN = "A person does something that I do not know."


class Caption(NamedTuple):
    start: float  # seconds
    end: float
    action: str | None  # one of the controller's actions, or None for motion that the model was not taught
    text: str


def write(crowd: Crowd, label: Label, kind: str, voice: Voice) -> str:
    return crowd.tokens.write(crowd.bundle.recall(label.values(crowd.bundle.manifest, kind)), voice)


def caption(crowd: Crowd, seen: Seen) -> list[Caption]:
    labels = {label for _, _, label in seen.sightings}
    texts = {label: write(crowd, label, Kind.WHAT, Voice.SEEN) if label else UNKNOWN for label in labels}
    return [
        Caption(start, end, label and label.action.replace("_", " "), texts[label])
        for start, end, label in seen.sightings
    ]


def narrate(captions: list[Caption], rest: str) -> str:
    """As one sentence. The standing that a capture has around its actions is left out."""
    texts = [text for text, _ in groupby(part.text for part in [c for c in captions if c.action != rest] or captions)]
    return ", then ".join([texts[0][:-1], *(text.removeprefix("A person ")[:-1] for text in texts[1:])]) + "."
