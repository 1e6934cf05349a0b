"""The language model's encoder: a pretrained text encoder, and a small network that reads it in its conversation.

A command's meaning is four unit vectors, or slots. Training draws them toward fixed anchors for the action, side,
pace and gesture, which gives the decoder a stable space to attend to, and names for the reply.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

SLOTS = 4
SLOT_WIDTH = 64
_MEANING = SLOTS * SLOT_WIDTH
_SHARPNESS = 16  # logits for a unit of cosine


class Reading(NamedTuple):
    meaning: Tensor  # [batch, SLOTS, SLOT_WIDTH]
    states: Tensor  # [batch, text tokens, encoder width]


def anchor(slot: int, name: str) -> Tensor:
    """It depends on the name alone, so anchors stay put when the repertoire changes."""
    vector = np.random.RandomState(zlib.crc32(f"{slot} {name}".encode())).standard_normal(SLOT_WIDTH)
    return F.normalize(torch.from_numpy(vector).float(), dim=0)


class Reader(nn.Module):
    anchors: Tensor

    def __init__(self, encoder: nn.Module, width: int, turns: int, names: Sequence[Sequence[str]]) -> None:
        """`names` lists the values of each slot."""
        super().__init__()
        self.encoder = encoder
        self.names = names
        self.norm = nn.LayerNorm(width)
        self.direct = nn.Linear(width, _MEANING)
        # A follow-up points at an earlier turn: by its age, by its being the first, or by what it was.
        self.point = nn.Linear(width, turns + 1 + SLOT_WIDTH)
        self.keep = nn.Linear(width, SLOTS)
        self.ask = nn.Linear(width, SLOT_WIDTH)
        self.edit = nn.Sequential(nn.Linear(SLOT_WIDTH + _MEANING, 512), nn.SiLU(), nn.Linear(512, _MEANING))
        anchors = [anchor(slot, name) for slot, values in enumerate(names) for name in values]
        self.register_buffer("anchors", torch.stack(anchors), persistent=False)

    def encode(self, ids: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Each text's summary [batch, width] and its tokens' states."""
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        mean = states.mean(1) if mask is None else (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.norm(mean), states

    def interpret(self, text: Tensor, history: Tensor) -> Tensor:
        """A summary's meaning after earlier ones [batch, turns, SLOTS, SLOT_WIDTH]: newest first, then zeros."""
        present = (history.square().sum((2, 3)) > 0).float()
        first = present - F.pad(present[:, 1:], (0, 1))
        by_age, by_first, by_action = self.point(text).float().split([history.shape[1], 1, SLOT_WIDTH], -1)
        scores = by_age + by_first * first + (history[:, :, 0] * by_action[:, None]).sum(-1) - 1e4 * (1 - present)
        earlier = (scores.softmax(-1)[..., None, None] * history).sum(1)
        edit = self.edit(torch.cat([self.ask(text).float(), 8 * earlier.flatten(1)], -1))
        meaning = (self.direct(text) + edit).float().unflatten(-1, (SLOTS, -1)) / 8
        return F.normalize(meaning + self.keep(text).float().sigmoid()[..., None] * earlier, dim=-1)

    def forward(self, ids: Tensor, history: Tensor, mask: Tensor | None = None) -> Reading:
        text, states = self.encode(ids, mask)
        return Reading(self.interpret(text, history), states)

    def slot_anchors(self) -> tuple[Tensor, ...]:
        return self.anchors.split([len(values) for values in self.names])

    def logits(self, meaning: Tensor) -> list[Tensor]:
        """For each slot, [batch, its values]."""
        return [_SHARPNESS * (meaning[:, slot] @ anchors.T).float() for slot, anchors in enumerate(self.slot_anchors())]
