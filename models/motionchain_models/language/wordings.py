"""Draw commands from the patterns in data/wordings.

In a pattern, `(a|b|)` picks one alternative, `{side}` becomes left or right, and `{}` takes another phrase.

- actions/*.toml has a table for each action: `orders` (imperatives), `captions` (third-person predicates), `bare`
  (utterances that take no frame), and imperatives that imply a pace (`slow`, `fast`) or a side (`left`, `right`).
- frames*.toml have what goes around those: politeness, subjects, paces, negation and added gestures.
- followups*.toml have utterances that need the conversation, and declined*.toml those that ask for no motion of ours.

Two lists are held out from training: `everyday` has plain wordings, and `test` rare words and idioms.
"""

import re
import string
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from ..corpus.repertoire import DATA, STAND, Label, repertoire

T = TypeVar("T")

DEFAULT_SIDE = "right"  # for "wave" or "kick" with no side named


@cache
def patterns(name: str) -> dict[str, Any]:
    """The tables of the files that match, such as "frames" or "actions/*". Lists of the same name are joined."""
    merged: dict[str, Any] = {}
    for path in sorted(DATA.glob(f"wordings/{name}.toml")):
        _join(merged, tomllib.loads(path.read_text("utf-8")))
    return merged


def _join(into: dict[str, Any], more: dict[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict):
            _join(into.setdefault(key, {}), value)
        else:
            into.setdefault(key, []).extend(value)


def pick(options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.integers(len(options)))]


def expand(pattern: str, rng: np.random.Generator, inner: str = "", side: str = "") -> str:
    chosen = re.sub(r"\(([^()]*)\)", lambda group: pick(group[1].split("|"), rng), pattern)
    return " ".join(chosen.replace("{side}", side).replace("{}", inner).split())


def _framed(kind: str, inner: str, rng: np.random.Generator) -> str:
    return expand(pick(patterns("frames*")[kind], rng), rng, inner)


def _with_side(options: list[str], side: str) -> list[str]:
    """For the side that is not the default, only the patterns, and the alternatives in them, that name it."""
    if side in ("", DEFAULT_SIDE):
        return options

    def naming(group: re.Match[str]) -> str:
        return f"({'|'.join(part for part in group[1].split('|') if '{side}' in part)})"

    return [re.sub(r"\(([^()]*\{side\}[^()]*)\)", naming, option) for option in options if "{side}" in option]


def word(label: Label, rng: np.random.Generator) -> str:
    """One way to ask for a label."""
    table, frames = patterns("actions/*")[label.action], patterns("frames*")
    if label == STAND and rng.random() < 0.3:
        if rng.random() < 0.5:
            return _framed("quit", pick(frames["gerunds"], rng), rng)
        other = patterns("actions/*")[pick([name for name in repertoire() if name != STAND.action], rng)]
        return _framed("negation", expand(pick(other["orders"], rng), rng, side=pick(("left", "right"), rng)), rng)

    implied = label.pace in table and rng.random() < 0.4
    kind = label.pace if implied else pick(["orders"] * 6 + ["captions"] * 2 + ["bare"] * 2, rng)
    options = _with_side(table[kind], label.side)
    if not options:
        kind, implied, options = "orders", False, _with_side(table["orders"], label.side)
    if kind == "orders":
        options = options + table.get(label.side, [])
    text = expand(pick(options, rng), rng, side=label.side)
    if label.pace and not implied:
        text = _framed(label.pace, text, rng)
    elif not label.pace and kind != "bare" and rng.random() < 0.04:
        text = _framed("normal", text, rng)
    elif not repertoire()[label.action].paced and kind != "bare" and rng.random() < 0.1:
        text = _framed(pick(("slow", "fast"), rng), text, rng)  # an action with one pace is still asked for
    if label.gesture:
        side = label.gesture.removeprefix("wave ")
        options = frames["and_hands_up"] if side == label.gesture else _with_side(frames["and_wave"], side)
        text = expand(pick(options, rng), rng, text, side)
    if kind == "captions":
        text = _framed("caption", text, rng)
    elif kind != "bare" and rng.random() < 0.5:
        text = _framed("keep" if rng.random() < 0.08 else "order", text, rng)
    return _framed("aside", text, rng) if rng.random() < 0.15 else text


def as_typed(text: str, rng: np.random.Generator) -> str:
    """With the punctuation, and now and then the slips, of someone typing."""
    words = text.split()
    if words and rng.random() < 0.25 and len(old := words[index := rng.integers(len(words))]) > 3:
        at, letter = rng.integers(1, len(old) - 1), pick(string.ascii_lowercase, rng)
        slips = (old[at + 1 :], old[at + 1] + old[at] + old[at + 2 :], old[at] + old[at:], letter + old[at + 1 :])
        words[index] = old[:at] + pick(slips, rng)
    return " ".join(words) + pick(["", "", "", "", "", "", ".", ".", "!", "!!", "?", "..."], rng)


def held_out_commands(kind: str) -> Iterator[tuple[str, Label]]:
    for name, action in repertoire().items():
        table = patterns("actions/*")[name]
        for text in table[kind]:
            named = re.search(r"\b(left|right)\b(?! (now|away))", text)
            sides = ("left", "right") if "{side}" in text else (named[1] if named else DEFAULT_SIDE,)
            for side in sides:
                yield text.replace("{side}", side), Label(name, side if action.side else "")
