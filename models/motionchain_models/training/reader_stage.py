"""Teach the encoder what text means: single commands in pre-training, and conversations in tuning."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..corpus.repertoire import DECLINED, Label
from ..language.dialogues import Dialogues
from ..language.utterances import draw_utterance
from ..networks.model import Model
from ..networks.reader import MOTION_SLOTS, SLOT_WIDTH
from ..presets import Schedule
from .loop import DEVICE, fit

_CONVERSATIONS = 12  # that each follow-up is read in; the costly text encoder runs once for them all


def as_history(model: Model, conversations: Sequence[list[Label]]) -> Tensor:
    """What the reader would have made of these earlier turns."""
    turns, reader = model.config.preset.reader.turns, model.reader
    history = torch.zeros(len(conversations), turns, MOTION_SLOTS, SLOT_WIDTH, device=DEVICE)
    lengths = torch.tensor([len(labels) for labels in conversations], device=DEVICE)
    anchors = reader.ideal(reader.indices([label for labels in conversations for label in reversed(labels)]))
    history[torch.arange(turns, device=DEVICE) < lengths[:, None]] = anchors[:, :MOTION_SLOTS]
    return history


def summarise(model: Model, texts: list[str], group: int = 22) -> tuple[Tensor, Tensor]:
    """Each text's summary and near matches. Texts of like length go together, which saves most of the padding."""
    order = np.argsort([len(text) for text in texts])
    groups = [[texts[index] for index in order[at : at + group]] for at in range(0, len(texts), group)]
    summaries, _, near = zip(*(model.reader.encode(*model.text_ids(part)) for part in groups), strict=True)
    return torch.cat(summaries)[np.argsort(order)], torch.cat(near)[np.argsort(order)]


def reader_losses(
    model: Model, dialogues: Dialogues, conversational: bool, batch: int, rng: np.random.Generator
) -> dict[str, Tensor]:
    """On a batch of drawn utterances, each after several draws of earlier turns."""
    reader, utterances = model.reader, [draw_utterance(rng, conversational) for _ in range(batch)]
    repeats = [(_CONVERSATIONS if said.refers else 3) if conversational else 1 for said in utterances]
    rows = np.repeat(np.arange(batch), repeats)
    earlier = [dialogues.earlier_turns(utterances[row], rng) if conversational else [] for row in rows]
    labels = [dialogues.resolve(utterances[row], turns) for row, turns in zip(rows, earlier, strict=True)]
    summaries, near = summarise(model, [said.text for said in utterances])
    with torch.autocast(DEVICE.type, enabled=False):
        meaning = reader.interpret(summaries.float()[rows], as_history(model, earlier))
    indices = reader.indices(labels)
    # A sequence has no one action, and a declined request has nothing else.
    indices[indices[:, 0] <= 0, 1:MOTION_SLOTS] = -1
    plain = reader.indices([DECLINED if said.refers else said.label for said in utterances])[:, 0]
    suggested = F.cross_entropy(near.float(), plain.clamp_min(0), ignore_index=0, reduction="sum") / batch
    return reader.losses(meaning, indices) | {"near": 0.3 * suggested}


def train_reader(
    model: Model, dialogues: Dialogues, conversational: bool, schedule: Schedule, checkpoint: Path
) -> None:
    if not model.config.preset.whole:
        # Words that training never uses must stay beside their synonyms that it does.
        model.reader.encoder.get_submodule("embeddings").requires_grad_(False)
    losses = partial(reader_losses, model, dialogues, conversational, schedule.batch)
    fit(model.reader, losses, schedule, checkpoint, model.reader.encoder)
