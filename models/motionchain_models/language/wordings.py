"""Word a label, from the patterns in data/wordings.

In a pattern, `(a|b|)` picks one alternative, `{side}` becomes left or right, and other braces take another phrase.

- actions/*.toml have a table for each action: `orders` (imperatives), `captions` (third-person predicates), `bare`
  (utterances that take no frame), and imperatives that imply a pace (`slow`, `fast`) or a side (`left`, `right`).
- frames*.toml have what goes around those: politeness, subjects, paces, amounts, negation and added gestures.
- followups*.toml and edits.toml have utterances that need the conversation, questions.toml those that ask about a
  motion, and declined*.toml those that ask for no motion of ours.

Lists named `everyday` (plain wordings) and `test` (rarer ones) are held out from training.
"""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from ..corpus.repertoire import DATA, Label, gestures, repertoire
from .answers import phrases

T = TypeVar("T")

DEFAULT_SIDE = "right"  # for "wave" or "kick" with no side named
_KEYS = "qwertyuiop asdfghjkl zxcvbnm"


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


def expand(options: Sequence[str], rng: np.random.Generator, inner: str = "", **named: str) -> str:
    """One of the patterns, with its choices made. `inner` fills the empty braces."""
    chosen = re.sub(r"\(([^()]*)\)", lambda group: pick(group[1].split("|"), rng), pick(options, rng))
    return " ".join(chosen.format(inner, **named).split())


def framed(kind: str, inner: str, rng: np.random.Generator, **named: str) -> str:
    return expand(patterns("frames*")[kind], rng, inner, **named)


def with_side(options: list[str], side: str) -> list[str]:
    """For a side that is not the default, only the patterns, and the alternatives in them, that name it."""
    if side in ("", DEFAULT_SIDE):
        return options

    def naming(group: re.Match[str]) -> str:
        return f"({'|'.join(part for part in group[1].split('|') if '{side}' in part)})"

    return [re.sub(r"\(([^()]*\{side\}[^()]*)\)", naming, option) for option in options if "{side}" in option]


def phrase(label: Label, form: str, rng: np.random.Generator) -> str:
    """A label as one of "orders", "plain" orders, "captions", "bare" and "gerunds", with no frame around it."""
    table = patterns("actions/*")[label.action]
    implied = form == "orders" and label.pace in table and rng.random() < 0.5
    if form == "plain":
        options, form = with_side(_plain_orders(label.action), label.side), "orders"
    elif form == "gerunds":
        options = with_side(phrases()[label.action].gerunds, label.side)
    else:
        options = with_side(table[label.pace if implied else form], label.side)
    if not options:
        options, implied = with_side(table["orders"], label.side), False
    if form == "orders" and not implied:
        options = options + table.get(label.side, [])
    text = expand(options, rng, side=label.side)
    if label.pace and not implied:
        text = framed(label.pace, text, rng)
    elif not label.pace and form != "bare" and rng.random() < 0.03:
        text = framed("normal", text, rng)
    elif not repertoire()[label.action].paced and form != "bare" and rng.random() < 0.1:
        text = framed(pick(("slow", "fast"), rng), text, rng)  # an action with one pace is still asked for
    return _with_gesture(text, label, form, rng) if label.gesture else text


@cache
def _plain_orders(action: str) -> list[str]:
    """The few that most people would use: its own name and verb, and the first of its orders."""
    own = phrases()[action]
    verbs = [action.replace("_", " "), own.verb[0].format(my="your")]
    sided = [f"{verbs[0]} {{side}}", f"{verbs[1]} {own.side.replace('{my}', 'your')}"] if own.side else []
    return verbs + sided + patterns("actions/*")[action]["orders"][:4]


def _with_gesture(text: str, label: Label, form: str, rng: np.random.Generator) -> str:
    gesture, frames = gestures()[label.gesture], patterns("frames*")
    if (own := frames.get(f"and_{gesture.action}")) and rng.random() < 0.3:
        return expand(with_side(own, gesture.side), rng, text, side=gesture.side)
    doing = phrase(gesture, "gerunds", rng)
    if form != "orders" or rng.random() < 0.4:
        joined = phrase(gesture, form, rng) if repertoire()[label.action].free_arms else ""
        return f"{text} and {joined}" if joined and rng.random() < 0.7 else f"{text} while {doing}"
    going = phrase(label._replace(gesture=""), "gerunds", rng)
    return framed("together", "", rng, a=text, a_ing=going, b=phrase(gesture, "orders", rng), b_ing=doing)


def word(label: Label, rng: np.random.Generator) -> str:
    """One way to ask for a label."""
    form = pick(["orders"] * 12 + ["captions"] * 4 + ["bare"] * 3 + ["gerunds"], rng)
    text = phrase(label, form, rng)
    if form in ("orders", "captions") and not label.gesture and rng.random() < 0.04:
        text = f"{text} and {phrase(label._replace(pace=''), form, rng)}"  # one action, said twice
    if rng.random() < 0.08:
        text = framed("amount", text, rng)
    if form == "captions":
        text = framed("caption", text, rng) if rng.random() < 0.85 else text
    elif form == "gerunds":
        text = framed("start", text, rng) if rng.random() < 0.6 else text
    elif form == "orders" and rng.random() < 0.5:
        text = framed("order", text, rng)
    return framed("aside", text, rng) if rng.random() < 0.13 else text


def mistyped(word: str, rng: np.random.Generator) -> str:
    """With a letter dropped, doubled or swapped with the next, or a neighbouring key struck for it or with it."""
    at = rng.integers(1, len(word))
    near = _KEYS[min(max(_KEYS.find(word[at]) + pick((-1, 1), rng), 0), len(_KEYS) - 1)].strip()
    swapped = word[at + 1 : at + 2] + word[at] + word[at + 2 :]
    slips = word[at + 1 :], swapped, swapped, word[at] + word[at:], near + word[at + pick((0, 1), rng) :]
    return word[:at] + pick(slips, rng)


def as_typed(text: str, rng: np.random.Generator) -> str:
    """With the punctuation, and now and then the slips, of someone typing."""
    words = text.split()
    if words and rng.random() < 0.25 and len(words[index := rng.integers(len(words))]) > 3:
        words[index] = mistyped(words[index], rng)
    return " ".join(words) + pick(["", "", "", "", "", "", ".", ".", "!", "!!", "?", "..."], rng)
