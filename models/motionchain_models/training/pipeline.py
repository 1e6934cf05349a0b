"""Run the stages in order. Everything that a run makes is kept in its folder, so it resumes where it stopped."""

import json
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
import torch

from motionchain.files import replacing
from motionchain.motion.clip import Motion
from motionchain.motion.features import to_features

from ..corpus.captures import held_out, import_captures, load_corpus, save_corpus
from ..corpus.repertoire import STAND
from ..corpus.streams import Stream, load_streams, make_streams, save_streams
from ..corpus.takes import cut_takes
from ..networks.model import PARTS, Model, slot_names
from ..networks.tokenizer import FRAMES_PER_TOKEN
from ..presets import Preset
from .decoder_stage import train_decoder
from .loop import DEVICE
from .reader_stage import misreadings, train_reader
from .tokenizer_stage import joint_errors, train_tokenizer


class Run:
    def __init__(self, preset: Preset, data: Path, folder: Path) -> None:
        self.preset, self.data, self.folder = preset, data, folder

    def _kept(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            with replacing(path) as partial:
                make(partial)
        return path

    @cached_property
    def clips(self) -> dict[str, Motion]:
        return load_corpus(self._kept("corpus.npz", lambda path: save_corpus(import_captures(self.data), path)))

    @cached_property
    def streams(self) -> list[Stream]:
        hours = self.preset.stream_hours
        return load_streams(self._kept("streams.npz", lambda path: save_streams(make_streams(self.clips, hours), path)))

    def train(self, stages: Collection[str] = PARTS, start: Path | None = None) -> Path:
        """Train these stages, from the checkpoint `start` if one is given. Returns the new checkpoint's folder."""
        if "tokenizer" in stages and "decoder" not in stages:
            raise ValueError("a new tokenizer changes what the tokens mean: train the decoder stage with it")
        if not start and set(stages) != set(PARTS):
            raise ValueError("the stages that are left out need weights: name a checkpoint to start from")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._claim(stages, start)
        torch.manual_seed(0)
        model = (Model.load(start, slot_names()) if start else Model.pretrained(self.preset)).to(DEVICE)
        schedules = self.preset.schedules
        model.config.preset = msgspec.structs.replace(model.config.preset, schedules=schedules)
        if "tokenizer" in stages:
            self.train_tokenizer(model)
        if "reader" in stages:
            train_reader(model, schedules["reader"], self.folder / "reader.pt")
        if "decoder" in stages:
            train_decoder(model, self.streams, schedules["decoder"], self.folder / "decoder.pt")
        model.save(self.folder / "checkpoint")
        return self.folder / "checkpoint"

    def train_tokenizer(self, model: Model) -> None:
        seen = [clip for name, clip in self.clips.items() if not held_out(name)]
        captures = [to_features(side).astype(np.float16) for clip in seen for side in (clip, clip.mirrored())]
        sources = [captures, [stream.frames for stream in self.streams]]
        train_tokenizer(model.tokenizer, sources, self.preset.schedules["tokenizer"], self.folder / "tokenizer.pt")
        standing = max(cut_takes(self.clips)[0][STAND], key=len).frames
        frames = torch.from_numpy(standing[: len(standing) // FRAMES_PER_TOKEN * FRAMES_PER_TOKEN]).float()
        model.config.opening = model.tokenizer.encode(frames[None].to(DEVICE))[0].tolist()

    def measure(self, checkpoint: Path) -> dict[str, object]:
        """Figures on the subjects and the wordings that training never sees."""
        model = Model.load(checkpoint).to(DEVICE)
        figures: dict[str, object] = {}
        if unseen := [clip for name, clip in self.clips.items() if held_out(name)]:
            figures |= {
                f"tokenizer {name} error, mm": round(mm, 1)
                for name, mm in joint_errors(model.tokenizer, unseen).items()
            }
        wrong = misreadings(model)
        figures |= {f"held-out {kind} read right": f"{n - len(texts)} of {n}" for kind, (n, texts) in wrong.items()}
        (self.folder / "figures.json").write_text(json.dumps(figures | {"misread": wrong}, indent=2))
        return figures

    def _claim(self, stages: Collection[str], start: Path | None) -> None:
        """Refuse to resume a run that was begun with other settings."""
        settings = msgspec.json.encode([self.preset, sorted(stages), start and str(start.resolve())])
        if self._kept("settings.json", lambda path: path.write_bytes(settings)).read_bytes() != settings:
            raise ValueError(
                f"{self.folder} holds a run with other settings: repeat them to resume, or use a new folder"
            )
