"""A text-motion embedding for R-precision, FID and diversity.

It shares nothing with the model: it reads features rather than tokens, and text through another pretrained encoder. It
is trained on the labelled spans of the training subjects' captures.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.spatial
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from motionchain.motion import features
from motionchain.motion.clip import Motion

from ..corpus.repertoire import Label, repertoire
from ..corpus.takes import Span
from ..language.wordings import pick, word
from ..presets import Schedule
from ..training.loop import DEVICE, fit

_TEXT_MODEL = "sentence-transformers/all-MiniLM-L12-v2"
_SIZE = 32
_FRAMES = 48  # in a training crop
_WORDINGS = 24  # of each label
_POOL = 32  # captions among which R-precision looks for a motion's own


class Evaluator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.frames = nn.Sequential(
            nn.BatchNorm1d(features.SIZE), nn.Dropout1d(0.1), nn.Conv1d(features.SIZE, 128, 4, 2, 1), nn.SiLU()
        )
        self.frames.extend([nn.Conv1d(128, 128, 4, 2, 1), nn.SiLU(), nn.Conv1d(128, 192, 5, padding=2), nn.SiLU()])
        self.motion = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * 192, _SIZE))
        self.text = nn.Sequential(
            nn.LayerNorm(384), nn.Dropout(0.1), nn.Linear(384, 256), nn.SiLU(), nn.Linear(256, _SIZE)
        )

    def forward(self, frames: Tensor) -> Tensor:
        states = self.frames(frames.mT)
        return F.normalize(self.motion(torch.cat([states.mean(-1), states.amax(-1)], -1)).float(), dim=-1)

    @torch.no_grad()
    def embed_motions(self, clips: Sequence[Motion]) -> np.ndarray:
        return np.array([self(_features(clip)[None])[0].cpu().numpy() for clip in clips])

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return F.normalize(self.text(_sentences(texts)), dim=-1).cpu().numpy()


def _features(clip: Motion) -> Tensor:
    return torch.from_numpy(features.to_features(clip)).float().to(DEVICE)


@torch.no_grad()
def _sentences(texts: Sequence[str]) -> Tensor:
    vocabulary = transformers.AutoTokenizer.from_pretrained(_TEXT_MODEL)
    encoder, order, vectors = (
        transformers.AutoModel.from_pretrained(_TEXT_MODEL).to(DEVICE),
        np.argsort([len(text) for text in texts]),
        [],
    )
    for start in range(0, len(texts), 128):
        batch = vocabulary([texts[i] for i in order[start : start + 128]], padding=True, return_tensors="pt").to(DEVICE)
        mask = batch["attention_mask"][..., None]
        vectors.append((encoder(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.cat(vectors)[np.argsort(order)]


def train_evaluator(clips: dict[str, Motion], spans: Sequence[Span], schedule: Schedule, checkpoint: Path) -> Evaluator:
    takes = defaultdict(list)
    for span in spans:
        motion, side = span.cut(clips), span.side if repertoire()[span.action].side else ""
        takes[Label(span.action, side)].append(_features(motion))
        takes[Label(span.action, {"left": "right", "right": "left"}.get(side, ""))].append(_features(motion.mirrored()))
    labels, rng = list(takes), np.random.default_rng(0)
    count = min(_WORDINGS, schedule.steps)
    sentences = _sentences([word(label, rng) for label in labels for _ in range(count)]).unflatten(0, (-1, count))
    odds = np.sqrt([len(takes[label]) for label in labels])
    torch.manual_seed(0)
    evaluator = Evaluator().to(DEVICE)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        chosen = rng.choice(len(labels), schedule.batch, replace=False, p=odds / odds.sum())
        crops = []
        for frames in (pick(takes[labels[index]], rng) for index in chosen):
            start = rng.integers(max(1, len(frames) - _FRAMES))
            crops.append(frames[np.minimum(start + np.arange(_FRAMES), len(frames) - 1)])
        texts = F.normalize(evaluator.text(sentences[chosen, rng.integers(count, size=len(chosen))]).float(), dim=-1)
        batch = torch.stack(crops)
        batch[..., features.AXES] += 0.06 * torch.randn_like(batch[:, :1, features.AXES])
        scores, own = 10 * evaluator(batch) @ texts.T, torch.arange(len(chosen), device=DEVICE)
        return {"contrast": F.cross_entropy(scores, own) + F.cross_entropy(scores.T, own)}

    fit(evaluator, losses, schedule, checkpoint)
    return evaluator


def r_precision(motions: np.ndarray, texts: np.ndarray) -> list[float]:
    """How often a motion's own caption is the nearest, or among the nearest two or three, of 32."""
    rng, scores, ranks = np.random.default_rng(0), motions @ texts.T, []
    for _ in range(20):
        for index, row in enumerate(scores):
            others = rng.permutation(np.delete(row, index))[: _POOL - 1]
            ranks.append((others > row[index]).sum())
    return [float(np.mean(np.array(ranks) < top)) for top in (1, 2, 3)]


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    spread_a, spread_b = np.cov(a.T), np.cov(b.T)
    shared = np.sqrt(scipy.linalg.eigvals(spread_a @ spread_b).real.clip(0)).sum()
    return float(np.square(a.mean(0) - b.mean(0)).sum() + np.trace(spread_a + spread_b) - 2 * shared)


def diversity(motions: np.ndarray) -> float:
    """The mean distance between two."""
    return float(scipy.spatial.distance.pdist(motions).mean())
