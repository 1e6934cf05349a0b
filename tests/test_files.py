import pytest

from motionchain import Clip
from motionchain.files import replacing
from motionchain.formats.gltf_reader import read_animations
from motionchain.motion.retarget import retarget
from motions import assert_same, random_clip, run_cli


@pytest.mark.parametrize("suffix", [".glb", ".gltf", ".GLB"])
@pytest.mark.parametrize("fps", [24, 60])
def test_gltf_holds_the_motion_at_the_rate_asked_for(tmp_path, suffix, fps):
    clip = random_clip(1, frames=30)
    clip.save(tmp_path / f"take{suffix}", fps=fps)
    ((_, source),) = read_animations(tmp_path / f"take{suffix}", fps)
    assert_same(retarget(source), clip.resample(fps), atol=1e-4)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "take.bvh").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("the disk is full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("take.bvh", "old")]


def test_generate_writes_what_the_api_gives_and_convert_reads_it(controller, tmp_path):
    done = run_cli(
        "generate", "walk forward", "now run", "--seconds", 2, "--seed", 3, "--fps", 24, "-o", tmp_path / "a.bvh"
    )
    assert done.returncode == 0, done.stderr
    expected = controller.generate(["walk forward", "now run"], seconds=2, seed=3, fps=24)
    assert_same(Clip.load(tmp_path / "a.bvh"), expected, atol=1e-4)
    assert run_cli("convert", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--fps", 48).returncode == 0
    assert_same(Clip.load(tmp_path / "b.bvh"), expected.resample(48), atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("generate walk -o {}/out.fbx", "use .bvh, .glb, .gltf"),
        ("generate walk -o {}/missing/out.bvh", "there is no folder"),
        ("generate walk --seconds 0 -o {}/out.bvh", "no frames"),
        ("generate walk --model {} -o {}/out.bvh", "not a bundle"),
        ("generate walk photosynthesis? -o {}/out.bvh", "don't know how"),
        ("convert {}/missing.bvh -o {}/out.glb", "missing.bvh"),
    ],
)
def test_the_command_line_names_what_is_wrong_and_writes_nothing(tmp_path, arguments, cause):
    done = run_cli(*(argument.replace("{}", str(tmp_path)) for argument in arguments.split()))
    assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())
