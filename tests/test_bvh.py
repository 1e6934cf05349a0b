import re
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motionchain import Clip
from motionchain.formats import bvh
from motionchain.motion import skeleton
from motionchain.motion.humanoid import find_humanoid
from motionchain.motion.retarget import retarget
from motionchain.motion.rotations import X, exp, unit
from motions import assert_same, joint, random_clip, seeds

TEXT = bvh.encode(random_clip(0)).decode()


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "take.bvh").write_bytes(content.encode() if isinstance(content, str) else content)
        return Clip.load(tmp_path / "take.bvh")

    return load


@given(seeds, st.sampled_from([12, 29.97, 30, 59.94, 120]))
def test_a_written_clip_reads_back(seed, fps):
    clip = random_clip(seed, fps=fps)
    again = retarget(bvh.parse(bvh.encode(clip).decode()))
    assert again.fps == pytest.approx(fps, rel=1e-6)
    assert_same(replace(again, fps=fps), clip, atol=1e-4)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\ufeff" + TEXT,
        TEXT.replace(" ", "\t"),
        TEXT.replace("\n", "  \n\n"),
        TEXT.lower(),
        re.sub(r"\s*\{", " {", TEXT),
        TEXT.replace("Frames: 12", "Frames: 5"),
    ],
    ids=["crlf", "cr", "bom", "tabs", "blank lines", "lower case", "braces on the line", "too low a count"],
)
def test_files_as_editors_save_them_give_the_same_motion(load, saved):
    assert_same(load(saved), load(TEXT), atol=1e-9)


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        ("", "no MOTION section"),
        (TEXT[: TEXT.rindex("\n", 0, -1)], "cut short"),
        (TEXT[:-200], "cut short"),
        (TEXT[: TEXT.index("\n", TEXT.index("Frame Time"))], "no frames"),
        (TEXT.replace("Frame Time: 0.033333333", "Frame Time: 0"), "Frame Time"),
        (TEXT.replace("}", "", 1), "not closed"),
        (TEXT.replace("Zrotation", "Wrotation", 1), "line 2"),
        (TEXT.replace("CHANNELS 3 Zrotation", "CHANNELS 2", 1), "68 channels"),
        (TEXT[: TEXT.rindex(" ")] + " nan\n", "frame 12"),
        (TEXT.encode("utf-16"), "UTF-16"),
        ("ROOT a\n{\nOFFSET 0 0 0\nCHANNELS 1 Xposition\n}\nMOTION\nFrames: 1\nFrame Time: 1\n0", "not a humanoid"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_damaged_file_gets_its_cause_named(load, damaged, cause):
    with pytest.raises(ValueError, match=f"take.bvh: .*{cause}"):
        load(damaged)


@pytest.mark.parametrize("change", ["inches", "z up", "unhelpful names", "mixamo names"])
def test_another_convention_gives_the_same_motion(controller, change):
    clip = controller.generate(["walk", "wave your left hand"], seconds=2, seed=0)
    source = bvh.parse(bvh.encode(clip).decode())
    rig = replace(source.rig, names=[f"mixamorig:{name}" for name in source.rig.names])
    if change == "unhelpful names":
        rig = replace(rig, names=[f"joint {number}" for number in range(len(rig.names))])
    scale, turn = (1 / 2.54 if change == "inches" else 1), exp(np.pi / 2 * X * (change == "z up"))
    rig = replace(rig, rest=rig.rest * scale)
    other = replace(source, rig=rig, positions=source.positions @ turn.T * scale, turns=turn @ source.turns)
    assert_same(retarget(other), clip, atol=0.01)


def sources(shared):
    yield from map(bvh.read, sorted(shared.glob("bvh/*.bvh")))
    for name in ("accad", "cmu"):
        with tarfile.open(shared / f"mocap/{name}.tar.bz2", "r|bz2") as archive:
            member = next(member for member in archive if member.name.endswith(".bvh"))
            yield bvh.parse(archive.extractfile(member).read().decode())


def test_limbs_from_other_tools_bend_and_point_as_in_their_files(shared):
    """Angles between all the limb bones, and the sign of their triple products, do not depend on the up axis."""
    found = list(sources(shared))
    assert len(found) == 8
    for source in found:
        body, clip = find_humanoid(source.rig), retarget(source)
        theirs = source.positions[:, [[limb.upper, limb.lower, limb.end] for limb in body.arms + body.legs]]
        limbs = [("UpperArm", "LowerArm", "Hand"), ("UpperLeg", "LowerLeg", "Foot")]
        ours = clip.positions()[:, [[skeleton.INDEX[s + b] for b in limb] for limb in limbs for s in skeleton.SIDES]]
        a, b = (unit(np.diff(points, axis=2)).reshape(len(clip), 8, 3) for points in (theirs, ours))
        np.testing.assert_allclose(a @ a.mT, b @ b.mT, atol=1e-3)
        np.testing.assert_allclose(np.linalg.det(a[:, 1:4]), np.linalg.det(b[:, 1:4]), atol=1e-3)


def test_motion_from_other_tools_stands_on_the_floor_with_left_on_the_left(shared):
    for source in sources(shared):
        clip = retarget(source)
        assert joint(clip, "Head")[-1, 1] > 0.8
        assert abs(np.median(skeleton.height_above_floor(clip.positions()))) < 0.06
        left = joint(clip, "LeftUpperLeg")[-1] - joint(clip, "RightUpperLeg")[-1]
        toes = sum(joint(clip, f"{side}Toes")[-1] - joint(clip, f"{side}Foot")[-1] for side in skeleton.SIDES)
        assert np.cross(left, [0, 1, 0]) @ toes > 0
