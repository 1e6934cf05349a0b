"""The graphs of a bundle, as PyTorch modules with example inputs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from motionchain.motion import features
from motionchain_models.corpus.repertoire import STAND
from motionchain_models.networks.decoder import MASKED, Layer
from motionchain_models.networks.model import Model
from motionchain_models.networks.reader import MOTION_SLOTS, SLOTS
from motionchain_models.networks.tokenizer import FRAMES_PER_TOKEN, code_vectors


def _as_rows(cache: Tensor, kept: torch.dtype) -> Tensor:
    """[..., 2 * layers, channels / 2] from [..., layers, channels]: a pool holds keys and values as separate rows."""
    return cache.unflatten(-1, (2, -1)).flatten(-3, -2).to(kept)


class Read(nn.Module):
    def __init__(self, model: Model, kept: torch.dtype) -> None:
        super().__init__()
        self.reader, self.decoder, self.whole, self.kept = model.reader, model.decoder, model.config.preset.whole, kept

    def forward(self, ids: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        summary, states, near = self.reader.encode(ids)
        earlier = self.reader.ideal(history.clamp_min(0)) * (history[..., None] >= 0)
        meaning = self.reader.interpret(summary, earlier)
        memory = _as_rows(self.decoder.remember(meaning, states if self.whole else None), self.kept)
        return memory, near, *(logits.softmax(-1) for logits in self.reader.logits(meaning))


class Observe(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.tokenizer, self.observer, self.reader = model.tokenizer, model.observer, model.reader

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        codes = self.tokenizer.encode(features.flatten(1, 2))
        meaning = self.observer(self.tokenizer.quantizer.vectors(codes).sum(-2))
        return codes, *(logits.softmax(-1) for logits in self.reader.logits(meaning))


class Step(nn.Module):
    """`past` and `memory` name slots of the pools `cache` and `memories`, or -1 for none."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.decoder = model.decoder

    def _gathered(self, pool: Tensor, slots: Tensor) -> tuple[list[Layer], Tensor]:
        layers = len(self.decoder.blocks)
        first = slots.clamp_min(0) * (2 * layers)
        rows = [nn.functional.embedding(first + row, pool).float() for row in range(2 * layers)]
        return list(zip(rows[::2], rows[1::2], strict=True)), MASKED * (slots < 0)[:, None, None].float()

    def forward(
        self,
        codes: Tensor,
        word: Tensor,
        phase: Tensor,
        past: Tensor,
        memory: Tensor,
        noise: Tensor,
        cache: Tensor,
        memories: Tensor,
    ) -> tuple[Tensor, ...]:
        decoder = self.decoder
        moving, speaking = (
            decoder.inputs(code_vectors(decoder.codebooks, codes).sum(-2), phase),
            decoder.spoken(word.clamp_min(0), phase),
        )
        x = torch.where(word[:, None] < 0, moving, speaking)[:, None]
        states, present = decoder.transform(x, *self._gathered(memories, memory), *self._gathered(cache, past))
        next_codes, logits, beats = decoder.sample(state := states[:, 0], noise)
        return next_codes, decoder.progress(state), beats, _as_rows(present[:, 0], cache.dtype), logits, state


class Frames(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.tokenizer = model.tokenizer

    def forward(self, codes: Tensor) -> tuple[Tensor]:
        return (self.tokenizer.decode_window(codes),)


class Words(nn.Module):
    """The text part of the decoder's output. It is a graph apart, so that a motion step does not pay for it."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.text = model.decoder.text

    def forward(self, state: Tensor) -> tuple[Tensor]:
        return (self.text(state),)


class Graph(NamedTuple):
    module: nn.Module
    inputs: dict[str, Tensor]
    axes: dict[str, dict[int, str]]  # those of any length
    outputs: list[str]


@torch.no_grad()
def anchor_memories(model: Model, kept: torch.dtype) -> Tensor:
    """A memory entry for each value of each slot."""
    every = model.decoder.remember(model.reader.anchors[:, None].expand(-1, SLOTS, -1), None)
    slots = torch.repeat_interleave(torch.tensor([len(values) for values in model.reader.names]))
    return _as_rows(every[torch.arange(len(slots)), slots], kept)


def graphs(model: Model, kept: torch.dtype) -> dict[str, Graph]:
    """`kept` is the type in which keys and values are kept. No example has an axis of length 1 that may grow."""
    decoder, preset = model.decoder, model.config.preset
    codes, slots = torch.tensor(model.config.opening[-1]).repeat(2, 1), list(STAND._fields)
    history = torch.zeros(1, preset.reader.turns, MOTION_SLOTS, dtype=torch.long)
    own, cross = (decoder.get_parameter(f"blocks.0.{name}.q.weight").shape[0] for name in ("own", "cross"))
    step = {
        "codes": codes,
        "word": torch.tensor([-1, -1]),
        "phase": torch.tensor([0, 0]),
        "past": torch.zeros(2, decoder.size.window - 1, dtype=torch.long),
        "memory": torch.zeros(2, SLOTS, dtype=torch.long),
        "noise": torch.zeros(2, *decoder.rows.shape[:2]),
    }
    axes = {name: {0: "batch"} for name in step} | {"cache": {0: "cache_rows"}, "memories": {0: "memory_rows"}}
    if preset.whole:
        axes["memory"][1] = "entries"
    step |= {"cache": torch.zeros(101, own, dtype=kept), "memories": torch.zeros(103, cross, dtype=kept)}
    text = {"ids": model.text_ids(["walk forward and wave"])[0], "history": history}
    patches = {"features": torch.zeros(1, 23, FRAMES_PER_TOKEN, features.SIZE)}
    window = {"codes": codes[:, None].repeat(1, model.tokenizer.reach + 3, 1)}
    return {
        "reader": Graph(Read(model, kept), text, {"ids": {1: "text"}, "history": {}}, ["memory", "near", *slots]),
        "observer": Graph(Observe(model), patches, {"features": {1: "patches"}}, ["codes", *slots[:MOTION_SLOTS]]),
        "step": Graph(Step(model), step, axes, ["next_codes", "progress", "beats", "present", "logits", "state"]),
        "frames": Graph(Frames(model), window, {"codes": {0: "batch", 1: "tokens"}}, ["features"]),
        "words": Graph(Words(model), {"state": torch.zeros(1, decoder.size.width)}, {"state": {}}, ["logits"]),
    }
