"""The real server, over real sockets."""

import base64
import json
import re
import struct
import subprocess
import time
from itertools import islice
from socket import create_connection
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from motionchain import Clip
from motionchain_client import Client, ServerError
from motions import assert_same, command_line, run_cli

WIRE = 2e-4  # metres that 16-bit quaternions can move a joint


@pytest.fixture
def raw(server):
    with connect(server, max_size=None, max_queue=None) as socket:
        assert json.loads(socket.recv(5))["protocol"] == 1
        yield socket


def receive(socket, kind):
    while not isinstance(message := socket.recv(5), kind):
        pass
    return message


def ask(socket, request):
    socket.send(json.dumps(request) if isinstance(request, dict) else request)
    text = receive(socket, str)
    assert text.isascii()
    return json.loads(text)


def replay(controller, seed, fps, script, end):
    character, parts = controller.character(seed, fps), []
    for text, frame in script:
        parts.append(character.advance((frame - character.frame) / fps))
        character.say(text)
    return Clip.concatenate([*parts, character.advance((end - character.frame) / fps)])


@pytest.mark.parametrize("fps", [10, 30, 72])
def test_live_motion_equals_offline_motion(server, controller, fps):
    with Client(server) as client:
        character, script = client.spawn(seed=4, fps=fps, lead=0.5), []
        for text, shift in (("walk forward", None), ("jump", -2), ("now run", 8)):
            time.sleep(0.45)
            script.append((text, character.say(text, shift and character.frame + shift).frame))
        end = script[-1][1] + fps // 2
        assert_same(character.clip(0, end), replay(controller, 4, fps, script, end), WIRE)


def test_viewers_at_other_rates_see_one_motion_and_other_characters_their_own(server, controller):
    with Client(server) as owner, Client(server) as guest:
        first, second = owner.spawn(seed=1, fps=30), owner.spawn(seed=2, fps=30)
        view = guest.watch(first.handle, fps=60, lead=0.6)
        start = first.say("run").frame
        assert_same(view.clip(2 * start + 2, 2 * start + 42)[::2], first.clip(start + 1, start + 21), WIRE)
        assert_same(second.clip(0, 20), controller.character(2).advance(20 / 30), WIRE)

        first.leave()
        assert view.say("stop").turn == 2
        view.leave()
        with pytest.raises(ServerError, match="no character has that handle"):
            guest.watch(first.handle)


def test_the_client_yields_frames_in_order_and_not_before_their_time(server):
    with Client(server.replace("ws", "http").removesuffix("/v1")) as client:
        began = time.monotonic()
        frames = list(islice(client.spawn(fps=20, lead=1).frames(), 10))
        assert time.monotonic() - began >= frames[-1].time
        assert np.diff([frame.number for frame in frames]).tolist() == [1] * 9


def test_frames_are_laid_out_as_documented(raw, controller):
    began = time.monotonic()
    stream = ask(raw, {"type": "spawn", "id": 7, "seed": 9, "fps": 20})
    assert (stream["type"], stream["id"], stream["frame"]) == ("stream", 7, 0)
    expected, following = controller.character(9, fps=20).advance(30), 0
    for number in range(3):
        message = receive(raw, bytes)
        kind, count, which, sequence, turn, first, seconds = struct.unpack_from("<HHIIIId", message)
        assert (kind, which, sequence, turn, first) == (1, stream["stream"], number, 0, following)
        assert max(0, first / 20 - 0.2) <= seconds <= time.monotonic() - began
        assert len(message) == 28 + 192 * count
        values = struct.unpack_from("<3f88hI", message, 28)
        np.testing.assert_allclose(values[:3], expected.root[first], atol=1e-6)
        np.testing.assert_allclose(np.reshape(values[3:91], (22, 4)) / 32767, expected.rotations[first], atol=1e-4)
        assert [bool(values[91] >> bit & 1) for bit in range(4)] == expected.contacts[first].tolist()
        following += count


def test_new_frames_come_off_the_clock_and_replace_those_sent(raw):
    """At one frame a second, the clock alone would send nothing new for a second."""
    stream = ask(raw, {"type": "spawn", "fps": 1, "lead": 1})["stream"]
    _, count, _, _, _, first, _ = struct.unpack_from("<HHIIIId", receive(raw, bytes))
    raw.send(json.dumps({"type": "say", "stream": stream, "text": "run", "frame": 1}))
    _, _, _, _, turn, again, _ = struct.unpack_from("<HHIIIId", receive(raw, bytes))
    reply = json.loads(raw.recv(5))
    assert (reply["frame"], turn, again) == (1, 1, 1) and again < first + count


def test_a_download_holds_what_was_played(raw, controller, tmp_path):
    stream = ask(raw, {"type": "spawn", "seed": 2, "record": True, "lead": 0.5})["stream"]
    time.sleep(0.2)
    frame = ask(raw, {"type": "say", "stream": stream, "text": "walk"})["frame"]
    time.sleep(0.6)
    file = ask(raw, {"type": "download", "stream": stream, "format": "bvh"})
    (tmp_path / "take.bvh").write_bytes(base64.b64decode(file["data"]))
    clip = Clip.load(tmp_path / "take.bvh")
    assert len(clip) > frame + 10
    assert_same(clip, replay(controller, 2, 30, [("walk", frame)], len(clip)), WIRE)


