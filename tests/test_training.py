"""From captures to a running bundle, with tiny models."""

import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from msgspec.structs import replace

from motionchain import Controller
from motionchain.engine.bundle import DEFAULT_BUNDLE
from motionchain.motion import features, skeleton
from motionchain_bench.peers import peers
from motionchain_export.bundling import export_bundle
from motionchain_export.parity import check_parity
from motionchain_models.corpus.captures import held_out, load_corpus
from motionchain_models.corpus.likeness import Likeness
from motionchain_models.corpus.streams import load_streams
from motionchain_models.networks.decoder import by_layer
from motionchain_models.networks.model import Model
from motionchain_models.presets import PRESETS, DecoderSize, ReaderSize, Schedule
from motionchain_models.training import loop
from motionchain_models.training.pipeline import Run
from motions import command_line, run_cli

CHECKPOINT = Path(__file__).parents[1] / "models" / "checkpoint"
SMALL_PAPER = replace(
    PRESETS["paper"],
    tokenizer=replace(PRESETS["tiny"].tokenizer, depth=1),
    reader=ReaderSize("google/flan-t5-small", layers=8, motion_width=16),
    decoder=DecoderSize(width=512, layers=8, heads=6, cross_heads=6, hidden=1024, text_tokens=32128),
    schedules=dict.fromkeys(PRESETS["paper"].schedules, Schedule(steps=2, batch=2, rate=1e-3)),
)


@pytest.fixture(scope="module")
def run(shared, tmp_path_factory):
    """A run of the tiny preset that was killed after its first stage, and started again."""
    folder = tmp_path_factory.mktemp("run")
    arguments = "train", "--preset", "tiny", "--data", shared, "-o", folder
    with subprocess.Popen(command_line(*arguments)) as process:
        while not (folder / "tokenizer.pt").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    done = run_cli(*arguments)
    assert done.returncode == 0, done.stderr
    assert "tokenizer 30/30:" not in done.stdout and "decoder-tuning 30/30:" in done.stdout
    return folder


def test_a_trained_checkpoint_exports_and_runs(run):
    done = run_cli("export", run / "checkpoint", "-o", run / "bundle", "--precision", "float32")
    assert done.returncode == 0, done.stderr
    clip = Controller.load(run / "bundle").character(0).advance(3)
    assert len(clip) == 90 and np.isfinite(clip.positions()).all()


def test_evaluate_writes_its_table_into_a_page(run, shared, tmp_path):
    (page := tmp_path / "quality.md").write_text("Before\n<!-- figures -->\nold\n<!-- figures -->\nAfter\n")
    done = run_cli("evaluate", "--quick", "--data", shared, "--run", run, "--table", page)
    assert done.returncode == 0, done.stderr
    text = page.read_text("utf-8")
    assert text.startswith("Before") and text.endswith("After\n") and "\nold" not in text and "nan" not in text
    figures = {row[2].strip(): row[3] for row in (line.split("|") for line in text.splitlines()) if len(row) == 5}
    accl = [float(figures[name].split("/")[2]) for name in ("Tokens-joint", "Independent")]
    assert accl[0] < accl[1]


def test_editing_pairs_join_the_most_similar_motions(run):
    likeness = Likeness(load_streams(run / "streams.npz"))
    assert likeness.nearest("run", ["crouch", "walk", "jump"]) == "walk"
    assert {"walk", "run"} <= set(likeness.gaits) and "stand" not in likeness.gaits


def test_a_run_does_not_resume_with_other_settings(run, shared):
    done = run_cli("train", "--preset", "tiny", "--data", shared, "-o", run, "--steps", 5)
    assert done.returncode == 1 and "other settings" in done.stderr


def test_the_corpus_holds_every_source_on_the_floor(run):
    clips = load_corpus(run / "corpus.npz")
    assert {"02_01", "Male1_B3_Walk", "m2m_Bow", "ual_Walk_Loop", "kay_Cheer"} <= set(clips)
    assert {name.split("_")[0] for name in clips if held_out(name)} == {
        "08",
        "18",
        "28",
        "38",
        "78",
        "88",
        "108",
        "118",
        "128",
        "138",
    }
    gaps = [np.median(skeleton.height_above_floor(clip.positions())) for clip in list(clips.values())[::10]]
    assert np.percentile(np.abs(gaps), 90) < 0.02


