"""The faults that users of other systems report, each over many seeds."""

import numpy as np
import pytest

from motionchain_models.evaluation import behaviour
from motions import velocity

SEEDS = range(100, 112)


def test_the_side_is_the_one_asked_for(controller):
    assert behaviour.right_side(controller, SEEDS) >= 0.95


def test_a_minute_of_walking_does_not_veer(controller):
    assert max(behaviour.veer(controller, seed) for seed in SEEDS) < 15


@pytest.mark.parametrize(("seat", "most"), [("on the floor", 0.3), ("on a chair", 0.55)])  # m/s²
def test_a_seated_pose_holds_still(controller, seat, most):
    jitter, wander = np.max([behaviour.seated_jitter(controller, seed, seat) for seed in SEEDS], axis=0)
    assert jitter < most and wander < 0.1


def test_a_caption_names_the_action_just_made(controller):
    assert behaviour.captioned_right(controller, SEEDS[:2]) >= 0.9


def test_the_count_is_the_one_asked_for(controller):
    assert behaviour.counted_right(controller, SEEDS) >= 0.95


@pytest.mark.parametrize("fps", [20, 24, 30, 60])
@pytest.mark.parametrize(
    ("text", "seconds"), [("for 3 seconds", 3), ("for two and a half seconds", 2.5), ("for 1500 ms", 1.5)]
)
def test_a_stated_length_is_exact_to_a_frame(controller, text, seconds, fps):
    assert len(controller.generate(f"walk {text}", seed=fps, fps=fps)) == round(seconds * fps)
    both = controller.generate(["wave for 1 second", f"run {text}, then bow for 2 s"], seed=fps, fps=fps)
    assert len(both) == round((seconds + 3) * fps)


@pytest.mark.parametrize("frames", range(40, 44))
def test_a_timed_action_gives_way_at_its_very_frame(controller, frames):
    timed = controller.character(1, fps=20)
    timed.say(f"walk for {frames} frames")
    clip = timed.advance(4.8)
    assert np.linalg.norm(velocity(clip[-10:])) < 0.05 and np.linalg.norm(velocity(clip[20:40])) > 0.9
    assert [timed.say("are you walking?", frame=frame).text[:3] for frame in (frames - 1, frames)] == ["Yes", "Ear"]


def test_the_body_answers_within_four_tenths_of_a_second(controller):
    assert np.median([behaviour.response(controller, seed) for seed in SEEDS]) < 0.4


def test_half_an_hour_of_random_commands(controller):
    frozen, off_floor, beyond_range = behaviour.endurance(controller, minutes=30, seed=1)
    assert set(frozen) <= {"eat", "look around", "shoot"}  # a limit that the model card names
    assert off_floor < 0.001 and not beyond_range
