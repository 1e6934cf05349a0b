"""Context, questions, motion as a prompt, and honesty, on the shipped model."""

import subprocess

import numpy as np
import pytest

from motionchain import Clip
from motionchain_models.evaluation.understanding import misreadings
from motions import assert_same, command_line, joint, run_cli, velocity


def replies(controller, *texts, seconds=3):
    character, said = controller.character(0), []
    for text in texts:
        said.append(character.say(text).text)
        character.advance(seconds)
    return said


def test_held_out_wordings_are_read_right(controller):
    shares = {group: 1 - len(wrong) / count for group, (count, wrong) in misreadings(controller).items()}
    least = {"command": 0.95, "everyday": 0.95, "switch": 0.9, "context": 0.9, "question": 0.9, "declined": 0.8}
    assert {group: share for group, share in shares.items() if share < least.get(group, 0)} == {}


def test_every_action_answers_to_its_own_name(controller):
    assert len(controller.actions) >= 100
    wording = {name: name for name in controller.actions} | {"hop": "hop on one foot"}  # by itself, a hop is a jump
    assert [name for name, text in wording.items() if not replies(controller, text)[0].startswith(f"OK: {name}")] == []


def test_context_reaches_back_ten_turns_and_older_ones_fall_out(controller):
    others = ["bow", "clap", "walk", "run", "shrug", "crouch", "nod", "jump", "dance"]
    first = ["kick with your left foot", *others]
    assert replies(controller, *first, "do the first thing again", seconds=0.1)[-1] == "OK: kick, left."
    assert replies(controller, *first, *others * 5, "do the first thing again", seconds=0.1)[-1] == "OK: dance."


def test_again_repeats_the_amount_too(controller):
    assert replies(controller, "do two jumping jacks", "again")[-1] == "OK: jumping jacks, 2 times."


def test_answers_follow_what_has_happened(controller):
    questions = "what are you doing?", "which foot did you kick with?", "did you jump?", "what did you do first?"
    said = replies(controller, "kick with your left foot", "do squats", *questions, "what is that exercise good for?")
    assert said[2:6] == [
        "I am doing squats.",
        "With my left foot.",
        "No, I have not been jumping.",
        "I kicked with my left foot.",
    ]
    assert "leg" in said[6]


def test_in_a_sequence_the_answer_is_about_the_step_being_played(controller):
    said = replies(controller, "walk for 4 seconds, then wave", "what are you doing?", "what are you doing?")
    assert "walking" in said[1] and "waving" in said[2]


def test_a_question_does_not_disturb_the_motion(controller):
    character = controller.character(3)
    character.say("walk")
    first = character.advance(1.1)
    reply = character.say("what are you doing?")
    assert reply.understood and not reply.moved
    assert_same(Clip.concatenate([first, character.advance(1.9)]), controller.generate("walk", seconds=3, seed=3))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ride a unicycle", "nearest I know"),
        ("wo ist der Bahnhof", "don't know"),
        ("jump, then bake a cake", '"bake a cake"'),
        ("jump 5000 times", "from 1 to 1000"),
        (", then ".join(["jump", "bow"] * 7), "at most 12"),
    ],
)
def test_what_cannot_be_done_is_declined_whole_and_with_a_reason(controller, text, said):
    reply = controller.character(0).say(text)
    assert not reply.understood and not reply.moved and said in reply.text


def test_a_delay_lets_the_present_action_go_on(controller):
    clip = controller.generate(["walk", "stop in 3 seconds"], seconds=6, seed=0)
    assert np.linalg.norm(velocity(clip[240:270])) > 0.9 > 0.05 > np.linalg.norm(velocity(clip[-20:]))


def test_a_character_carries_a_clip_on_from_its_last_frame(controller):
    given = controller.generate(["turn left", "run"], seconds=3, seed=1)
    both = Clip.concatenate([given, controller.generate("continue", seconds=2, seed=2, start=given)])
    np.testing.assert_allclose(velocity(both[-45:]), velocity(given[-45:]), atol=0.7)
    steps = np.linalg.norm(np.diff(both.positions(), axis=0), axis=-1).max(1)
    assert steps[len(given) - 1] < 1.2 * steps[len(given) - 30 : len(given) - 1].max()


def test_a_clip_can_be_edited(controller):
    character = controller.character(0)
    assert character.say("the same but with the left arm", motion=controller.generate("wave", seed=1)).moved
    clip = character.advance(3)[45:]
    assert joint(clip, "LeftHand")[:, 1].min() > joint(clip, "RightHand")[:, 1].max()
    assert character.say("the same but slower", motion=controller.generate("walk", seed=1)).text == "OK: walk, slow."
    assert character.say("now backwards", motion=controller.generate("run", seed=1)).text == "OK: run backward."


def test_a_long_clip_is_captioned_stretch_by_stretch(controller):
    texts = ["walk", "do jumping jacks", "run"] * 7
    captions = controller.captions(controller.generate(texts, seconds=10, seed=0, fps=24))
    middles = [next(c.action for c in captions if c.start <= 10 * turn + 6 < c.end) for turn in range(len(texts))]
    assert middles == [text.removeprefix("do ") for text in texts]


def test_a_clip_too_short_to_read_is_named(controller):
    with pytest.raises(ValueError, match=r"at least 0\.4 s"):
        controller.describe(controller.generate("walk", seconds=0.1))


def test_describe_and_chat_in_a_terminal(controller, tmp_path):
    controller.generate(["walk", "kick with your left foot"], seconds=3, seed=0).save(
        capture := tmp_path / "my take.bvh"
    )
    assert run_cli("describe", capture).stdout == "A person walks forward, then kicks with their left foot.\n"
    assert run_cli("describe", capture, "which foot did he kick with?").stdout == "With their left foot.\n"

    lines = f"wave for 2 seconds\nwhat was that?\n[bold]\n/show missing.bvh\n/show {capture}\ndid she walk?\n"
    done = subprocess.run(command_line("chat", "-o", tmp_path / "out.bvh"), input=lines, capture_output=True, text=True)
    for part in ("OK: wave, right, 2 s.", "I waved", "don't know", "error:", "Yes, the person walks"):
        assert part in done.stdout
    assert len(Clip.load(tmp_path / "out.bvh")) == 60
