"""The captions and answers that the decoder is taught to write, from data/phrases.toml."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import msgspec

from motionchain.engine.meaning import QUESTIONS, Kind, Voice

from ..corpus.repertoire import DATA, STAND, Label, gestures, label_odds

_ADVERBS = {"slow": "slowly", "": "", "fast": "quickly"}
_ABILITIES = "I can walk, run, jump, sit, wave, fight, dance, play sports and more. Tell me what to do."


class Phrases(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    verb: tuple[str, str, str, str]  # walk, walking, walks, walked
    direction: str
    names: list[str]
    gerunds: list[str]  # patterns, as users would type them
    purpose: str
    body: str
    how: str
    side: str = ""


@cache
def phrases() -> dict[str, Phrases]:
    return msgspec.toml.decode((DATA / "phrases.toml").read_bytes(), type=dict[str, Phrases])


def _predicates(label: Label, my: str) -> list[str]:
    """In the four forms of a verb."""
    own = phrases()[label.action]
    gesture = label.gesture and f"while {_predicates(gestures()[label.gesture], my)[1]}"
    rest = (label.side and own.side, _ADVERBS[label.pace], gesture)
    return [" ".join(filter(None, (verb, *rest))).format(my=my, side=label.side) for verb in own.verb]


def answer(label: Label, voice: Voice) -> str:
    """To the question `label.kind`, about the rest of the label."""
    own, my = phrases()[label.action], "their" if voice >= Voice.SEEN else "my"
    if label.kind in (Kind.PURPOSE, Kind.BODY, Kind.HOW):
        return getattr(own, label.kind)
    if label.kind == Kind.ABILITIES:
        return _ABILITIES
    if voice == Voice.NEVER and label.action == STAND.action:
        voice = Voice.NOW  # a character stands until it is told something
    do, doing, does, did = _predicates(Label(label.action) if voice in (Voice.NEVER, Voice.UNSEEN) else label, my)
    no = "No, " if label.kind == Kind.WHETHER else ""
    if voice == Voice.NEVER:
        return f"{no}I have not been {doing}."
    if voice == Voice.UNSEEN:
        return f"{no}{'the' if no else 'The'} person does not {do}."

    match label.kind:
        case Kind.WHAT:
            choices = f"I am {doing}.", f"I {did}.", f"A person {does}."
        case Kind.WHETHER:
            choices = f"Yes, I am {doing}.", f"Earlier I {did}.", f"Yes, the person {does}."
        case Kind.DIRECTION if own.direction == "nowhere":
            choices = "I am staying on the spot.", "I stayed on the spot.", "The person stays on the spot."
        case Kind.DIRECTION:
            way = own.direction.format(side=label.side)
            choices = f"I am going {way}.", f"I went {way}.", f"The person goes {way}."
        case Kind.PACE:
            return f"{_ADVERBS[label.pace].capitalize() or 'At a normal pace'}."
        case _:
            sided = label if label.side else gestures().get(label.gesture, label)
            side = sided.side and phrases()[sided.action].side.format(my=my, side=sided.side)
            return f"{side.capitalize() or 'Neither side in particular'}."
    return choices[(Voice.NOW, Voice.PAST, Voice.SEEN).index(voice)]


def all_answers() -> Iterator[str]:
    for label, kind, voice in product(label_odds(), QUESTIONS, Voice):
        yield answer(label._replace(kind=kind), voice)
