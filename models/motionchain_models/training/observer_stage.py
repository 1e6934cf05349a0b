"""Pre-training, motion to meaning: teach the encoder's motion branch to tell what a body is doing."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from motionchain.motion import skeleton
from motionchain.motion.clip import Motion
from motionchain.motion.features import AXES, CONTACTS, HEIGHT, STEP, TURN, to_features

from ..corpus.captures import FPS, held_out
from ..corpus.repertoire import DECLINED, PACES, Label, repertoire
from ..corpus.streams import Stream
from ..corpus.takes import LINK, read_spans
from ..networks.model import Model
from ..networks.reader import MOTION_SLOTS
from ..networks.tokenizer import FRAMES_PER_TOKEN
from ..presets import Schedule
from .loop import DEVICE, fit

_TOKENS = 24  # in a training window
_CONTEXT = 30  # frames of its clip that may be seen on each side of a span
_SWAPPED = {"left": "right", "right": "left", "": ""}


class _Examples:
    """Sequences of features, with the slots' indices at each frame: -1 where that is not known."""

    def __init__(self, frames: Sequence[np.ndarray], indices: Sequence[Tensor], odds: np.ndarray) -> None:
        self.frames = torch.from_numpy(np.concatenate(frames))
        self.indices = torch.cat(list(indices))[:, :MOTION_SLOTS].short().cpu()
        self.lengths = np.array([len(sequence) for sequence in frames])
        self.starts, self.odds = np.cumsum(self.lengths) - self.lengths, odds / odds.sum()

    def draw(self, count: int, stretch: float, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Windows played up to `stretch` faster or slower. Gives their frames, indices, and which tokens are real."""
        chosen = rng.choice(len(self.odds), count, p=self.odds)
        last, rate = self.lengths[chosen, None] - 1, np.exp(rng.uniform(-stretch, stretch, (count, 1)))
        # Users' clips are often trimmed to the action, or end before it does.
        size = np.where(rng.random((count, 1)) < 0.5, _TOKENS, rng.integers(5, _TOKENS, (count, 1)))
        at = rng.uniform(0, np.maximum(last - size * FRAMES_PER_TOKEN * rate, 3)) + rate * np.arange(
            _TOKENS * FRAMES_PER_TOKEN
        )
        real = (at[:, FRAMES_PER_TOKEN - 1 :: FRAMES_PER_TOKEN] < last) & (np.arange(_TOKENS) < size)
        before, weight = np.divmod(self.starts[chosen, None] + np.minimum(at, last - 1e-3), 1)
        early, late = (self.frames[before.astype(int) + step].float() for step in (0, 1))
        frames = torch.lerp(early, late, torch.from_numpy(weight).float()[..., None])
        frames[..., : TURN + 1] *= torch.from_numpy(rate).float()[..., None]
        return frames, self.indices[before.astype(int)[:, 1::FRAMES_PER_TOKEN]].long(), torch.from_numpy(real)


def _made(model: Model, streams: Sequence[Stream]) -> _Examples:
    def indices(stream: Stream) -> Tensor:
        starts, labels = zip(*stream.shown, strict=True)
        return model.reader.indices(labels).cpu()[
            np.repeat(np.arange(len(labels)), np.diff([*starts, len(stream.frames)]))
        ]

    return _Examples([stream.frames for stream in streams], list(map(indices, streams)), np.ones(len(streams)))


def _captured(model: Model, clips: dict[str, Motion]) -> _Examples:
    """The labelled spans, each by itself and amid its clip, and their mirror images."""
    spans = [span for files in ("spans/*", "examples/*") for span in read_spans(files)]
    spans = [span for span in spans if span.action != LINK and span.start < span.end and not held_out(span.clip)]
    counts, frames, indices, odds = Counter(span.action for span in spans), [], [], []
    for span in spans:
        clip, action, own = clips[span.clip], repertoire().get(span.action), span.cut(clips)
        pace = ""
        if action and action.speeds:
            speed = np.linalg.norm(np.diff(own.root[:, ::2], axis=0), axis=1).mean() * FPS
            pace = PACES[np.abs(np.array(action.speeds) - speed).argmin()]
        for margin in (0, _CONTEXT):
            first = round(span.start * FPS)
            lead = min(first, margin)
            around = clip[first - lead : first + len(own) + margin]
            for motion, side in ((around, span.side), (around.mirrored(), _SWAPPED[span.side])):
                label = Label(span.action, side if action.side else "", pace) if action else DECLINED
                indices.append(torch.full((len(motion), len(label)), -1))
                indices[-1][lead : lead + len(own)] = model.reader.indices([label]).cpu()
                frames.append(to_features(motion).astype(np.float16))
                odds.append(counts[span.action] ** -0.5)
    return _Examples(frames, indices, np.array(odds))


def _as_another_performer(frames: Tensor) -> Tensor:
    """With other habits of posture, a wider or narrower range in each joint, and less certain contacts."""
    count, axes = len(frames), frames[..., AXES].unflatten(-1, (skeleton.JOINTS, 2, 3))
    amount = torch.rand(count, 1, 1, 1, 1, device=DEVICE)
    mean = axes.mean(1, keepdim=True)
    axes = mean + (axes - mean) * (1 + 0.25 * amount * torch.randn_like(mean[..., :1, :1]))
    twists = 0.16 * amount * torch.randn_like(mean[..., :1, :])
    frames = frames.clone()
    frames[..., AXES] = torch.nn.functional.normalize(
        axes + torch.linalg.cross(twists.expand_as(axes), axes), dim=-1
    ).flatten(2)
    frames[..., STEP] *= 1 + 0.08 * torch.randn(count, 1, 1, device=DEVICE)
    frames[..., HEIGHT] += 0.012 * torch.randn(count, 1, device=DEVICE)
    frames[..., CONTACTS] = (
        (frames[..., CONTACTS] + 0.25 * amount[..., 0, 0] * torch.randn_like(frames[..., CONTACTS])).round().clamp(0, 1)
    )
    return frames


def train_observer(
    model: Model, clips: dict[str, Motion], streams: Sequence[Stream], schedule: Schedule, checkpoint: Path
) -> None:
    made, captured = _made(model, streams[:600]), _captured(model, clips)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        drawn = made.draw(schedule.batch // 2, 0.05, rng), captured.draw(schedule.batch // 2, 0.16, rng)
        frames, indices, real = (torch.cat(part).to(DEVICE) for part in zip(*drawn, strict=True))
        with torch.no_grad():
            latents = model.tokenizer.latents(_as_another_performer(frames))
        # Noise stands in for the rounding to codes, which would take most of a step's time.
        meaning = model.observer(latents + 0.12 * torch.randn_like(latents), real[..., None].float())
        known = real & (indices[..., 0] >= 0)
        return model.reader.losses(meaning[known], indices[known])

    fit(model.observer, losses, schedule, checkpoint)
