"""Importing a checkpoint in MotionGPT's layout. Its weights are random and small."""

import argparse

import numpy as np
import pytest
import torch
import transformers

from motionchain import Clip, Controller
from motionchain.motion import features, skeleton
from motionchain.motion.rotations import unit
from motionchain_export.motiongpt import humanml3d
from motionchain_export.motiongpt.importing import import_motiongpt
from motions import assert_same, run_cli

CODES, WIDTH = 64, 16


def as_humanml3d(clip):
    ours = features.to_features(clip)
    frames = np.zeros((len(clip), 263))
    frames[:-1, 0], frames[:-1, 1:3] = -ours[1:, features.TURN] / 2, ours[1:, features.STEP]
    frames[:, 3], frames[:, 4:67] = ours[:, features.HEIGHT], (ours @ features.position_map())[:, 3:]
    frames[:, 259:] = clip.contacts[:, [0, 2, 1, 3]]
    return frames


@pytest.fixture(scope="module")
def source(controller, tmp_path_factory):
    folder = tmp_path_factory.mktemp("motiongpt")
    torch.manual_seed(0)
    sizes = {"vocab_size": 32100 + CODES + 3, "d_model": 128, "d_ff": 64, "num_layers": 2, "num_heads": 2}
    t5 = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes, feed_forward_proj="gated-gelu"))
    weights = {f"lm.language_model.{name}": value for name, value in t5.state_dict().items()}
    weights["lm.language_model.lm_head.weight"] = 0.2 * torch.randn(sizes["vocab_size"], 128)
    weights["vae.quantizer.codebook"] = torch.randn(CODES, WIDTH)
    blocks = [f"{stage}.0.model.{block}.conv{conv}" for stage in (2, 3) for block in range(3) for conv in (1, 2)]
    for name in ("0", "2.2", "3.2", "4", "6", *blocks):
        conv = torch.nn.Conv1d(WIDTH, 263 if name == "6" else WIDTH, 1 if name.endswith("conv2") else 3)
        weights |= {f"vae.decoder.model.{name}.{part}": value for part, value in conv.state_dict().items()}
    torch.save({"state_dict": weights, "hyper_parameters": argparse.Namespace(rate=1)}, folder / "model.tar")
    walk = as_humanml3d(controller.generate("walk", 6, seed=0, fps=20))
    np.save(folder / "mean.npy", walk.mean(0))
    np.save(folder / "std.npy", walk.std(0))
    return folder


@pytest.fixture(scope="module")
def imported(source):
    errors = import_motiongpt(source / "model.tar", source, source / "bundle", "float32", lookahead=3)
    assert errors["token KL"] < 1e-6 and 0 < errors["windows, mm"] < 20
    return Controller.load(source / "bundle")


def test_joint_positions_become_rotations_that_put_the_joints_back(controller):
    clip = controller.generate(["walk in a circle", "wave", "kick", "sit down"], 3, seed=0, fps=20)
    frames = torch.from_numpy(as_humanml3d(clip))
    made = features.from_features(humanml3d.to_features(frames[1:], frames[:-1]).numpy(), 20)
    expected = features.from_features(features.to_features(clip)[1:], 20)
    np.testing.assert_allclose(made.root, expected.root, atol=1e-3)
    np.testing.assert_array_equal(made.contacts, expected.contacts)
    limbs = [joint for bone in ("LowerArm", "Hand", "LowerLeg", "Foot", "Toes") for joint in skeleton.pair(bone)]
    a, b = (unit(p[:, limbs] - p[:, skeleton.PARENTS[limbs]]) for p in (made.positions(), expected.positions()))
    np.testing.assert_allclose(a, b, atol=1e-3)
    assert np.linalg.norm(made.positions() - expected.positions(), axis=-1).mean() < 0.01
    # Twist, which positions do not show.
    arms = skeleton.pair("UpperArm") + skeleton.pair("UpperLeg")
    agreement = (made.world_rotations()[:, arms] * expected.world_rotations()[:, arms]).sum((2, 3))
    assert np.median(np.degrees(np.arccos(((agreement - 1) / 2).clip(-1, 1))), axis=0).max() < 25


def test_it_streams_past_the_end_of_its_clips_and_a_late_command_gives_the_same_motion(imported):
    expected = imported.generate(["a person walks", "a person jumps"], seconds=12.1, seed=1)
    assert np.isfinite(expected.positions()).all()
    character = imported.character(1)
    character.say("a person walks")
    held = character.advance(13)[:363]
    character.say("a person jumps", frame=363)
    assert_same(Clip.concatenate([held, character.advance(12.1)]), expected)


def test_what_it_cannot_do_is_named(imported, source, tmp_path):
    with pytest.raises(ValueError, match="cannot read motion"):
        imported.describe(imported.generate("a person walks", 1))
    torch.save({"state_dict": {}}, tmp_path / "other.tar")
    (tmp_path / "text.tar").write_text("not weights")
    for name, cause in (("other.tar", "it has no"), ("text.tar", "weights alone")):
        with pytest.raises(ValueError, match=f"not a MotionGPT checkpoint: .*{cause}"):
            import_motiongpt(tmp_path / name, source, tmp_path / "bundle", "int8", 3)
    assert "--meta" in run_cli("export", source / "model.tar", "-o", tmp_path / "bundle").stderr


def test_a_checkpoint_cannot_run_code(source, tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    torch.save({"state_dict": {}, "extra": Writes()}, tmp_path / "model.tar")
    with pytest.raises(ValueError, match="not a MotionGPT checkpoint"):
        import_motiongpt(tmp_path / "model.tar", source, tmp_path / "bundle", "int8", 3)
    assert not (tmp_path / "written").exists()