def test_a_bad_message_gets_its_cause_and_nobody_else_notices(server, raw, controller):
    with Client(server) as bystander:
        character = bystander.spawn(seed=6)
        stream = ask(raw, {"type": "spawn"})["stream"]
        for message, cause in [
            ("walk forward", "JSON is malformed"),
            ("[]", "Expected `object`"),
            ('{"a":' + "[" * 8000, "recursion|truncated"),
            (b"\x00\x01", "binary"),
            ({"id": 1}, "missing required field `type`"),
            ({"type": "dánce"}, "dánce"),
            ({"type": "spawn", "fps": 0}, r"\$\.fps"),
            ({"type": "spawn", "sed": 1}, "unknown field `sed`"),
            ({"type": "watch", "character": "nobody"}, "no character has that handle"),
            ({"type": "say", "stream": 99, "text": "walk"}, "no stream 99"),
            ({"type": "say", "stream": stream, "text": "a" * 501}, "length <= 500"),
            ({"type": "say", "stream": stream, "text": "walk", "frame": 10**6}, "out of reach"),
            ({"type": "say", "stream": stream, "text": "again", "motion": "AAAA"}, "192 bytes"),
            ({"type": "say", "stream": stream, "text": "again", "motion": "A" * 256 * 901}, "at most 30 s"),
            ({"type": "say", "stream": stream, "text": "again", "motion": "A" * 256 * 30}, "zero norm"),
            ({"type": "download", "stream": stream, "format": "glb"}, "without record"),
        ]:
            answer = ask(raw, message)
            assert answer["type"] == "error" and re.search(cause, answer["message"]), answer
        assert ask(raw, {"type": "say", "stream": stream, "text": "walk"})["understood"]

        raw.send(" " * 300_000)
        with pytest.raises(ConnectionClosedError, match="1009"):
            receive(raw, str)
        end = character.frame + 3
        assert_same(character.clip(0, end), controller.character(6).advance(end / 30), WIRE)


def test_any_request_gets_one_answer_with_its_id(raw):
    values = (
        st.none()
        | st.booleans()
        | st.integers(-2, 3)
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
    )
    fields = st.sampled_from(["stream", "text", "frame", "fps", "lead", "seed", "record", "character", "format"])
    kinds = st.sampled_from(["spawn", "watch", "say", "download", "leave", "status"])

    @given(kinds, st.dictionaries(fields, values | st.text(max_size=20), max_size=3), st.integers(1, 2**32 - 1))
    def answered(kind, rest, number):
        assert ask(raw, {"type": kind, "id": number, **rest})["id"] == number

    answered()


def test_a_full_server_refuses_and_frees_the_places_when_a_client_goes(server):
    with Client(server) as greedy, Client(server) as late:
        with pytest.raises(ServerError, match="100 characters"):
            for _ in range(101):
                greedy.spawn(fps=1, lead=0)
        with pytest.raises(ServerError, match="server is full"):
            late.spawn()
    with Client(server) as client:
        assert client.spawn().say("walk").understood


@pytest.mark.parametrize("origin", [None, "http://127.0.0.1:{port}", "127.0.0.1", "http://127.0.0.1"])
def test_programs_the_page_and_unreal_may_connect(server, origin):
    with connect(server, origin=origin and origin.format(port=urlsplit(server).port)) as socket:
        assert json.loads(socket.recv(5))["type"] == "hello"


@pytest.mark.parametrize(
    "origin", ["https://example.com", "http://127.0.0.1:1", "null", "http://127.0.0.1.example.com"]
)
def test_pages_from_other_sites_are_refused(server, origin):
    with pytest.raises(InvalidStatus, match="403"):
        connect(server, origin=origin)


def test_a_site_whose_name_leads_to_this_machine_is_refused(server):
    port = urlsplit(server).port
    with create_connection(("127.0.0.1", port)) as loopback, pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://rebound.test:{port}/v1", sock=loopback, origin=f"http://rebound.test:{port}")


def test_it_listens_on_loopback_and_serves_only_the_page_and_this_protocol(server):
    assert urlsplit(server).hostname == "127.0.0.1"
    with pytest.raises(InvalidStatus, match="404"):
        connect(server.replace("v1", "v2"))
    with pytest.raises(HTTPError, match="404"):
        urlopen(f"http://{urlsplit(server).netloc}/../protocol.py")


def test_a_port_in_use_is_an_error_message(server):
    done = run_cli("serve", "--port", urlsplit(server).port)
    assert done.returncode == 1 and "in use" in done.stderr and "Traceback" not in done.stderr


def test_a_question_or_a_clip_goes_over_the_socket_and_only_a_command_starts_a_turn(server, controller):
    with Client(server) as client:
        assert client.actions["jump"] == controller.actions["jump"].about
        character = client.spawn(seed=1)
        reply = character.say(
            "which foot was that with?", motion=controller.generate("kick with your left foot", seed=2)
        )
        assert "left" in reply.text and (reply.understood, reply.moved, reply.turn) == (True, False, 0)
        reply = character.say("now with the other one")
        assert (reply.text, reply.moved, reply.turn) == ("OK: kick, right.", True, 1)
        assert client.status().characters >= 1


def test_live_characters_in_one_batch_each_get_their_offline_motion(server, controller):
    with Client(server) as client:
        characters, texts = [client.spawn(seed) for seed in range(40)], list(controller.actions)
        scripts = [[(text, character.say(text).frame)] for character, text in zip(characters, texts, strict=False)]
        for character, script in zip(characters, scripts, strict=True):
            end = script[0][1] + 45
            assert_same(character.clip(0, end), replay(controller, character.seed, 30, script, end), WIRE)


def test_sigterm_ends_a_server_that_was_started_in_the_background():
    """A shell starts such a job with SIGINT ignored."""
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *command_line("serve", "--port", 0)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"Open")
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()
