"""Characters that are stepped together."""

import numpy as np
import pytest

from motionchain import Character
from motionchain.engine.crowd import Crowd, bytes_per_character
from motions import assert_same


def test_windows_decode_to_what_the_whole_token_sequence_does(controller):
    bundle, crowd, row = controller.bundle, Crowd(controller.bundle, 1), np.array([0])
    character, codes, streamed = Character(crowd, 1, fps=20), [*bundle.opening], []
    for index in range(50):
        if text := {0: "walk", 10: "jump", 25: "run"}.get(index):
            character.say(text)
        character.advance(0.2)
        codes.append(crowd.tokens.window(row, np.array([index]), 0)[0, 0])
        streamed.append(crowd.frames.decoded(0, 4 * index + np.arange(4)))
    np.testing.assert_allclose(np.concatenate(streamed), bundle.decode(np.array(codes))[-200:], atol=1e-4)


def test_with_int8_activations_motion_does_not_depend_on_who_shares_the_batch(controller):
    assert controller.bundle.manifest.precision == "int8"
    crowd, rng, texts = Crowd(controller.bundle, 80), np.random.default_rng(0), [*controller.actions][:78]
    texts += ["jump twice, then run", "do 2 squats"]
    characters = [Character(crowd, seed, fps=20) for seed in range(80)]
    for character, text in zip(characters, texts, strict=True):
        character.say(text)
    while (crowd.ends < 160).any():
        rows = rng.choice(80, rng.integers(1, 81), replace=False)
        crowd.extend(rows, np.minimum(crowd.ends[rows] + rng.integers(1, 12, len(rows)), 160))
    for character, text in zip(characters, texts, strict=True):
        assert_same(character.frames(100, 160, 20), controller.generate(text, 8, character.seed, 20)[100:], atol=1e-9)


def test_a_row_keeps_nothing_of_the_character_that_had_it(controller):
    crowd = Crowd(controller.bundle, 1)
    first = Character(crowd, 0, 30)
    first.say("lie down")
    first.advance(9)
    with pytest.raises(ValueError, match="no room"):
        Character(crowd, 1, 30)
    crowd.remove(first.row)
    assert_same(Character(crowd, 1, 30).advance(2), controller.character(1).advance(2))


def test_a_character_takes_under_a_megabyte(controller):
    assert bytes_per_character(controller.bundle) < 1e6
