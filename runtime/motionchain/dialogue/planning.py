"""Turn commands and their amounts into cues."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine.bundle import Bundle
from ..engine.manifest import Traits
from ..engine.plans import NEVER, Cue
from .amounts import Amount
from .labels import Label

_HOLD = 2.0  # seconds that a sequence stays with a continuous action, once the body has reached it
_BRIEF = 0.5  # the same for standing, and for a posture that is repeated


class Order(NamedTuple):
    label: Label
    memory: np.ndarray
    amount: Amount
    repeating: bool

    def __str__(self) -> str:
        seconds, count, in_steps, delay = self.amount
        unit = ("step" if in_steps else "time") + "s" * (count > 1)
        parts = self.label, count and f"{count} {unit}", seconds and f"{seconds:g} s", delay and f"in {delay:g} s"
        return ", ".join(map(str, filter(None, parts)))


def applicable(amount: Amount, traits: Traits) -> Amount:
    """A gait is counted in steps only, and a time overrules a count."""
    fits = (
        traits.counted == "steps" or (traits.counted and not traits.once)
        if amount.in_steps
        else traits.counted != "steps"
    )
    return amount if fits and not amount.seconds else amount._replace(times=0, in_steps=False)


def resting(bundle: Bundle, hold: float = 0) -> Cue:
    once = bundle.manifest.actions[bundle.manifest.rest].once
    return Cue(bundle.rest, once, NEVER * once, hold=round(hold * bundle.manifest.fps), implied=True)


def plan(bundle: Bundle, orders: Sequence[Order]) -> list[list[Cue]]:
    """The cues for each order. A character that has done all that it was told to comes to rest."""
    manifest, cues = bundle.manifest, []
    for order, following in zip(orders, [*orders[1:], None], strict=True):
        traits, count = manifest.actions[order.label.action], order.amount.times
        seconds = order.amount.seconds or (following.amount.delay if following else 0)
        if order.repeating and following and not count:
            seconds = seconds or 2 * _HOLD
        if seconds:
            own = [
                Cue(
                    order.memory,
                    traits.once and bool(order.amount.seconds or order.repeating),
                    frames=max(1, round(seconds * manifest.fps)),
                )
            ]
        elif traits.once or (count and traits.counted):
            own = [Cue(order.memory, traits.once, count or (NEVER if order.repeating else 1))]
        elif count:
            own = [
                cue
                for _ in range(count)
                for cue in (Cue(order.memory, hold=round(_BRIEF * manifest.fps)), resting(bundle, _BRIEF))
            ][:-1]
        else:
            hold = _BRIEF if order.label.action == manifest.rest else _HOLD
            own = [Cue(order.memory, hold=round(hold * manifest.fps) if following else 0)]
        cues.append(own)
    if seconds or (count and not traits.once) or manifest.ended_phase is None:
        cues[-1].append(resting(bundle))
    return cues
