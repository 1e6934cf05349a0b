"""The language model's encoder: a pretrained text encoder, and a small network that reads it in its conversation.

An utterance's meaning is five unit vectors, or slots. Training draws them toward fixed anchors for the action, side,
pace, gesture and kind of turn, which gives the decoder a stable space to attend to, and names for the reply.
"""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

SLOTS = 5
MOTION_SLOTS = 4  # all but the kind: what a later turn can refer to
SLOT_WIDTH = 64
_SHARPNESS = 16  # logits for a unit of cosine


class Encoded(NamedTuple):
    summary: Tensor  # [batch, encoder width]
    states: Tensor  # [batch, text tokens, encoder width]
    near: Tensor  # [batch, actions]: logits of the actions that its words come near to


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
        self.direct = nn.Linear(width, SLOTS * SLOT_WIDTH)
        # A follow-up points at an earlier turn: by its age, by its being the first, by its name, or by what it was.
        self.point = nn.Linear(width, turns + 2 + SLOT_WIDTH)
        self.keep = nn.Linear(width, MOTION_SLOTS)
        self.ask = nn.Linear(width, 2 * SLOT_WIDTH)
        self.edit = nn.Sequential(
            nn.Linear((2 + MOTION_SLOTS) * SLOT_WIDTH + 1, 512),
            nn.SiLU(),
            nn.Linear(512, 256),
            nn.SiLU(),
            nn.Linear(256, SLOTS * SLOT_WIDTH + MOTION_SLOTS),
        )
        # Suggestions come from the pretrained word vectors: training makes all declined texts' summaries alike.
        self.near = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, SLOT_WIDTH))
        anchors = [anchor(slot, name) for slot, values in enumerate(names) for name in values]
        self.register_buffer("anchors", torch.stack(anchors), persistent=False)

    def encode(self, ids: Tensor, mask: Tensor | None = None) -> Encoded:
        def mean(vectors: Tensor) -> Tensor:
            return vectors.mean(1) if mask is None else (vectors * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

        words = self.encoder.get_input_embeddings()(ids)  # type: ignore[operator]
        states = self.encoder(inputs_embeds=words, attention_mask=mask).last_hidden_state
        return Encoded(self.norm(mean(states)), states, self.near(mean(words.detach())) @ self.slot_anchors()[0].T)

    def interpret(self, text: Tensor, history: Tensor) -> Tensor:
        """A summary's meaning [batch, SLOTS, SLOT_WIDTH].

        `history` [batch, turns, MOTION_SLOTS, SLOT_WIDTH] has the earlier turns, the newest first, and then zeros.
        """
        direct = self.direct(text).float().unflatten(-1, (SLOTS, -1)) / 8
        present = (history[:, :, 0].square().sum(2) > 0).float()
        first = present - F.pad(present[:, 1:], (0, 1))
        named = (history[:, :, 0] * F.normalize(direct[:, :1], dim=-1)).sum(-1)
        by_age, by_first, by_name, by_action = self.point(text).float().split([history.shape[1], 1, 1, SLOT_WIDTH], -1)
        scores = by_age + by_first * first + 4 * by_name * named + (history[:, :, 0] * by_action[:, None]).sum(-1)
        weights = (scores - 1e4 * (1 - present)).softmax(-1)
        earlier = (weights[..., None, None] * history).sum(1)
        found = (weights * named).sum(1, keepdim=True)
        changes = self.edit(torch.cat([self.ask(text).float(), 8 * earlier.flatten(1), 8 * found], -1)).float()
        edit, kept = changes.split([SLOTS * SLOT_WIDTH, MOTION_SLOTS], -1)
        copied = 2 * (self.keep(text).float() + kept).sigmoid()[..., None] * earlier
        return F.normalize(direct + edit.unflatten(-1, (SLOTS, -1)) / 8 + F.pad(copied, (0, 0, 0, 1)), dim=-1)

    def slot_anchors(self) -> tuple[Tensor, ...]:
        return self.anchors.split([len(values) for values in self.names])

    def logits(self, meaning: Tensor) -> list[Tensor]:
        """For each slot of a meaning [..., slots, SLOT_WIDTH], over its values."""
        slots = zip(meaning.unbind(-2), self.slot_anchors(), strict=False)
        return [_SHARPNESS * (vector @ anchors.T).float() for vector, anchors in slots]

    def indices(self, labels: Sequence[Sequence[str]]) -> Tensor:
        """[labels, SLOTS]: each value's place in `names`, or -1 for an empty action."""
        places = [{"": -1} | {name: index for index, name in enumerate(values)} for values in self.names]
        rows = [[place[value] for place, value in zip(places, label, strict=True)] for label in labels]
        return torch.tensor(rows, dtype=torch.long, device=self.anchors.device).view(-1, SLOTS)

    def ideal(self, indices: Tensor) -> Tensor:
        """The anchors [..., slots, SLOT_WIDTH] at these indices [..., slots]."""
        slots = zip(indices.unbind(-1), self.slot_anchors(), strict=False)
        return torch.stack([anchors[index] for index, anchors in slots], -2)

    def losses(self, meaning: Tensor, indices: Tensor) -> dict[str, Tensor]:
        """Of meanings [n, slots, SLOT_WIDTH]. A slot whose index is -1 may hold anything."""
        scored = zip(self.logits(meaning), indices.unbind(-1), strict=True)
        choices = sum(F.cross_entropy(logits, index, ignore_index=-1, reduction="sum") for logits, index in scored)
        distances = (1 - (meaning * self.ideal(indices)).sum(-1)) * (indices >= 0)
        return {"slots": torch.as_tensor(choices) / len(meaning), "anchors": distances.sum(-1).mean()}
