"""Draw the next turn of a conversation, with the label that it comes to."""

import string
from typing import NamedTuple

import numpy as np

from ..corpus.repertoire import PACES, STAND, Label, forms, label_odds, repertoire
from .wordings import as_typed, expand, patterns, pick, word

DECLINED = Label("declined")


class Utterance(NamedTuple):
    text: str
    label: Label | None  # None when it depends on the conversation
    followup: str = ""  # a table of followups.toml
    side: str = ""


def draw_utterance(rng: np.random.Generator) -> Utterance:
    chance = rng.random()
    if chance < 0.12:
        kind, side = pick(list(patterns("followups*")), rng), pick(("left", "right"), rng)
        text = expand(pick(patterns("followups*")[kind]["train"], rng), rng, side=side)
        return Utterance(as_typed(text, rng), None, kind, side)
    if chance < 0.13:
        mash = ("".join(rng.choice(list(string.ascii_lowercase), rng.integers(3, 9))) for _ in range(rng.integers(4)))
        return Utterance(as_typed(" ".join(mash), rng), DECLINED)
    if chance < 0.23:
        text = expand(pick(patterns("declined*")["train"], rng), rng)
        if rng.random() < 0.25:
            text = expand(pick(patterns("frames*")[pick(("order", "aside"), rng)], rng), rng, text)
        return Utterance(as_typed(text, rng), DECLINED)
    label = draw_labels(1, rng)[0]
    return Utterance(as_typed(word(label, rng), rng), label)


def draw_labels(count: int, rng: np.random.Generator) -> list[Label]:
    labels = list(label_odds())
    return [labels[index] for index in rng.choice(len(labels), count, p=list(label_odds().values()))]


def resolve(utterance: Utterance, history: list[Label]) -> Label:
    """What an utterance asks for after these understood turns, the oldest first."""
    if utterance.label:
        return utterance.label
    actions = [label for label in history if label != STAND]
    if not actions:
        return DECLINED
    now, last = history[-1], actions[-1]
    pace = PACES.index(now.pace)
    match utterance.followup:
        case "faster":
            return _if_possible(now, pace=PACES[min(pace + 1, 2)]) if repertoire()[now.action].paced else DECLINED
        case "slower":
            return _if_possible(now, pace=PACES[max(pace - 1, 0)]) if repertoire()[now.action].paced else DECLINED
        case "normal_pace":
            return now._replace(pace="")
        case "again":
            return last
        case "first":
            return history[0]
        case "previous":
            return history[-2] if len(history) > 1 else DECLINED
    side = (
        utterance.side
        if utterance.followup == "named_side"
        else "right"
        if "left" in last.side + last.gesture
        else "left"
    )
    return _if_possible(last, gesture=f"wave {side}") if "wave" in last.gesture else _if_possible(last, side=side)


def _if_possible(label: Label, **change: str) -> Label:
    changed = label._replace(**change)
    return changed if changed in forms(label.action) else DECLINED
