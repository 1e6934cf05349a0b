"""Stage 1: train the motion tokenizer."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from motionchain.motion import features
from motionchain.motion.features import AXES, CONTACTS, HEIGHT, STEP, TURN

from ..networks.tokenizer import FRAMES_PER_TOKEN, MotionTokenizer
from ..presets import Schedule
from .loop import DEVICE, fit

_WINDOW = 16 * FRAMES_PER_TOKEN


class _Windows:
    """Random windows over sequences of features. A short sequence is padded with its last frame, and masked."""

    def __init__(self, sequences: Sequence[np.ndarray]) -> None:
        self.frames = torch.from_numpy(np.concatenate(sequences))
        self.lengths = np.array([len(sequence) for sequence in sequences])
        self.starts = np.cumsum(self.lengths) - self.lengths
        # Short clips hold the runs, jumps and gestures; long ones mostly walking.
        self.odds = self.lengths**0.6 / (self.lengths**0.6).sum()

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Tensor, Tensor]:
        chosen = rng.choice(len(self.lengths), count, p=self.odds)
        lengths = self.lengths[chosen, None]
        at = rng.integers(np.maximum(lengths - _WINDOW, FRAMES_PER_TOKEN - 1) + 1) + np.arange(_WINDOW)
        return self.frames[self.starts[chosen, None] + np.minimum(at, lengths - 1)].float(), torch.from_numpy(
            at < lengths
        )


def train_tokenizer(
    tokenizer: MotionTokenizer, sources: Sequence[Sequence[np.ndarray]], schedule: Schedule, checkpoint: Path
) -> None:
    """Each source, a list of feature sequences, gives an equal share of every batch."""
    windows = [_Windows(source) for source in sources]
    if not tokenizer.mean.any():
        tokenizer.mean.copy_(windows[0].frames.float().mean(0))
        tokenizer.scale.fill_(0.5)
        tokenizer.scale[STEP], tokenizer.scale[TURN], tokenizer.scale[HEIGHT] = 0.015, 0.025, 0.08
        tokenizer.scale[CONTACTS] = 1
    to_positions = torch.from_numpy(features.position_map()).float().to(DEVICE)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        drawn = [source.draw(rng, schedule.batch // len(windows)) for source in windows]
        frames, real = (torch.cat(part).to(DEVICE) for part in zip(*drawn, strict=True))
        rebuilt, commitment = tokenizer(frames)
        error = (rebuilt - frames) * real[..., None]
        joints = (error @ to_positions).float()
        drift = error[..., : TURN + 1]
        return {
            "joints": 20 * joints.abs().mean(),
            "velocity": 20 * joints.diff(dim=1).abs().mean(),
            "acceleration": 25 * joints.diff(n=2, dim=1).abs().mean(),
            "axes": 2 * error[..., AXES].abs().mean() + 2 * error[..., AXES].diff(dim=1).abs().mean(),
            "root": 12 * drift.abs().mean() + 1.5 * drift.cumsum(1).abs().mean(),
            "contacts": 0.5 * error[..., CONTACTS].square().mean(),
            "commitment": 0.25 * commitment,
        }

    fit(tokenizer, losses, schedule, checkpoint)
