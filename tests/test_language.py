import re

import numpy as np
import pytest

from motionchain_models.corpus.repertoire import STAND, Label, label_odds, repertoire
from motionchain_models.language.dialogues import DECLINED, Utterance, resolve
from motionchain_models.language.wordings import DEFAULT_SIDE, held_out_commands, patterns, word


def test_every_label_has_wordings_and_a_side_that_is_not_the_default_is_always_named():
    rng = np.random.default_rng(0)
    for label in label_odds():
        for text in (word(label, rng) for _ in range(20)):
            assert text and not re.search(r"[(){}|]", text)
            if label.side not in ("", DEFAULT_SIDE) and not repertoire()[label.action].bends:
                assert label.side in text
            if label.gesture == "wave left":
                assert "left" in text


def regex(options):
    either = "|".join(re.sub(r"[^\w()|{}]", "", option.replace("{side}", "(left|right)")) for option in options)
    return f"({either})"


@pytest.mark.parametrize("kind", ["everyday", "test"])
def test_no_held_out_command_is_a_training_pattern(kind):
    assert not trained_on(kind)


def trained_on(kind):
    """Held-out commands that a pattern gives, bare or in one frame, ignoring spaces and punctuation."""
    frames = patterns("frames*")
    around = regex(["{}", *frames["order"], *frames["caption"], *frames["keep"]]).replace("{}", "@")
    found = []
    for text, label in held_out_commands(kind):
        table = patterns("actions/*")[label.action]
        inner = re.compile(
            regex([p for key, options in table.items() if key not in ("everyday", "test") for p in options])
        )
        bare = re.sub(r"\W", "", text.lower())
        spans = ((i, j) for i in range(len(bare)) for j in range(i + 1, len(bare) + 1) if inner.fullmatch(bare, i, j))
        if any(re.fullmatch(around, f"{bare[:i]}@{bare[j:]}") for i, j in spans):
            found.append(text)
    return found


@pytest.mark.parametrize(
    ("followup", "history", "expected"),
    [
        ("faster", [Label("walk", pace="slow")], Label("walk")),
        ("faster", [Label("walk"), STAND], DECLINED),
        ("slower", [Label("run", gesture="wave left")], Label("run", pace="slow", gesture="wave left")),
        ("again", [Label("jump"), STAND], Label("jump")),
        ("again", [], DECLINED),
        ("other_side", [Label("kick", "left")], Label("kick", "right")),
        ("other_side", [Label("walk", gesture="wave right")], Label("walk", gesture="wave left")),
        ("other_side", [Label("jump")], DECLINED),
        ("first", [Label("bow"), Label("run"), Label("jump")], Label("bow")),
    ],
)
def test_follow_ups_are_labelled_from_the_conversation(followup, history, expected):
    assert resolve(Utterance("", None, followup), history) == expected
