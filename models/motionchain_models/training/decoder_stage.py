"""Teach the decoder to continue streams of motion tokens under the command of the moment, and to write.

Pre-training has it write captions. Tuning adds the answers to every kind of question.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from rich.progress import track
from torch import Tensor
from torch.nn import functional as F

from motionchain.engine.meaning import COMMANDS, QUESTIONS, Kind, Voice

from ..corpus.repertoire import Label, draw_label, label_odds, repertoire
from ..corpus.streams import Stream
from ..language.answers import answer
from ..language.dialogues import Dialogues
from ..language.wordings import as_typed, pick, word
from ..networks.decoder import ENDED, MASKED, OLDEST, SPEAKING, Decoder, by_layer
from ..networks.model import Model
from ..networks.tokenizer import FRAMES_PER_TOKEN
from ..presets import Schedule
from .loop import DEVICE, fit, mixed_precision
from .reader_stage import as_history, reader_losses

_LENGTH = 48  # tokens in a training sequence
_STALLING = 0.4  # the share of sequences with a stall
_SENTENCES = (Kind.PURPOSE, Kind.BODY, Kind.HOW)  # answers that must be learnt by heart for each action


@dataclass(frozen=True)
class Tokens:
    """Tokenized streams. Each array is [streams, tokens, ...]."""

    codes: Tensor
    label: Tensor  # the command in force, as an index into `label_odds`
    turn: Tensor  # counts the commands
    phase: Tensor
    progress: Tensor  # by the end of this token, the command's action has been reached; it is over
    beats: Tensor


@torch.no_grad()
def tokenize(model: Model, streams: list[Stream]) -> Tokens:
    """Every stream at each of the four ways that its frames can fall into tokens."""
    rows, rng, places = [], np.random.default_rng(0), {label: index for index, label in enumerate(label_odds())}
    count = len(streams[0].frames) // FRAMES_PER_TOKEN - 1
    shifts, now = np.arange(FRAMES_PER_TOKEN), np.arange(count)
    for stream in track(streams, "Tokenizing"):
        frames = torch.from_numpy(stream.frames).float().to(DEVICE)
        with mixed_precision():
            codes = model.tokenizer.encode(torch.stack([frames[i:][: count * FRAMES_PER_TOKEN] for i in shifts]))
        labels, *times = zip(*stream.turns, strict=True)
        indices = np.array([places[label] for label in labels])
        for shift in shifts:
            # As in the runtime, a command takes over the token that it arrives in.
            starts, arrivals, ends = (np.array(times) - shift) // FRAMES_PER_TOKEN
            turn = np.searchsorted(starts, now, side="right") - 1
            # Live, the model's own word ends an action, and that can come a little early or late.
            noticed = ends + rng.choice([-1, 0, 0, 0, 1, 2, 3], len(ends))
            phase = np.where(now > noticed[turn], ENDED, np.minimum(now - starts[turn], OLDEST))
            progress = np.stack([now >= arrivals[turn], now >= ends[turn]], -1)
            beats = stream.beats[shift:][: count * FRAMES_PER_TOKEN].reshape(count, -1)
            rows.append((codes[shift].short(), indices[turn], turn, phase, progress, beats))
    return Tokens(*(torch.stack([torch.as_tensor(x) for x in part]).to(DEVICE) for part in zip(*rows, strict=True)))


class _Memory(NamedTuple):
    values: Tensor  # [labels, entries, layers, channels], for cross-attention
    present: Tensor  # [labels, entries]: which are no padding


def train_decoder(
    model: Model, tokens: Tokens, dialogues: Dialogues, conversational: bool, schedule: Schedule, checkpoint: Path
) -> None:
    decoder, whole, labels = model.decoder, model.config.preset.whole, list(label_odds())
    decoder.codebooks.copy_(model.tokenizer.quantizer.codebooks)

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        row = torch.from_numpy(rng.integers(len(tokens.codes), size=(schedule.batch, 1))).to(DEVICE)
        at, phase = _stalled(tokens, row, rng)
        codes = tokens.codes[row, at].long()
        before, vectors = (model.tokenizer.quantizer.vectors(x.long()) for x in (tokens.codes[row, at - 1], codes))
        turn = tokens.turn[row, at] - tokens.turn[row, at[:, :1]]
        commands = turn.new_zeros(schedule.batch, int(turn.max()) + 1).scatter_(1, turn, tokens.label[row, at])
        asked = [labels[index]._replace(kind=pick(COMMANDS, rng)) for index in commands.flatten().tolist()]
        # Not every command comes from text: the stand that ends a sequence does not.
        recalled = _read(model, asked, rng) if whole and rng.random() < 0.85 else _imagined(model, asked)
        memory, present = (part.unflatten(0, commands.shape) for part in recalled)
        # Each token attends to the memory of its own command only.
        visible = F.one_hot(turn, commands.shape[1]).bool()[..., None] & present[:, None]
        states, _ = decoder.transform(
            decoder.inputs(_roughened(before), phase),
            by_layer(memory.flatten(1, 2)),
            MASKED * ~visible.flatten(2)[:, None],
        )
        terms = _token_losses(decoder, states, vectors, codes, tokens.beats[row, at])
        reported = decoder.progress(states).float()
        terms["progress"] = 5 * F.binary_cross_entropy_with_logits(reported, tokens.progress[row, at].float())
        terms["text"] = _text_loss(model, conversational, schedule.batch // (1 if conversational else 4) + 1, rng)
        # Where the encoder trains too, its own task goes on, or it would forget follow-ups and what to decline.
        return terms | (reader_losses(model, dialogues, conversational, schedule.batch, rng) if whole else {})

    if whole:
        tuned = torch.nn.ModuleList([model.reader.encoder, decoder.blocks, decoder.words, decoder.text])
        fit(torch.nn.ModuleList([model.reader, decoder]), losses, schedule, checkpoint, tuned)
    else:
        fit(decoder, losses, schedule, checkpoint)


def _stalled(tokens: Tokens, row: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Places [batch, _LENGTH] of tokens to predict, and their phases.

    In some sequences one place comes up many times, as if the model had failed to move on from the token before.
    Without that, a body that pauses or is slow to start stays as it is for ever: in the streams, stillness lasts.
    """
    first, steps = rng.integers(1, tokens.codes.shape[1] - _LENGTH, size=row.shape), np.arange(_LENGTH)
    fresh = (tokens.phase[row, first + steps] == 0).cpu().numpy()
    place = (rng.random(fresh.shape) + fresh * (rng.random(row.shape) < 0.4)).argmax(1)[:, None]
    waited = np.clip(steps - place, 0, rng.integers(2, 24, row.shape) * (rng.random(row.shape) < _STALLING))
    at, delay = (torch.from_numpy(x).to(DEVICE) for x in (first + steps - waited, waited))
    phase, same = tokens.phase[row, at], tokens.turn[row, at] == tokens.turn[row, first + place]
    return at, torch.where(phase == ENDED, phase, (phase + delay * same).clamp_max(OLDEST))


