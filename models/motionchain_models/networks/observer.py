"""The encoder's branch for motion: it reads motion tokens into the slots that text is read into."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .reader import MOTION_SLOTS, SLOT_WIDTH

_DILATIONS = (1, 2, 4, 1)  # so a token is read with 8 on each side


class _Block(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.mix = nn.Linear(3 * width, width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        gap = self.dilation
        padded = F.pad(self.norm(x) * present, (0, 0, gap, gap))
        around = [padded[:, : -2 * gap], padded[:, gap:-gap], padded[:, 2 * gap :]]
        return x + self.out(F.dropout(F.silu(self.mix(torch.cat(around, -1))), 0.1, self.training))


class Observer(nn.Module):
    def __init__(self, latent: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(latent, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
        self.blocks = nn.ModuleList(_Block(width, dilation) for dilation in _DILATIONS)
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, MOTION_SLOTS * SLOT_WIDTH))

    def forward(self, latents: Tensor, present: Tensor | None = None) -> Tensor:
        """What is being done at each token [batch, tokens, MOTION_SLOTS, SLOT_WIDTH], from their summed code vectors.

        `present` [batch, tokens, 1] is 0 for padding.
        """
        x = self.embed(latents)
        for block in self.blocks:
            x = block(x, torch.ones_like(x[..., :1]) if present is None else present)
        return F.normalize(self.out(x).float().unflatten(-1, (MOTION_SLOTS, -1)), dim=-1)
