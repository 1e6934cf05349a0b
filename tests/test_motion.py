import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motionchain import Clip
from motionchain.motion import features, skeleton
from motionchain.motion.limits import clamp_limbs, within_range
from motionchain.motion.rotations import about_y, exp, log, swing, to_matrix, to_quaternion, unit
from motionchain.motion.steadying import steady
from motionchain_models.evaluation.measures import beyond_range
from motions import assert_same, random_clip, seeds


def test_identity_rotations_are_a_t_pose_on_the_floor():
    clip = Clip(skeleton.T_POSE[:1], np.tile([0.0, 0, 0, 1], (1, 22, 1)), np.ones((1, 4), bool), 30)
    pose = dict(zip(skeleton.NAMES, clip.positions()[0], strict=True))
    assert pose["LeftHand"][0] > 0.6 and pose["LeftHand"][1] == pose["LeftUpperArm"][1]
    assert pose["LeftToes"][2] > pose["LeftFoot"][2]
    assert skeleton.height_above_floor(clip.positions()) == pytest.approx(0)


@given(seeds)
def test_swing_takes_one_direction_onto_the_other(seed):
    a, b = np.random.default_rng(seed).normal(size=(2, 5, 3))
    np.testing.assert_allclose(np.einsum("nab,nb->na", swing(a, b), unit(a)), unit(b), atol=1e-8)


@given(seeds)
def test_log_undoes_exp(seed):
    vectors = np.random.default_rng(seed).uniform(-1.5, 1.5, (3, 2, 3))
    np.testing.assert_allclose(log(exp(vectors)), vectors, atol=1e-9)


@given(seeds)
def test_mirroring_reflects_every_joint(seed):
    clip = random_clip(seed)
    np.testing.assert_allclose(
        clip.mirrored().positions(), clip.positions()[:, skeleton.MIRRORED] * (-1, 1, 1), atol=1e-9
    )


@given(seeds, st.sampled_from([1, 12, 24, 29.97, 60, 240]))
def test_resampling_keeps_the_length_and_the_frames_on_whole_seconds(seed, fps):
    clip = random_clip(seed, frames=60)
    other = clip.resample(fps)
    assert abs(other.seconds - 2) <= 0.5 / fps
    np.testing.assert_allclose(other.positions()[round(fps)], clip.positions()[30], atol=0.01 if fps % 1 else 1e-9)


def test_interpolation_goes_the_short_way_when_a_quaternion_flips_its_sign():
    clip = random_clip(0)
    flipped = Clip(clip.root, clip.rotations * np.resize([1, -1], 12)[:, None, None], clip.contacts, 30)
    assert_same(flipped.resample(75), clip.resample(75), atol=1e-9)


@pytest.mark.parametrize("fps", [0, -1, float("nan"), float("inf")])
def test_a_rate_that_is_none_is_refused(fps):
    with pytest.raises(ValueError, match="fps must be"):
        random_clip(0).resample(fps)


@given(seeds)
def test_features_give_the_motion_back_from_where_it_started(seed):
    clip = random_clip(seed)
    frames = features.to_features(clip)
    start = np.array([clip.root[0, 0], clip.root[0, 2], features.heading(clip.world_rotations()[:, 0])[0]])
    root, world, _ = features.place(frames[1:], start)
    np.testing.assert_allclose(skeleton.locate(root, world), clip.positions()[1:], atol=1e-8)


@given(seeds, st.floats(-3, 3))
def test_features_do_not_depend_on_place_or_facing(seed, angle):
    clip = random_clip(seed, spread=0.3)
    turn = about_y(angle)
    moved = Clip.from_world(clip.root @ turn.T + (4, 0, -7), turn @ clip.world_rotations(), clip.contacts, 30)
    np.testing.assert_allclose(features.to_features(moved), features.to_features(clip), atol=1e-8)


@given(seeds)
def test_joint_positions_are_linear_in_the_features(seed):
    frames = features.to_features(random_clip(seed))
    frames[:, : features.TURN + 1] = 0
    linear = (frames @ features.position_map()).reshape(-1, 22, 3)
    np.testing.assert_allclose(linear, features.from_features(frames, 30).positions(), atol=1e-9)


def test_steadying_damps_a_tremor_and_passes_real_movement():
    held = np.tile(features.to_features(random_clip(1))[0], (40, 1))
    held[:, features.AXES] += 0.004 * np.resize([1, 0, -1, 0], 40)[:, None]
    assert np.ptp(steady(held[:1], held[None])[0, 20:, features.AXES], axis=0).max() < 0.002
    brisk = features.to_features(random_clip(2, frames=40, spread=4))
    np.testing.assert_allclose(steady(brisk[:1], brisk[None])[0, :, features.AXES], brisk[:, features.AXES], atol=0.03)


@given(seeds)
def test_heads_hands_and_feet_are_brought_within_range(seed):
    world = random_clip(seed, spread=1.5).world_rotations()
    eased = within_range(world)
    excess = beyond_range(Clip.from_world(np.zeros((12, 3)), eased, np.zeros((12, 4), bool), 30))
    assert not {"Head", "Hand", "Foot"} & set(excess)
    toes = skeleton.pair("Toes")
    np.testing.assert_allclose(skeleton.to_local(eased)[:, toes], skeleton.to_local(world)[:, toes], atol=1e-9)


def test_a_foot_that_flips_right_round_does_not_jump():
    world = np.tile(np.eye(3), (360, 22, 1, 1))
    world[:, skeleton.pair("Foot") + skeleton.pair("Toes")] = exp(np.radians(np.arange(360))[:, None, None] * (1, 0, 0))
    eased = within_range(world)
    np.testing.assert_array_equal(eased[:70], world[:70])
    assert np.abs(np.diff(eased, axis=0)).max() < np.radians(1.01)


@pytest.mark.parametrize(
    ("joint", "degrees", "expected"),
    [
        ("LeftLowerLeg", (120, 0, 0), {}),
        ("RightLowerLeg", (-30, 0, 0), {"knee, backwards": 10}),
        ("LeftLowerArm", (0, -120, 0), {}),
        ("RightLowerArm", (0, -50, 0), {"elbow, backwards": 30}),
        ("LeftUpperLeg", (-170, 0, 0), {"UpperLeg": 10}),
        ("Head", (0, 100, 0), {"Head": 10}),
    ],
)
def test_a_joint_past_its_range_is_measured(joint, degrees, expected):
    clip = random_clip(0, spread=0)
    clip.rotations[3, skeleton.INDEX[joint]] = to_quaternion(exp(np.radians(degrees)))
    assert beyond_range(clip) == pytest.approx(expected)
    if joint != "Head":
        clamped = to_quaternion(clamp_limbs(to_matrix(clip.rotations)))
        assert not beyond_range(Clip(clip.root, clamped, clip.contacts, clip.fps))
        assert np.allclose(clamped, clip.rotations) == (not expected)
