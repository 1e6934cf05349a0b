"""The actions that the model is taught, and the labels made from them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

DATA = Path(__file__).parent.parent / "data"

SIDES = ("", "left", "right")
PACES = ("slow", "", "fast")


class Action(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One table of repertoire.toml."""

    about: str
    once: bool = False  # it happens once, and is followed by the nearest of `then`
    then: tuple[str, ...] = ("stand",)
    side: str = ""  # what left and right mean, if anything
    paced: bool = False  # it has a slow and a fast form
    speeds: tuple[float, ...] = ()  # m/s at each pace, for gaits captured at several
    weight: float = 1  # how often training draws it
    bends: str = ""  # the straight gait that it is made from, by turning `degrees` a second
    degrees: float = 0  # without `bends`: the angle that a turn is scaled to
    free_arms: bool = False  # a gesture can be laid over it


class Label(NamedTuple):
    """What a command asks for."""

    action: str
    side: str = ""
    pace: str = ""
    gesture: str = ""


STAND = Label("stand")
GESTURES = {"wave left": Label("wave", "left"), "wave right": Label("wave", "right"), "hands up": Label("hands_up")}


@cache
def repertoire() -> dict[str, Action]:
    return msgspec.toml.decode((DATA / "repertoire.toml").read_bytes(), type=dict[str, Action])


def forms(name: str) -> list[Label]:
    """Every label of one action."""
    action = repertoire()[name]
    return [
        Label(name, side, pace, gesture)
        for side in (SIDES[1:] if action.side else [""])
        for pace in (PACES if action.paced else [""])
        for gesture in (["", *GESTURES] if action.free_arms else [""])
    ]


@cache
def label_odds() -> dict[Label, float]:
    """How often training draws each label. An action's plain form comes up most."""
    odds: dict[Label, float] = {}
    for name, action in repertoire().items():
        shares = {form: (0.35 if form.pace else 1) * (0.1 if form.gesture else 1) for form in forms(name)}
        odds |= {form: action.weight * share / sum(shares.values()) for form, share in shares.items()}
    total = sum(odds.values())
    return {label: share / total for label, share in odds.items()}
