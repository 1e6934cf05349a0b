"""Build multi-turn data: put an utterance after earlier turns, and work out the label that it then comes to."""

import re
from collections.abc import Callable

import numpy as np

from motionchain.engine.meaning import Kind

from ..corpus.likeness import Likeness
from ..corpus.repertoire import DECLINED, PACES, STAND, Label, draw_label, gestures, repertoire
from .utterances import Utterance
from .wordings import DEFAULT_SIDE, patterns, pick

_PAST = re.compile(r"\b(did|was|were|just)\b")
_OPPOSITE = {"left": "right", "right": "left"}


class Dialogues:
    def __init__(self, likeness: Likeness, turns: int) -> None:
        self._turns = turns
        # The editing pairs: for each manner, what each action becomes. It is the most similar motion in that manner.
        self.edits: dict[str, dict[str, str]] = {}
        for manner, table in patterns("edits").items():
            sources = [
                name for of in table.get("of", ["gaits"]) for name in (likeness.gaits if of == "gaits" else [of])
            ]
            self.edits[manner] = {name: likeness.nearest(name, table["actions"]) for name in sources + table["actions"]}

    def earlier_turns(self, said: Utterance, rng: np.random.Generator) -> list[Label]:
        """Random tasks, the oldest first. More often than by chance, one is what the utterance can refer to."""
        count = min(rng.geometric(0.2) - (rng.random() < 0.5), self._turns)
        turns = [STAND if rng.random() < 0.08 else draw_label(rng) for _ in range(count)]
        if turns and said.refers and rng.random() < 0.65:
            named = said.refers in ("ask_named", "named_again", "named_other")
            turns[-min(rng.geometric(0.4 if named else 0.85), count)] = self._referent(said, rng)
        return turns

    def _referent(self, said: Utterance, rng: np.random.Generator) -> Label:
        laid_over = [name for name, gesture in gestures().items() if gesture.action == said.label.action]
        if said.refers == "edit":
            return draw_label(rng, pick(list(self.edits[said.label.action]), rng))
        if said.refers == "also" or (laid_over and said.refers == "named_other" and rng.random() < 0.6):
            gait = _draw_until(lambda label: repertoire()[label.action].free_arms, rng)
            return gait._replace(gesture=pick(laid_over, rng)) if laid_over else gait
        if said.refers in ("other_side", "named_side") or (said.label.kind == Kind.SIDE and not said.label.action):
            return _draw_until(lambda label: bool(_side(label)), rng)
        return draw_label(rng, said.label.action)

    def resolve(self, said: Utterance, history: list[Label]) -> Label:
        """What an utterance asks for after these turns, the oldest first."""
        label, moves = said.label, [turn for turn in history if turn != STAND]
        now, last = (history or [STAND])[-1], (moves or [STAND])[-1]
        named = [turn for turn in history if turn.action == label.action]
        if said.refers.startswith("ask_"):
            return _asked_about(said, history, named, last)._replace(kind=label.kind)
        match said.refers:
            case "":
                return label
            case "also":
                free = repertoire()[now.action].free_arms
                return now._replace(gesture=label.gesture) if free else gestures()[label.gesture]
            case "edit":
                return self._edited(last, label.action)
            case "continue":
                # A turn is made on the way, so it is not what goes on.
                return [Label("walk"), *(turn for turn in moves if len(repertoire()[turn.action].then) == 1)][-1]
            case "named_again":
                plain = Label(label.action, DEFAULT_SIDE if repertoire()[label.action].side else "")
                return named[-1]._replace(kind=Kind.AGAIN) if named else plain
            case "named_other":
                earlier = now if _gesture(now) == label.action else [Label(label.action, DEFAULT_SIDE), *named][-1]
                return _on_side(earlier, _OPPOSITE[_side(earlier)])
        if not moves:
            return DECLINED
        match said.refers:
            case "faster" | "slower":
                pace = PACES[np.clip(PACES.index(now.pace) + (1 if said.refers == "faster" else -1), 0, 2)]
                return now._replace(pace=pace, kind=Kind.AGAIN) if repertoire()[now.action].paced else DECLINED
            case "normal_pace":
                return now._replace(pace="")
            case "again":
                return last._replace(kind=Kind.AGAIN)
            case "first":
                return history[0]._replace(kind=Kind.AGAIN)
            case "previous":
                return history[-2]._replace(kind=Kind.AGAIN) if len(history) > 1 else DECLINED
        return _on_side(last, label.side if said.refers == "named_side" else _OPPOSITE.get(_side(last), "left"))

    def _edited(self, last: Label, manner: str) -> Label:
        target = patterns("edits")[manner]["actions"][0] if last == STAND else self.edits[manner].get(last.action)
        if not target:
            return DECLINED
        action = repertoire()[target]
        side = (last.side or DEFAULT_SIDE) if action.side else ""
        return Label(target, side, last.pace if action.paced else "", last.gesture if action.free_arms else "")


def _asked_about(said: Utterance, history: list[Label], named: list[Label], last: Label) -> Label:
    if said.refers == "ask_named":
        return named[-1] if named else Label(said.label.action)
    if not history or said.label.kind == Kind.ABILITIES:
        return STAND
    if said.refers != "ask_last":
        return history[0] if said.refers == "ask_first" else history[-2:][0]
    present = said.label.kind in (Kind.WHAT, Kind.PACE, Kind.DIRECTION) and not _PAST.search(said.text)
    return history[-1] if present else last


def _draw_until(fits: Callable[[Label], bool], rng: np.random.Generator) -> Label:
    while not fits(label := draw_label(rng)):
        pass
    return label


def _gesture(label: Label) -> str:
    return gestures()[label.gesture].action if label.gesture else ""


def _side(label: Label) -> str:
    return (label.gesture and gestures()[label.gesture].side) or label.side


def _on_side(label: Label, side: str) -> Label:
    if label.gesture and gestures()[label.gesture].side:
        return label._replace(gesture=f"{_gesture(label)} {side}", kind=Kind.AGAIN)
    return label._replace(side=side, kind=Kind.AGAIN) if label.side else DECLINED