def test_streams_have_no_jumps_at_their_changes_of_command(run):
    changes, others = [], []
    for stream in load_streams(run / "streams.npz"):
        points = features.from_features(stream.frames.astype(float), 20).positions()
        others.extend(jolt := np.linalg.norm(np.diff(points, 2, axis=0), axis=-1).max(1))
        changes.extend(jolt[turn.start - 1] for turn in stream.turns[1:] if turn.start < len(jolt))
    assert np.percentile(changes, 95) < np.percentile(others, 99)


def test_the_paper_decoder_is_flan_t5s():
    model, theirs = (
        Model.pretrained(SMALL_PAPER),
        transformers.T5ForConditionalGeneration.from_pretrained("google/flan-t5-small"),
    )
    ids, _ = model.text_ids(["translate to German: the dancer bows"])
    answer = torch.tensor([[0, 660, 13129, 49, 3, 9]])
    with torch.no_grad():
        states = model.reader.encode(ids)[1]
        memory = by_layer(model.decoder.attended(states))
        ours = model.decoder.text(model.decoder.transform(theirs.shared(answer), memory)[0])
        torch.testing.assert_close(ours, theirs(input_ids=ids, decoder_input_ids=answer).logits, atol=2e-3, rtol=0)


def test_the_paper_recipe_tunes_all_of_t5_and_streams(run, shared, tmp_path):
    for name in ("corpus.npz", "streams.npz"):
        (tmp_path / name).hardlink_to(run / name)
    checkpoint = Run(SMALL_PAPER, shared, tmp_path).train()
    before, after = Model.pretrained(SMALL_PAPER).state_dict(), Model.load(checkpoint).state_dict()
    for name in ("reader.encoder.shared.weight", "decoder.blocks.0.own.q.weight", "decoder.text.weight"):
        assert not torch.equal(before[name].half(), after[name].half())
    export_bundle(Model.load(checkpoint), tmp_path / "bundle", "float16")
    paper = Controller.load(tmp_path / "bundle")
    assert np.isfinite(paper.character(0).advance(1).positions()).all()
    # Two steps of training leave it all but Flan-T5, which is what the peers run.
    figures = peers(paper.bundle, 1, "google/flan-t5-small").figures
    assert 0 < figures["KL from float32: ours"] < 0.2 and 0 < figures["KL from float32: CTranslate2 int8"] < 0.2


def test_an_interrupted_fit_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)

    def fitted(name, stop_after=None):
        torch.manual_seed(0)
        net, calls = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout()).to(loop.DEVICE), []

        def losses(rng):
            if len(calls) == stop_after:
                raise KeyboardInterrupt
            calls.append(torch.from_numpy(rng.normal(size=(8, 4))).float().to(loop.DEVICE))
            return {"error": (net(calls[-1]) - 1).square().mean()}

        loop.fit(net, losses, Schedule(steps=20, batch=8, rate=0.01), tmp_path / name)
        return net.state_dict(), len(calls)

    with pytest.raises(KeyboardInterrupt):
        fitted("broken.pt", stop_after=7)
    resumed, steps = fitted("broken.pt")
    assert steps == 13
    torch.testing.assert_close(resumed, fitted("unbroken.pt")[0], atol=0, rtol=0)


def test_the_shipped_bundle_is_the_committed_checkpoint():
    assert max(path.stat().st_size for path in CHECKPOINT.iterdir()) < 50e6
    model = Model.load(CHECKPOINT)
    assert check_parity(model, DEFAULT_BUNDLE)["token KL"] < 0.01
    torch.nn.init.normal_(model.decoder.relative, std=3)
    with pytest.raises(ValueError, match="differs from PyTorch: token KL"):
        check_parity(model, DEFAULT_BUNDLE)


def test_an_int4_bundle_stays_near_pytorch(tmp_path):
    assert 0 < export_bundle(Model.load(CHECKPOINT), tmp_path, "int4")["token KL"] < 0.02
    assert (tmp_path / "step.onnx").stat().st_size < 0.8 * (DEFAULT_BUNDLE / "step.onnx").stat().st_size


def test_the_committed_checkpoint_trains_on(run, shared, tmp_path):
    for name in ("corpus.npz", "streams.npz"):
        (tmp_path / name).hardlink_to(run / name)
    preset = replace(PRESETS["default"], schedules=SMALL_PAPER.schedules)
    before, after = Model.load(CHECKPOINT), Model.load(Run(preset, shared, tmp_path).train(["tuning"], CHECKPOINT))
    assert not torch.equal(before.reader.direct.weight, after.reader.direct.weight)
    torch.testing.assert_close(before.tokenizer.state_dict(), after.tokenizer.state_dict(), atol=0, rtol=0)
