"""The actions that the model is taught, and the labels made from them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

DATA = Path(__file__).parent.parent / "data"

SIDES = ("", "left", "right")
PACES = ("slow", "", "fast")


class Action(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One table of repertoire.toml."""

    about: str
    once: bool = False  # it happens once, and is followed by one of `then`: the one it interrupted, or the nearest
    then: tuple[str, ...] = ("stand",)
    side: str = ""  # what left and right mean, if anything
    paced: bool = True  # it has a slow and a fast form
    speeds: tuple[float, ...] = ()  # m/s at each pace, for gaits captured at several
    weight: float = 1  # how often training draws it
    bends: str = ""  # the straight gait that it is made from, by turning `degrees` a second
    degrees: float = 0  # without `bends`: the angle that a turn is scaled to
    free_arms: bool = False  # a gesture can be laid over it
    gesture: bool = False  # its arms can be laid over another action
    beat: str = ""  # the signal in beats.py by which its repetitions are counted


class Label(NamedTuple):
    """What a turn asks for, or asks about."""

    action: str
    side: str = ""
    pace: str = ""
    gesture: str = ""
    kind: str = ""  # one of the runtime's KINDS


STAND = Label("stand")
DECLINED = Label("declined")


@cache
def repertoire() -> dict[str, Action]:
    return msgspec.toml.decode((DATA / "repertoire.toml").read_bytes(), type=dict[str, Action])


@cache
def gestures() -> dict[str, Label]:
    """By the name that a label's `gesture` has, such as "wave left"."""
    labels = [Label(name, side) for name, action in repertoire().items() if action.gesture for side in _sides(action)]
    return {f"{label.action} {label.side}".strip(): label for label in labels}


def _sides(action: Action) -> tuple[str, ...]:
    return SIDES[1:] if action.side else SIDES[:1]


@cache
def forms(name: str) -> list[Label]:
    """Every label of one action."""
    action = repertoire()[name]
    return [
        Label(name, side, pace, gesture)
        for side in _sides(action)
        for pace in (PACES if action.paced else [""])
        for gesture in (["", *gestures()] if action.free_arms else [""])
    ]


@cache
def label_odds() -> dict[Label, float]:
    """How often training draws each label. An action's plain form comes up most."""
    odds: dict[Label, float] = {}
    for name, action in repertoire().items():
        shares = {form: _share(form) for form in forms(name)}
        odds |= {form: action.weight * share / sum(shares.values()) for form, share in shares.items()}
    total = sum(odds.values())
    return {label: share / total for label, share in odds.items()}


def _share(form: Label) -> float:
    gesture = 0.022 * repertoire()[gestures()[form.gesture].action].weight ** 0.7 if form.gesture else 1
    return gesture * (0.35 if form.pace else 1)


@cache
def _draws(action: str) -> tuple[list[Label], np.ndarray]:
    labels = forms(action) if action else list(label_odds())
    bounds = np.cumsum([label_odds()[label] for label in labels])
    return labels, bounds / bounds[-1]


def draw_label(rng: np.random.Generator, action: str = "") -> Label:
    """Of this action, or of any."""
    labels, bounds = _draws(action)
    return labels[bounds.searchsorted(rng.random())]
