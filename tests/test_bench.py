"""That the benchmarks run and add up. Their targets are not tested: a shared machine is too noisy."""

import json

from motionchain.server.protocol import Header
from motionchain_bench import load
from motions import run_cli


def bench(tmp_path, *arguments):
    done = run_cli("bench", *arguments, "--json", tmp_path / "bench.json")
    assert done.returncode == 0, done.stderr
    return json.loads((tmp_path / "bench.json").read_text())


def test_latency_beside_the_papers_stack(tmp_path):
    figures = bench(tmp_path, "--commands", 10, "--paper", 1, "--plot", tmp_path / "bench.png")["latency"]
    ours = [figures[f"Command to first new frame, p{rank}, ms"] for rank in (50, 95, 99)]
    assert figures["Commands timed"] + figures["Commands declined"] == 10 and ours == sorted(ours)
    assert figures["The paper's p50 over our p50"] == figures["The paper's stack, p50, ms"] / ours[0]
    assert figures["Stage step, a command, ms"] > 0 and (tmp_path / "bench.png").read_bytes().startswith(b"\x89PNG")


def test_a_crowd_on_a_running_server(tmp_path, server):
    figures = bench(tmp_path, "crowd", "--url", server, "--characters", 30, "--seconds", 2, "--paper", 0)["crowd"]
    assert figures["Characters"] == 30 and figures["Stage send, % of a core"] > 0
    assert (figures["Held"] == "yes") == (figures["Late frames, %"] < 0.1)


def test_growth_and_the_device_check(tmp_path):
    figures = bench(tmp_path, "growth", "device", "--minutes", 2, "--device", "cpu")
    assert figures["growth"]["Resident, minute 2, MB"] < 1.05 * figures["growth"]["Resident, minute 1, MB"]
    assert figures["device"]["Against the CPU: first code"] == 0


def test_features_are_timed_on_two_sizes(tmp_path):
    figures = bench(tmp_path, "features", "--rounds", 1)["features"]
    small, large = (float(figure.replace(",", "")) for figure in figures["Python: generate, ms"].split("/"))
    assert 0 < small < large and {name.split(":")[0] for name in figures} >= {"Python", "CLI", "Socket"}


def test_a_frame_is_late_if_the_client_does_not_hold_it_when_it_is_due():
    stream, tally = load.Stream(None, 1, began=0), load.Tally(opened=0)
    stream.receive(Header(1, 0, 0, first=0, time=0), 12, tally, now=0)
    stream.receive(Header(1, 1, 1, first=6, time=0.25), 3, tally, now=0.25)  # a command replaces frames that it held
    assert tally.late == 0
    stream.receive(Header(1, 2, 1, first=9, time=0.3), 6, tally, now=0.39)  # frames 9 to 11 were due before this
    assert tally.late == 3
