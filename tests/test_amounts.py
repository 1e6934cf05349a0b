"""The little that plain code reads: numbers, units, and where a sequence can be split."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from motionchain.dialogue.amounts import Amount, read_amount
from motionchain.dialogue.sequences import clauses, in_order


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("jump twice", Amount(times=2)),
        ("Jump THREE times!", Amount(times=3)),
        ("jump x4", Amount(times=4)),
        ("wave once", Amount(times=1)),
        ("do twenty-five push-ups", Amount(times=25)),
        ("a couple of squats", Amount(times=2)),
        ("do one jumping jack", Amount(times=1)),
        ("take 3 steps back", Amount(times=3, in_steps=True)),
        ("a single step left", Amount(times=1, in_steps=True)),
        ("walk 3s", Amount(3)),
        ("walk for 1.5 seconds", Amount(1.5)),
        ("walk for 1,5 seconds", Amount(1.5)),
        ("walk for 1,500 ms", Amount(1.5)),
        ("walk for .5 sec", Amount(0.5)),
        ("a 2-second wave", Amount(2)),
        ("run for half a minute", Amount(30)),
        ("run for a minute and a half", Amount(90)),
        ("run for 1 minute 30 seconds", Amount(90)),
        ("wave for 90 frames", Amount(3)),
        ("in two seconds, jump twice", Amount(times=2, delay=2)),
    ],
)
def test_amounts(text, expected):
    assert read_amount(text, fps=30) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "wave with two hands",
        "stand on one leg",
        "give me a high five please",
        "one more time",
        "once more",
        "walk at once",
        "jump a second time",
        "get on all fours",
        "turn 90 degrees",
        "walk five metres forwards",
        "go 2 times faster",
        "the other one",
        "it's a sneak",
    ],
)
def test_numbers_that_are_no_amount(text):
    assert read_amount(text, fps=30) == Amount()


@pytest.mark.parametrize(
    "text", ["jump 0 times", "jump 2.5 times", "jump 5000 times", "walk for 0 s", "walk for 7 hours"]
)
def test_an_amount_that_cannot_be_done_is_named(text):
    with pytest.raises(ValueError, match="must be"):
        read_amount(text, fps=30)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("jump twice, then walk for 1.5 seconds", ["jump twice", "walk for 1.5 seconds"]),
        ("walk for two and a half seconds and bow", ["walk for two and a half seconds", "bow"]),
        ("1. march 2. halt", ["march", "halt"]),
        ("right then, jump", ["jump"]),
        ("sit down after you bow", ["you bow", "sit down"]),
        ("before you sit, bow", ["bow", "you sit"]),
        ("jump after 2 seconds", ["jump after 2 seconds"]),
        ("jump, after which bow", ["jump", "bow"]),
    ],
)
def test_clauses(text, expected):
    ordered = in_order(text)
    assert [ordered[start:end].strip() for start, end, _ in clauses(ordered)] == expected


words = st.sampled_from(
    ["a", "half", "and", "one", "dozen", "1", ",", ".", "5", "s", "x", "times", "then", "after", " "]
)


@given(st.lists(words | st.text(max_size=3), max_size=12), st.sampled_from(["", " "]))
def test_any_text_gets_a_reply(controller, parts, gap):
    assert controller.character(0).say(gap.join(parts)).text.endswith(".")
