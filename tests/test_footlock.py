import numpy as np
from hypothesis import given

from motionchain.motion import skeleton
from motionchain.motion.footlock import LOCK, lock_feet
from motionchain.motion.rotations import X, exp
from motions import random_clip, seeds

FEET = skeleton.pair("Foot")


def standing(frames, bend=0.4):
    """Knees bent, soles on the floor."""
    world = np.tile(np.eye(3), (frames, 22, 1, 1))
    world[:, skeleton.pair("UpperLeg")], world[:, skeleton.pair("LowerLeg")] = exp(-bend * X), exp(bend * X)
    root = np.tile([0, skeleton.HIPS_HEIGHT - skeleton.LEG_LENGTH * (1 - np.cos(bend)), 0], (frames, 1))
    return root, world


def locked(root, world, contacts):
    return skeleton.locate(*lock_feet(np.zeros(1, LOCK), root[None], world[None], contacts[None], 20)[:2])[0]


def test_planted_feet_hold_still_under_a_drifting_root():
    root, world = standing(60)
    root[:, 2] += 0.02 * np.arange(60)
    feet = locked(root, world, np.ones((60, 4), bool))[:, FEET]
    assert np.ptp(feet, axis=0).max() < 1e-3


def test_a_free_foot_that_would_scuff_is_lifted():
    root, world = standing(10)
    root[:, 2] += 0.06 * np.arange(10)
    toes = locked(root, world, np.zeros((10, 4), bool))[1:, skeleton.pair("Toes")]
    assert toes[..., 1].min() > skeleton.T_POSE[skeleton.INDEX["LeftToes"], 1] + 0.03


def test_a_hovering_body_comes_down_and_a_jump_stays_up():
    root, world = standing(20)
    root[:, 1] += 0.05
    assert abs(skeleton.height_above_floor(locked(root, world, np.ones((20, 4), bool))[-1])) < 0.01
    assert skeleton.height_above_floor(locked(root, world, np.zeros((20, 4), bool))[-1]) > 0.049


@given(seeds)
def test_no_part_of_a_sunken_body_stays_under_the_floor(seed):
    root, world = standing(12)
    root[:, 1] -= np.random.default_rng(seed).uniform(0, 0.15)
    assert locked(root, world, np.zeros((12, 4), bool))[..., 1].min() > 0


@given(seeds)
def test_resuming_from_any_frame_gives_the_same_result(seed):
    clip, cut = random_clip(seed), 1 + seed % 10
    inputs = clip.root[None], clip.world_rotations()[None], clip.contacts[None]
    root, world, states = lock_feet(np.zeros(1, LOCK), *inputs, 20)
    later_root, later_world, _ = lock_feet(states[:, cut - 1], *(part[:, cut:] for part in inputs), 20)
    np.testing.assert_allclose(
        skeleton.locate(later_root, later_world), skeleton.locate(root, world)[:, cut:], atol=1e-9
    )
