"""How often held-out wordings are read right."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motionchain import Controller, Reply
from motionchain.engine.meaning import Kind

from ..corpus.repertoire import DATA, DECLINED, SIDES, repertoire
from ..language.utterances import question
from ..language.wordings import DEFAULT_SIDE, patterns


class Case(NamedTuple):
    turns: list[str]
    expected: (
        str  # of the last: "declined", or an action, with any side and pace asked for; " > " joins those of a sequence
    )


def held_out_commands(part: str) -> Iterator[Case]:
    for name, action in repertoire().items():
        for text in patterns("actions/*")[name][part]:
            named = re.search(r"\b(left|right)\b(?! (now|away))", text)
            for side in SIDES[1:] if "{side}" in text else (named[1] if named else DEFAULT_SIDE,):
                yield Case([text.replace("{side}", side)], f"{name} {side}" if action.side else name)


def cases() -> dict[str, list[Case]]:
    groups = {"everyday": list(held_out_commands("everyday")), "idiom": list(held_out_commands("test"))}
    with (DATA / "conversations.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            groups.setdefault(row["group"], []).append(Case(row["turns"].split(" | "), row["expected"]))
    groups["declined"] += [Case([text], DECLINED.action) for text in patterns("declined")["test"]]
    return groups


def _obeys(reply: Reply, expected: str) -> bool:
    if expected == DECLINED.action or not reply.moved:
        return expected == DECLINED.action and not reply.understood
    # A character gets up and stops by itself, so a stand on the way may be left out.
    got, wanted = (
        [step for step in steps[:-1] if step[0] != "stand"] + steps[-1:]
        for steps in (
            [part.replace(", ", ",").replace(" ", "_").split(",") for part in reply.text[4:-1].split("; then ")],
            [step.split() for step in expected.split(" > ")],
        )
    )
    return len(got) == len(wanted) and all(
        step[0] == action and set(rest) <= set(step) for step, (action, *rest) in zip(got, wanted, strict=False)
    )


def misreadings(controller: Controller) -> dict[str, tuple[int, list[str]]]:
    """For each group of wordings: how many there are, and the ones that are read wrong."""
    results = {}
    for group, own in cases().items():
        wrong = []
        for turns, expected in own:
            character = controller.character(0)
            if not _obeys(reply := [character.say(text) for text in turns][-1], expected):
                wrong.append(f"{' | '.join(turns)}: wanted {expected}, got {reply.text}")
        results[group] = len(own), wrong
    return results | {"question": _misread_questions(controller)}


def _misread_questions(controller: Controller) -> tuple[int, list[str]]:
    rng, bundle = np.random.default_rng(0), controller.bundle
    tables = [(kind, target) for kind, targets in patterns("questions").items() for target in targets]
    asked = {said.text: said.label for table in tables * 6 for said in [question(*table, "test", rng)]}
    wrong = []
    for text, label in asked.items():
        action, *_, kind = (
            names[p.argmax()] for names, p in zip(bundle.manifest.names, bundle.read(text).odds, strict=True)
        )
        if Kind(kind) != label.kind or label.action not in ("", action):
            wrong.append(f"{text}: wanted {label.kind} {label.action}, got {kind} {action}")
    return len(asked), wrong