def _roughened(vectors: Tensor) -> Tensor:
    """Summed code vectors, with noise of up to the size of the second code: live, the model reads its own mistakes."""
    latents = vectors.sum(-2)
    size = (latents - vectors[..., 0, :]).std() if vectors.shape[-2] > 1 else 0.1
    return latents + size * torch.rand_like(latents[:, :1, :1]) * torch.randn_like(latents)


def _token_losses(decoder: Decoder, states: Tensor, vectors: Tensor, codes: Tensor, beats: Tensor) -> dict[str, Tensor]:
    terms, chosen = {}, torch.zeros_like(vectors[..., 0, :])
    for level in range(len(decoder.heads)):
        logits = decoder.logits(level, states, chosen)
        terms[f"code{level}"] = F.cross_entropy(logits.flatten(0, 1), codes[..., level].flatten())
        chosen = chosen + vectors[..., level, :]
    if decoder.refine:
        left = vectors.sum(-2) - chosen
        terms["refine"] = 4 * (decoder.refine(states, chosen) - left).norm(dim=-1).mean() / left.norm(dim=-1).mean()
    marked = decoder.beats(torch.cat([states, chosen], -1)).float()
    return terms | {"beats": 2 * F.binary_cross_entropy_with_logits(marked, beats.float())}


def _text_loss(model: Model, conversational: bool, count: int, rng: np.random.Generator) -> Tensor:
    turns = []
    for _ in range(count):
        kind = pick([*QUESTIONS, *_SENTENCES, Kind.WHAT, Kind.WHAT], rng) if conversational else Kind.WHAT
        action = pick(list(repertoire()), rng) if kind in _SENTENCES or rng.random() < 0.5 else ""
        label, voice = (
            draw_label(rng, action)._replace(kind=kind),
            pick(list(Voice), rng) if conversational else Voice.SEEN,
        )
        turns.append((answer(label, voice), label, voice))
    turns.sort(key=lambda turn: len(turn[0]))  # short answers go apart from long ones, which saves padding
    total = torch.zeros((), device=DEVICE)
    for part in filter(None, (turns[: count // 2], turns[count // 2 :])):
        texts, labels, voices = map(list, zip(*part, strict=True))
        ids, phases = model.answer_ids(texts), SPEAKING + torch.tensor(voices, device=DEVICE)[:, None]
        inputs = model.decoder.spoken(ids[:, :-1].clamp_min(0), phases)
        states, _ = model.decoder.transform(inputs, by_layer(_imagined(model, labels).values))
        wanted = ids[:, 1:] >= 0
        total = total + F.cross_entropy(model.decoder.text(states[wanted]), ids[:, 1:][wanted], reduction="sum")
    return total / (12 * count)


def _imagined(model: Model, labels: list[Label]) -> _Memory:
    """What a trained encoder would make of the labels: their anchors, give or take."""
    reader = model.reader
    others = torch.stack([torch.randint(len(values), (len(labels),), device=DEVICE) for values in reader.names], -1)
    meaning = reader.ideal(reader.indices(labels))
    # An unfamiliar wording lands between anchors. The decoder should follow the nearest, not blend two actions.
    # A slot that the action has no use for may hold anything.
    actions = [repertoire()[label.action] for label in labels]
    unused = torch.tensor([[False, not a.side, not a.paced, not a.free_arms, False] for a in actions], device=DEVICE)
    doubt = torch.where(unused, 5, 0.65)[..., None] * torch.rand_like(meaning[..., :1]) ** 4
    meaning = F.normalize(meaning + doubt * (reader.ideal(others) + 0.1 * torch.randn_like(meaning)), dim=-1)
    return _Memory(model.decoder.remember(meaning, None), torch.ones_like(meaning[..., 0]).bool())


def _read(model: Model, labels: list[Label], rng: np.random.Generator) -> _Memory:
    """The encoder reads a wording of each label, and the decoder also attends to its every text token."""
    ids, mask = model.text_ids([as_typed(word(label, rng), rng) for label in labels])
    summary, states, _ = model.reader.encode(ids, mask)
    meaning = model.reader.interpret(summary, as_history(model, [[]] * len(labels)))
    return _Memory(model.decoder.remember(meaning, states), F.pad(mask, (meaning.shape[1], 0), value=1).bool())
