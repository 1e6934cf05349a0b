"""Run the stages in order. Everything that a run makes is kept in its folder, so it resumes where it stopped."""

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
from ..corpus.likeness import Likeness
from ..corpus.repertoire import STAND
from ..corpus.streams import Stream, load_streams, make_streams, save_streams
from ..corpus.takes import cut_takes
from ..language.dialogues import Dialogues
from ..networks.model import Model
from ..networks.tokenizer import FRAMES_PER_TOKEN
from ..presets import STAGES, Preset
from .decoder_stage import Tokens, tokenize, train_decoder
from .loop import DEVICE
from .observer_stage import train_observer
from .reader_stage import train_reader
from .tokenizer_stage import train_tokenizer


class Run:
    def __init__(self, preset: Preset, data: Path, folder: Path) -> None:
        self.preset, self.data, self.folder = preset, data, folder

    def kept(self, name: str, make: Callable[[Path], object]) -> Path:
        """A file of the run, made if it is not there yet."""
        path = self.folder / name
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as partial:
                make(partial)
        return path

    @cached_property
    def clips(self) -> dict[str, Motion]:
        return load_corpus(self.kept("corpus.npz", lambda path: save_corpus(import_captures(self.data), path)))

    @cached_property
    def streams(self) -> list[Stream]:
        hours = self.preset.stream_hours
        return load_streams(self.kept("streams.npz", lambda path: save_streams(make_streams(self.clips, hours), path)))

    @cached_property
    def dialogues(self) -> Dialogues:
        return Dialogues(Likeness(self.streams), self.preset.reader.turns)

    def train(self, stages: Collection[str] = tuple(STAGES), start: Path | None = None) -> Path:
        """Train these stages, from the checkpoint `start` if one is given. Returns the new checkpoint's folder."""
        if "tokenizer" in stages and "pretraining" not in stages:
            raise ValueError("a new tokenizer changes what the tokens mean: run the pretraining stage with it")
        if not start and "tokenizer" not in stages:
            raise ValueError("the stages that are left out need weights: name a checkpoint to start from")
        self._claim(stages, start)
        torch.manual_seed(0)
        model = (Model.load(start, retrain=True) if start else Model.pretrained(self.preset)).to(DEVICE)
        model.config.preset = msgspec.structs.replace(model.config.preset, schedules=self.preset.schedules)
        for name in (name for stage, fits in STAGES.items() if stage in stages for name in fits):
            self.fit(model, name)
        model.save(self.folder / "checkpoint")
        return self.folder / "checkpoint"

    def fit(self, model: Model, name: str) -> None:
        """One of the preset's fits."""
        schedule, checkpoint = self.preset.schedules[name], self.folder / f"{name}.pt"
        part, _, tuning = name.partition("-")
        match part:
            case "tokenizer":
                seen = [clip for name, clip in self.clips.items() if not held_out(name)]
                captures = [to_features(side).astype(np.float16) for clip in seen for side in (clip, clip.mirrored())]
                train_tokenizer(model.tokenizer, [captures, [s.frames for s in self.streams]], schedule, checkpoint)
                model.config.opening = self._opening(model)
            case "reader":
                train_reader(model, self.dialogues, bool(tuning), schedule, checkpoint)
            case "observer":
                train_observer(model, self.clips, self.streams, schedule, checkpoint)
            case "decoder":
                path = self.kept("tokens.pt", lambda path: torch.save(vars(tokenize(model, self.streams)), path))
                tokens = Tokens(**torch.load(path, map_location=DEVICE, weights_only=True))
                train_decoder(model, tokens, self.dialogues, bool(tuning), schedule, checkpoint)

    def _opening(self, model: Model) -> list[list[int]]:
        standing = max(cut_takes(self.clips)[0][STAND], key=len).frames
        frames = torch.from_numpy(standing[: len(standing) // FRAMES_PER_TOKEN * FRAMES_PER_TOKEN]).float()
        return model.tokenizer.encode(frames[None].to(DEVICE))[0].tolist()

    def _claim(self, stages: Collection[str], start: Path | None) -> None:
        """Refuse to resume a run that was begun with other settings."""
        settings = msgspec.json.encode([self.preset, sorted(stages), start and str(start.resolve())])
        if self.kept("settings.json", lambda path: path.write_bytes(settings)).read_bytes() != settings:
            raise ValueError(
                f"{self.folder} holds a run with other settings: repeat them to resume, or use a new folder"
            )
