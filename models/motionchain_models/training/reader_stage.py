"""Stage 2: teach the encoder what commands mean, and measure it on wordings that it never saw."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..corpus.repertoire import Label
from ..language.dialogues import DECLINED, Utterance, draw_labels, draw_utterance, resolve
from ..language.wordings import held_out_commands, patterns
from ..networks.model import Model
from ..networks.reader import SLOT_WIDTH, SLOTS, Reader
from ..presets import Schedule
from .loop import DEVICE, fit

_CONVERSATIONS = 12  # that each follow-up is read in; the costly text encoder runs once for them all


def _indices(reader: Reader, labels: Sequence[Label]) -> Tensor:
    rows = [[values.index(value) for values, value in zip(reader.names, label, strict=True)] for label in labels]
    return torch.tensor(rows, dtype=torch.long, device=DEVICE).view(-1, SLOTS)


def _anchors(reader: Reader, labels: Sequence[Label]) -> Tensor:
    indices = _indices(reader, labels)
    return torch.stack([anchors[indices[:, slot]] for slot, anchors in enumerate(reader.slot_anchors())], 1)


def as_history(model: Model, conversations: Sequence[list[Label]]) -> Tensor:
    """What the reader would have made of these earlier turns."""
    history = torch.zeros(len(conversations), model.config.preset.reader.turns, SLOTS, SLOT_WIDTH, device=DEVICE)
    lengths = torch.tensor([len(turns) for turns in conversations], device=DEVICE)
    anchors = _anchors(model.reader, [label for turns in conversations for label in reversed(turns)])
    present = torch.arange(history.shape[1], device=DEVICE) < lengths[:, None]
    history[present] = F.normalize(anchors + 0.03 * torch.randn_like(anchors), dim=-1)
    return history


def summarise(model: Model, texts: list[str], group: int = 32) -> Tensor:
    """The encoder's summary of each text. Texts of like length go together, which saves most of the padding."""
    order = np.argsort([len(text) for text in texts])
    groups = [[texts[index] for index in order[at : at + group]] for at in range(0, len(texts), group)]
    return torch.cat([model.reader.encode(*model.text_ids(part))[0] for part in groups])[np.argsort(order)]


def reader_losses(model: Model, batch: int, rng: np.random.Generator) -> dict[str, Tensor]:
    """On a batch of drawn utterances, each after random earlier turns."""
    reader, turns = model.reader, model.config.preset.reader.turns
    utterances = [draw_utterance(rng) for _ in range(batch)]
    rows = [row for row, said in enumerate(utterances) for _ in range(2 if said.label else _CONVERSATIONS)]
    pool = draw_labels(len(rows) * turns, rng)
    lengths = np.minimum(rng.geometric(0.25, len(rows)) - (rng.random(len(rows)) < 0.4), turns)
    conversations = [pool[row * turns :][:length] for row, length in enumerate(lengths)]
    summaries = summarise(model, [said.text for said in utterances])
    meaning = reader.interpret(summaries[rows], as_history(model, conversations))
    labels = [resolve(utterances[row], earlier) for row, earlier in zip(rows, conversations, strict=True)]
    indices = _indices(reader, labels)
    choices = [F.cross_entropy(logits, indices[:, slot]) for slot, logits in enumerate(reader.logits(meaning))]
    return {
        "slots": torch.stack(choices).sum(),
        "anchors": 4 * (1 - (meaning * _anchors(reader, labels)).sum(-1)).mean(),
    }


def train_reader(model: Model, schedule: Schedule, checkpoint: Path) -> None:
    if not model.config.preset.whole:
        # Words that training never uses must stay beside their synonyms that it does.
        model.reader.encoder.get_submodule("embeddings").requires_grad_(False)
    fit(model.reader, partial(reader_losses, model, schedule.batch), schedule, checkpoint, model.reader.encoder)


@torch.no_grad()
def misreadings(model: Model) -> dict[str, tuple[int, list[str]]]:
    """For each kind of held-out wording: how many there are, and the ones that the reader gets wrong."""
    before = [Label("jump"), Label("kick", "left"), Label("sidestep", "right")]
    followups = [
        Utterance(text.replace("{side}", "left"), None, kind, "right" if "right" in text else "left")
        for kind, table in patterns("followups").items()
        for text in table["test"]
    ]
    kinds = {
        "everyday commands": [Utterance(*command) for command in held_out_commands("everyday")],
        "idioms": [Utterance(*command) for command in held_out_commands("test")],
        "follow-ups": followups,
        "declined": [Utterance(text, DECLINED) for text in patterns("declined")["test"]],
    }
    results = {}
    for kind, utterances in kinds.items():
        summaries = summarise(model, [said.text for said in utterances])
        meaning = model.reader.interpret(summaries, as_history(model, [before] * len(utterances)))
        best = torch.stack([logits.argmax(-1) for logits in model.reader.logits(meaning)], 1).tolist()
        read = [Label(*(values[i] for values, i in zip(model.reader.names, row, strict=True))) for row in best]
        pairs = [
            (said, DECLINED if got.action == DECLINED.action else got)
            for said, got in zip(utterances, read, strict=True)
        ]
        wrong = [f"{said.text}: {' '.join(got).strip()}" for said, got in pairs if got != resolve(said, before)]
        results[kind] = len(utterances), wrong
    return results
