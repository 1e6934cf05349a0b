"""What the shipped model does when told."""

import numpy as np
import pytest

from motionchain.motion import skeleton
from motions import joint, velocity

pytestmark = pytest.mark.parametrize("seed", range(4))


def test_the_readme_conversation(controller, seed):
    clip = controller.generate(["walk forward", "now run", "wave with your left hand", "stop"], seconds=4, seed=seed)
    walk, run, wave, stop = (clip[120 * turn + 70 : 120 * turn + 120] for turn in range(4))
    assert 0.9 < velocity(walk)[2] < 1.5 and velocity(run)[2] > 2.3
    assert joint(wave, "LeftHand")[:, 1].min() > 1.3 > joint(wave, "RightHand")[:, 1].max()
    assert np.ptp(joint(wave, "LeftHand"), axis=0).max() > 0.08
    assert np.ptp(stop.positions(), axis=0).max() < 0.05 and joint(stop, "LeftHand")[:, 1].max() < 1.1
    assert np.linalg.norm(np.diff(clip.root, 2, axis=0), axis=1).max() * clip.fps < 2


def test_a_character_starts_standing_at_the_origin_facing_z(controller, seed):
    clip = controller.character(seed).advance(5)
    assert np.abs(clip.root - (0, skeleton.HIPS_HEIGHT, 0)).max() < 0.06
    assert (joint(clip, "LeftUpperArm") - joint(clip, "RightUpperArm"))[:, 0].min() > 0.3


def test_a_jump_happens_once_and_again_repeats_it(controller, seed):
    clip = controller.generate(["jump", "again"], seconds=12, seed=seed)
    flying = skeleton.height_above_floor(clip.positions()) > 0.08
    takeoffs = np.flatnonzero(flying[1:] & ~flying[:-1]) / clip.fps
    assert len(takeoffs) == 2 and takeoffs[0] < 2 and 12 < takeoffs[1] < 14


def test_a_walk_goes_on_and_planted_feet_stay_put(controller, seed):
    clip = controller.generate("walk", seconds=40, seed=seed, fps=20)
    assert np.linalg.norm(velocity(clip[-60:])) > 0.9
    toes, planted = joint(clip, "LeftToes"), clip.contacts[1:, 2] & clip.contacts[:-1, 2]
    assert 0.3 < planted.mean() < 0.8
    assert np.linalg.norm(np.diff(toes[:, ::2], axis=0), axis=1)[planted].mean() * clip.fps < 0.03


def test_any_action_can_follow_any_other_by_getting_up_first(controller, seed):
    clip = controller.generate(["lie down", "walk"], seconds=8, seed=seed)
    assert joint(clip, "Head")[200:240, 1].max() < 0.5
    assert np.linalg.norm(velocity(clip[-45:])) > 0.8 and joint(clip, "Head")[-45:, 1].min() > 1.3


def test_a_gesture_combines_with_a_gait_and_can_be_dropped_from_it(controller, seed):
    clip = controller.generate(["walk and wave your left hand", "stop waving"], seconds=4, seed=seed)
    waving, after = clip[60:120], clip[180:]
    assert min(np.linalg.norm(velocity(part)) for part in (waving, after)) > 0.8
    assert joint(waving, "LeftHand")[:, 1].min() > 1.2 > joint(after, "LeftHand")[:, 1].max()


def test_faster_and_slower_change_the_speed(controller, seed):
    clip = controller.generate(["walk", "faster", "slower", "slower"], seconds=4, seed=seed)
    normal, fast, again, slow = (
        np.linalg.norm(velocity(clip[120 * turn + 60 : 120 * turn + 120])) for turn in range(4)
    )
    assert fast > 1.15 * max(normal, again) and slow < 0.8 * min(normal, again)
