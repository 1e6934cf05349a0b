"""Stage 3: teach the decoder to continue streams of motion tokens under the command of the moment."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch import Tensor
from torch.nn import functional as F

from ..corpus.repertoire import Label, label_odds, repertoire
from ..corpus.streams import Stream
from ..language.wordings import as_typed, word
from ..networks.decoder import ENDED, MASKED, OLDEST, Decoder
from ..networks.model import Model
from ..networks.tokenizer import FRAMES_PER_TOKEN
from ..presets import Schedule
from .loop import DEVICE, fit, mixed_precision
from .reader_stage import as_history, reader_losses, summarise

_LENGTH = 48  # tokens in a training sequence
_WORDINGS = 24  # of each label, for a frozen reader


@dataclass(frozen=True)
class _Tokens:
    """Tokenized streams. Each array is [streams, tokens, ...]."""

    codes: Tensor
    label: Tensor  # index of the command in force
    turn: Tensor  # counts the commands
    phase: Tensor
    end: Tensor  # the command's action is over by the end of this token


@torch.no_grad()
def _tokenize(model: Model, streams: list[Stream], labels: list[Label]) -> _Tokens:
    """Every stream at each of the four ways that its frames can fall into tokens."""
    rows, rng = [], np.random.default_rng(0)
    count = len(streams[0].frames) // FRAMES_PER_TOKEN - 1
    shifts, now = np.arange(FRAMES_PER_TOKEN), np.arange(count)
    for stream in track(streams, "Tokenizing"):
        frames = torch.from_numpy(stream.frames).float().to(DEVICE)
        with mixed_precision():
            codes = model.tokenizer.encode(torch.stack([frames[i:][: count * FRAMES_PER_TOKEN] for i in shifts]))
        indices = np.array([labels.index(label) for label in stream.labels])
        for shift in shifts:
            # As in the runtime, a command takes over the token that it arrives in.
            starts, ends = ((np.array(frame) - shift) // FRAMES_PER_TOKEN for frame in (stream.starts, stream.ends))
            turn = np.searchsorted(starts, now, side="right") - 1
            # Live, the model's own word ends an action, and that can come a little early or late.
            noticed = ends + rng.choice([-1, 0, 0, 0, 1, 2, 3], len(ends))
            phase = np.where(now > noticed[turn], ENDED, np.minimum(now - starts[turn], OLDEST))
            rows.append((codes[shift], indices[turn], turn, phase, now >= ends[turn]))
    return _Tokens(*(torch.stack([torch.as_tensor(x) for x in part]).to(DEVICE) for part in zip(*rows, strict=True)))


def train_decoder(model: Model, streams: list[Stream], schedule: Schedule, checkpoint: Path) -> None:
    decoder, whole, labels = model.decoder, model.config.preset.whole, list(label_odds())
    decoder.codebooks.copy_(model.tokenizer.quantizer.codebooks)
    tokens = _tokenize(model, streams, labels)
    memories = _live_memories(model, labels) if whole else _frozen_memories(model, labels)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        row = torch.from_numpy(rng.integers(len(tokens.codes), size=(schedule.batch, 1)))
        at = torch.from_numpy(rng.integers(tokens.codes.shape[1] - _LENGTH, size=row.shape) + np.arange(_LENGTH + 1))
        vectors = model.tokenizer.quantizer.vectors(tokens.codes[row, at])
        at = at[:, 1:]
        turn = tokens.turn[row, at] - tokens.turn[row, at[:, :1]]
        commands = turn.new_zeros(schedule.batch, int(turn.max()) + 1).scatter_(1, turn, tokens.label[row, at])
        memory, present, terms = memories(commands, rng)
        # Each token attends to the memory of its own command only.
        visible = F.one_hot(turn, commands.shape[1]).bool()[..., None] & present[:, None]
        states, _ = decoder.transform(
            decoder.inputs(_roughened(vectors[:, :-1]), tokens.phase[row, at]),
            memory.transpose(1, 2).flatten(2, 3),
            MASKED * ~visible.flatten(2)[:, None],
        )
        return terms | _token_losses(decoder, states, vectors[:, 1:], tokens.codes[row, at], tokens.end[row, at])

    if whole:
        language = torch.nn.ModuleList([model.reader, decoder])
        fit(
            language,
            losses,
            schedule,
            checkpoint,
            pretrained=torch.nn.ModuleList([model.reader.encoder, decoder.blocks]),
        )
    else:
        fit(decoder, losses, schedule, checkpoint)


def _roughened(vectors: Tensor) -> Tensor:
    """Summed code vectors, with noise of up to the size of the second code: live, the model reads its own mistakes."""
    latents = vectors.sum(-2)
    size = vectors[..., 1:, :].sum(-2).std() if vectors.shape[-2] > 1 else 0.1
    return latents + size * torch.rand_like(latents[:, :1, :1]) * torch.randn_like(latents)


def _token_losses(decoder: Decoder, states: Tensor, vectors: Tensor, codes: Tensor, end: Tensor) -> dict[str, Tensor]:
    terms = {"end": 4 * F.binary_cross_entropy_with_logits(decoder.end(states)[..., 0].float(), end.float())}
    chosen = torch.zeros_like(vectors[..., 0, :])
    for level in range(len(decoder.heads)):
        logits = decoder.logits(level, states, chosen)
        if level == 0 and decoder.text:
            logits = torch.cat([logits, decoder.text(states)], -1)
        terms[f"code{level}"] = F.cross_entropy(logits.flatten(0, 1), codes[..., level].flatten())
        chosen = chosen + vectors[..., level, :]
    if decoder.refine:
        left = vectors.sum(-2) - chosen
        terms["refine"] = 4 * (decoder.refine(states, chosen) - left).norm(dim=-1).mean() / left.norm(dim=-1).mean()
    return terms


# From labels [batch, commands]: cross-attention memory [batch, commands, layers, entries, channels], which of its
# entries are no padding [batch, commands, entries], and losses of its own.
Memories = Callable[[Tensor, np.random.Generator], tuple[Tensor, Tensor, dict[str, Tensor]]]


def _frozen_memories(model: Model, labels: list[Label]) -> Memories:
    """The reader is done training, so each label's wordings are read once, ahead."""
    rng = np.random.default_rng(0)
    texts = [as_typed(word(label, rng), rng) for label in labels for _ in range(_WORDINGS)]
    with torch.no_grad(), mixed_precision():
        meanings = model.reader.interpret(summarise(model, texts), as_history(model, [[]] * len(texts)))
    actions = [repertoire()[label.action] for label in labels]
    unused = torch.tensor([[False, not a.side, not a.paced, not a.free_arms] for a in actions], device=DEVICE)[
        ..., None
    ]

    def memories(commands: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        meaning = meanings[commands * _WORDINGS + torch.randint_like(commands, _WORDINGS)]
        # An unfamiliar wording lands between anchors. The decoder should follow the nearest, not blend two actions.
        # A slot that the action has no use for may hold anything.
        doubt = torch.where(unused[commands], 4, 0.8) * torch.rand_like(meaning[..., :1]) ** 3
        meaning = F.normalize(meaning + doubt * meanings[torch.randint_like(commands, len(meanings))], dim=-1)
        return model.decoder.remember(meaning, None), torch.ones_like(meaning[..., 0]).bool(), {}

    return memories


def _live_memories(model: Model, labels: list[Label]) -> Memories:
    """The encoder trains with the decoder, which also attends to every text token."""

    def memories(commands: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        asked = [labels[index] for index in commands.flatten().tolist()]
        ids, mask = model.text_ids([as_typed(word(label, rng), rng) for label in asked])
        meaning, states = model.reader(ids, as_history(model, [[]] * len(asked)), mask)
        memory = model.decoder.remember(meaning, states).unflatten(0, commands.shape)
        present = F.pad(mask, (meaning.shape[1], 0), value=1).bool().unflatten(0, commands.shape)
        # The reader's own task goes on, or it would forget follow-ups and what to decline.
        return memory, present, reader_losses(model, len(commands), rng)

    return memories
