import re

import numpy as np
import pytest

from motionchain.engine.meaning import Kind, Voice
from motionchain_models.corpus.likeness import Likeness
from motionchain_models.corpus.repertoire import DECLINED, STAND, Label, label_odds, repertoire
from motionchain_models.evaluation.understanding import held_out_commands
from motionchain_models.language.answers import all_answers, answer
from motionchain_models.language.dialogues import Dialogues
from motionchain_models.language.utterances import Utterance, draw_utterance
from motionchain_models.language.wordings import DEFAULT_SIDE, patterns, word
from motionchain_models.networks.model import learn_vocabulary

DIALOGUES = Dialogues(Likeness([]), turns=10)


def test_every_label_has_wordings_and_a_side_that_is_not_the_default_is_always_named():
    rng = np.random.default_rng(0)
    for label in label_odds():
        for text in (word(label, rng) for _ in range(6)):
            assert text and not re.search(r"[(){}|]", text)
            if label.side not in ("", DEFAULT_SIDE):
                assert re.search("left|counter|anti|ccw|port|widder", text)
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
    for (text,), expected in held_out_commands(kind):
        table = patterns("actions/*")[expected.split()[0]]
        inner = re.compile(
            regex([p for key, options in table.items() if key not in ("everyday", "test") for p in options])
        )
        bare = re.sub(r"\W", "", text.lower())
        spans = ((i, j) for i in range(len(bare)) for j in range(i + 1, len(bare) + 1) if inner.fullmatch(bare, i, j))
        if any(re.fullmatch(around, f"{bare[:i]}@{bare[j:]}") for i, j in spans):
            found.append(text)
    return found


@pytest.mark.parametrize(
    ("refers", "said", "history", "expected"),
    [
        ("faster", Label(""), [Label("walk", pace="slow")], Label("walk")),
        ("faster", Label(""), [Label("walk"), STAND], DECLINED),
        ("slower", Label(""), [Label("run", gesture="clap")], Label("run", pace="slow", gesture="clap")),
        ("again", Label(""), [Label("jump"), STAND], Label("jump")),
        ("again", Label(""), [], DECLINED),
        ("continue", Label(""), [Label("run"), Label("turn", "left"), STAND], Label("run")),
        ("other_side", Label(""), [Label("kick", "left")], Label("kick", "right")),
        ("other_side", Label(""), [Label("walk", gesture="wave right")], Label("walk", gesture="wave left")),
        ("other_side", Label(""), [Label("jump")], DECLINED),
        ("named_other", Label("kick"), [Label("kick", "left"), Label("bow")], Label("kick", "right")),
        ("first", Label(""), [Label("bow"), Label("run"), Label("jump")], Label("bow")),
        ("also", Label("", gesture="clap"), [Label("walk")], Label("walk", gesture="clap")),
        ("also", Label("", gesture="clap"), [Label("jump")], Label("clap")),
        ("edit", Label("zombie"), [Label("walk", pace="fast")], Label("zombie_walk", pace="fast")),
        ("edit", Label("zombie"), [Label("golf")], DECLINED),
        ("ask_named", Label("kick"), [Label("kick", "left"), Label("bow")], Label("kick", "left")),
    ],
)
def test_follow_ups_are_labelled_from_the_conversation(refers, said, history, expected):
    assert DIALOGUES.resolve(Utterance("", said, refers), history)._replace(kind="") == expected


def test_every_drawn_turn_comes_to_a_known_action_or_to_a_sequence():
    rng, kinds = np.random.default_rng(0), set()
    for said in (draw_utterance(rng, conversational=True) for _ in range(3000)):
        label = DIALOGUES.resolve(said, DIALOGUES.earlier_turns(said, rng))
        assert not re.search(r"[{}|]", said.text)
        assert label.action in repertoire() or label == DECLINED or label.kind == Kind.SEVERAL
        kinds.add(label.kind)
    assert kinds == set(Kind)


def test_answers_are_whole_sentences_in_the_right_voice():
    assert all(re.fullmatch(r"[A-Z][\w ,.'-]+\.", text) for text in set(all_answers()))
    kick = Label("kick", "left", "fast", kind=Kind.WHAT)
    assert answer(kick, Voice.PAST) == "I kicked with my left foot quickly."
    assert answer(kick, Voice.SEEN) == "A person kicks with their left foot quickly."


def test_the_vocabulary_is_the_same_when_a_run_resumes_and_spells_new_words():
    vocabulary = learn_vocabulary(600)
    assert vocabulary.to_str() == learn_vocabulary(600).to_str()
    assert vocabulary.decode(vocabulary.encode("I am juggling.").ids) == "I am juggling."
