"""Draw one thing that a user might say."""

import string
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from motionchain.engine.meaning import Kind

from ..corpus.repertoire import DECLINED, STAND, Label, draw_label, gestures, repertoire
from .answers import phrases
from .wordings import as_typed, expand, framed, mistyped, patterns, phrase, pick, with_side, word

_THEN = (
    " then ",
    ", then ",
    " and then ",
    ", and then ",
    ". then ",
    ", after that ",
    "; ",
    ". ",
    ", next ",
    " before ",
)
_AND = (" and ", " and ", " and ", ", ", ", and ")


class Utterance(NamedTuple):
    """`label` holds what the words say by themselves. `refers` tells how the conversation completes it."""

    text: str
    label: Label
    refers: str = ""  # a case of `resolve` in dialogues.py


def draw_utterance(rng: np.random.Generator, conversational: bool) -> Utterance:
    shares = _CONVERSATION if conversational else _SINGLE_TURN
    draw = list(shares)[np.cumsum(list(shares.values())).searchsorted(rng.random() * sum(shares.values()))]
    said = draw(rng)
    return said._replace(text=as_typed(said.text, rng))


def _any(rng: np.random.Generator) -> Label:
    """A plain label of any action, the rare ones as likely as the common."""
    return draw_label(rng, pick(list(repertoire()), rng))._replace(pace="", gesture="")


def _plain(rng: np.random.Generator) -> Label:
    label = draw_label(rng)._replace(pace="", gesture="")
    return _any(rng) if label == STAND else label


def _command(rng: np.random.Generator) -> Utterance:
    label = draw_label(rng)
    if not repertoire()[label.action].free_arms and label != STAND and rng.random() < 0.015:
        label = label._replace(gesture=pick(list(gestures()), rng))  # the action is still asked for
    return Utterance(word(label, rng), label)


def _terse(rng: np.random.Generator) -> Utterance:
    """In a short command, a slip of the finger leaves little else to go by."""
    if rng.random() < 0.15:
        refers = pick(list(patterns("followups*")), rng)
        label = Label("", pick(("left", "right"), rng))
        text = expand(patterns("followups*")[refers]["train"][:5], rng, side=label.side)
    else:
        label, refers = draw_label(rng)._replace(pace="", gesture=""), ""
        text = phrase(label, "plain", rng)
    words = text.split()
    lengths = np.array([len(word) ** 2 * (len(word) > 2) for word in words])
    if lengths.any() and rng.random() < 0.65:
        index = rng.choice(len(words), p=lengths / lengths.sum())
        words[index] = mistyped(words[index], rng)
    text = " ".join(words)
    return Utterance(framed("order", text, rng) if rng.random() < 0.25 else text, label, refers)


def _declined(rng: np.random.Generator) -> Utterance:
    if rng.random() < 0.08:
        mash = ("".join(rng.choice(list(string.ascii_lowercase), rng.integers(3, 9))) for _ in range(rng.integers(4)))
        return Utterance(" ".join(mash), DECLINED)
    text = expand(patterns("declined*")["train"], rng)
    return Utterance(framed(pick(("order", "aside"), rng), text, rng) if rng.random() < 0.25 else text, DECLINED)


def _negated(rng: np.random.Generator) -> Utterance:
    unwanted = pick(list(gestures().values()), rng) if rng.random() < 0.3 else _plain(rng)
    no, no_ing = phrase(unwanted, "orders", rng), phrase(unwanted, "gerunds", rng)
    if (chance := rng.random()) < 0.45 and (label := draw_label(rng)).action != unwanted.action:
        return Utterance(framed("instead", phrase(label, "orders", rng), rng, no=no, no_ing=no_ing), label)
    text = framed("quit", no_ing, rng) if chance < 0.8 else framed("negation", no, rng)
    return Utterance(text, STAND._replace(kind=Kind.QUIT if repertoire()[unwanted.action].gesture else Kind.COMMAND))


def _kept_up(rng: np.random.Generator) -> Utterance:
    label = _plain(rng)
    frame, form = pick((("keep_doing", "gerunds"), ("repeatedly", "orders"), ("keep", "orders")), rng)
    return Utterance(framed(frame, phrase(label, form, rng), rng), label._replace(kind=Kind.REPEATING))


def _counted(rng: np.random.Generator) -> Utterance:
    while not ((action := repertoire()[(label := _plain(rng)).action]).once or action.beat):
        pass
    names = [name for name in phrases()[label.action].names if not name.endswith("ing")] or [label.action]
    name = pick(names, rng).removesuffix("s")
    plural = name + ("es" if name.endswith(("ch", "sh", "s", "x")) else "s")
    side = f"{label.side} " if label.side == "left" else ""
    return Utterance(framed("counted", "", rng, one=side + name, many=side + plural), label)


