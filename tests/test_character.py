"""The runtime's guarantees, on the real bundle."""

import json
import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motionchain import Clip, Controller, NotUnderstood
from motionchain.engine.bundle import DEFAULT_BUNDLE
from motions import assert_same, seeds

commands = st.sampled_from(
    ["walk", "run", "jump", "stop", "wave", "sit down", "turn left", "run for 0.35 s, then jump"]
)
rates = st.sampled_from([7, 20, 24, 29.97, 30, 60, 144])


def test_the_seed_fixes_the_motion(controller):
    a, b, c = (controller.generate(["walk", "dance"], seconds=3, seed=seed) for seed in (1, 1, 2))
    assert_same(a, b)
    assert np.abs(a.positions() - c.positions()).max() > 0.03


@given(seeds, rates, st.lists(st.floats(0, 0.7), max_size=6))
def test_motion_does_not_depend_on_how_it_is_taken(controller, seed, fps, pieces):
    character = controller.character(seed, fps)
    character.say("walk")
    pieced = Clip.concatenate([character.advance(seconds) for seconds in (*pieces, 5 - sum(pieces))])
    assert_same(pieced, controller.generate("walk", seconds=5, seed=seed, fps=fps))


@given(seeds, rates, st.lists(st.tuples(commands, st.integers(0, 20), st.integers(-20, 20)), min_size=1, max_size=4))
def test_a_command_at_a_frame_gives_one_motion_however_far_the_stream_had_run(controller, seed, fps, script):
    """One character is told each command on time. The other runs past that frame, or is told ahead of it."""
    on_time, other = controller.character(seed, fps), controller.character(seed, fps)
    expected, held = [], other.advance(0)

    def play_to(frame):
        first = other.frame
        return Clip.concatenate([held[:first], other.advance(max(0, frame - first) / fps)])

    for text, wait, lead in script:
        expected.append(on_time.advance(wait / fps))
        held = play_to(on_time.frame + lead)
        assert other.say(text, frame=on_time.frame) == on_time.say(text)
        held = play_to(on_time.frame)
    expected.append(on_time.advance(30 / fps))
    assert_same(play_to(on_time.frame), Clip.concatenate(expected))


@pytest.mark.parametrize("frame", range(60, 64))
def test_a_command_inside_a_token_acts_at_once_and_without_a_jump(controller, frame):
    character = controller.character(5, fps=20)
    character.say("walk")
    before = character.advance(4)
    character.say("sit down", frame=frame)
    after = character.frames(50, 80, 20).positions()
    np.testing.assert_array_equal(after[: frame - 50], before[50:frame].positions())
    change = np.abs(after - before[50:].positions()).max((1, 2))[frame - 50 :]
    stride = np.abs(np.diff(before[50:].positions(), axis=0)).max()  # the most that a joint moves in a frame of walking
    assert 0 < change[0] < stride and change[10] > 0.1


def test_a_newer_command_replaces_one_for_a_later_frame(controller):
    character = controller.character(3)
    character.say("run", frame=60)
    character.say("walk")
    assert_same(character.advance(4), controller.generate("walk", seconds=4, seed=3))


@pytest.mark.parametrize("text", ["", "   ", "what is the tallest mountain?", "打开窗户", "\ud800", "[SEP] [CLS]"])
def test_text_that_asks_for_no_motion_changes_nothing(controller, text):
    character = controller.character(3)
    character.say("walk")
    first = character.advance(1)
    assert not character.say(text).understood
    assert_same(Clip.concatenate([first, character.advance(2)]), controller.generate("walk", seconds=3, seed=3))


def test_generate_warns_of_a_declined_command(controller):
    with pytest.warns(NotUnderstood, match="tallest mountain"):
        controller.generate(["what is the tallest mountain?"], seconds=1)


def test_limits_are_named(controller):
    character = controller.character(0)
    character.advance(10)
    for frame in (-1, 100, 10_000):
        with pytest.raises(ValueError, match="out of reach"):
            character.say("walk", frame=frame)
    with pytest.raises(ValueError, match="at most 500 characters"):
        character.say("walk " * 101)
    with pytest.raises(ValueError, match="seconds must be"):
        character.advance(float("nan"))


def test_memory_stays_flat(controller):
    def held_after(character, turns):
        for turn in range(turns):
            character.say(("walk", "jump", "wave")[turn % 3])
            character.advance(2)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        character = controller.character(0)
        early, late = held_after(character, 45), held_after(character, 90)
    finally:
        tracemalloc.stop()
    assert late - early < 50_000


def test_the_runtime_never_imports_torch():
    program = "import sys, motionchain.cli as c; c.Controller.load().generate('walk'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_bundle_is_small_and_int8(controller):
    assert sum(path.stat().st_size for path in DEFAULT_BUNDLE.iterdir()) <= 45e6
    assert controller.bundle.manifest.precision == "int8"


def test_a_hub_name_loads_through_the_hubs_cache(tmp_path):
    repository, commit = tmp_path / "models--studio--moves", "0" * 40
    shutil.copytree(DEFAULT_BUNDLE, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    program = "import motionchain; print(len(motionchain.Controller.load('studio/moves').generate('walk')))"
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert subprocess.check_output([sys.executable, "-c", program], env=offline).strip() == b"120"


def test_a_damaged_or_newer_bundle_is_refused_by_name(tmp_path):
    folder = shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle")
    (folder / "step.onnx").write_bytes((folder / "step.onnx").read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"step\.onnx is missing or damaged"):
        Controller.load(folder)
    (folder / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="bundle format 99"):
        Controller.load(folder)