def _followup(rng: np.random.Generator) -> Utterance:
    refers, side = pick(list(patterns("followups*")), rng), pick(("left", "right"), rng)
    text = expand(patterns("followups*")[refers]["train"], rng, side=side)
    if rng.random() < 0.25:
        text = framed(pick(("order", "order", "aside", "amount"), rng), text, rng)
    return Utterance(text, Label("", side), refers)


def _named_followup(rng: np.random.Generator) -> Utterance:
    if (chance := rng.random()) < 0.3:
        name = pick(list(gestures()), rng)
        order, doing = (phrase(gestures()[name], form, rng) for form in ("orders", "gerunds"))
        return Utterance(framed("also", "", rng, b=order, b_ing=doing), Label("", gesture=name), "also")
    while not (label := _plain(rng)).side and chance < 0.6:
        pass
    orders = patterns("actions/*")[label.action]["orders"]
    if chance < 0.6:
        return Utterance(
            expand(with_side(orders, "left"), rng, side=pick(("other", "other", "opposite"), rng)), label, "named_other"
        )
    if sideless := [order for order in orders if "{side}" not in order]:
        return Utterance(framed("once_more", expand(sideless, rng), rng), Label(label.action), "named_again")
    return Utterance(framed("once_more", phrase(label, "orders", rng), rng), label)


def _edit(rng: np.random.Generator) -> Utterance:
    manner = pick(list(patterns("edits")), rng)
    return Utterance(expand(patterns("edits")[manner]["train"], rng), Label(manner), "edit")


def question(kind: str, refers: str, part: str, rng: np.random.Generator) -> Utterance:
    """From the list `part` of a table in questions.toml."""
    label = _any(rng) if rng.random() < 0.5 else _plain(rng)
    while kind == Kind.SIDE and not label.side and rng.random() < 0.9:
        label = _plain(rng)
    own = phrases()[label.action]
    do, doing, _, did = (verb.format(my="your") for verb in own.verb)
    if rng.random() < 0.5:
        doing = expand([option for option in own.gerunds if "{side}" not in option], rng)
    text = expand(
        patterns("questions")[kind][refers][part], rng, do=do, doing=doing, did=did, name=pick(own.names, rng)
    )
    return Utterance(text, Label(label.action if refers == "named" else "", kind=kind), f"ask_{refers}")


def _question(rng: np.random.Generator) -> Utterance:
    kind = pick([Kind.WHAT, *patterns("questions")], rng)
    targets = [name for name in patterns("questions")[kind] for _ in range(3 if name in ("last", "named") else 1)]
    said = question(kind, pick(targets, rng), "train", rng)
    return said._replace(text=framed("asking", said.text, rng)) if rng.random() < 0.2 else said


def _chain(rng: np.random.Generator) -> Utterance:
    """Single-turn tasks, chained at random."""
    form, count = pick(("plain", "plain", "orders", "captions"), rng), pick((2, 2, 2, 2, 2, 3, 3, 4), rng)
    labels = [draw_label(rng) for _ in range(count)]
    labels = [label if rng.random() < 0.2 else label._replace(pace="", gesture="") for label in labels]
    if labels[0].side and rng.random() < 0.15:
        labels[1] = labels[0]._replace(side="left" if labels[0].side == "right" else "right")
    parts = [phrase(label, "bare" if rng.random() < 0.1 else form, rng) for label in labels]
    first, second = (repertoire()[label.action] for label in labels[:2])
    # "Stop and wave", "walk and wave" and "wave and wave" each ask for one thing.
    one = labels[0] == STAND or labels[0][:2] == labels[1][:2]
    one |= (first.free_arms and second.gesture) or (first.gesture and second.free_arms)
    joins = [pick(_THEN if (one and count == 2) or rng.random() < 0.3 else _AND, rng) for _ in parts[1:]]
    if joins[-1] in _THEN[:4] and rng.random() < 0.25:
        parts[-1] = pick((_followup, _followup, _declined), rng)(rng).text
    parts = [framed("amount", part, rng) if rng.random() < 0.2 else part for part in parts]
    text = "".join(join + part for join, part in zip(["", *joins], parts, strict=True))
    if form == "captions":
        text = framed("caption", text, rng)
    elif count == 2 and rng.random() < 0.1:
        text = framed("ordered", "", rng, a=parts[0], b=parts[1])
    elif rng.random() < 0.3:
        text = framed("order", text, rng)
    return Utterance(text, Label("", kind=Kind.SEVERAL))


_Shares = dict[Callable[[np.random.Generator], Utterance], float]
_SINGLE_TURN: _Shares = {_command: 82, _declined: 11, _negated: 4, _kept_up: 2, _counted: 1}
_CONVERSATION: _Shares = {
    _command: 41,
    _terse: 12,
    _declined: 10,
    _negated: 5.5,
    _kept_up: 2,
    _counted: 1.5,
    _followup: 10,
    _named_followup: 4,
    _edit: 2.5,
    _question: 8,
    _chain: 9,
}
