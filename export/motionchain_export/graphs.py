"""The graphs of a bundle, as PyTorch modules with example inputs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from motionchain.motion import features
from motionchain_models.corpus.repertoire import STAND
from motionchain_models.networks.decoder import MASKED, Decoder, Layer
from motionchain_models.networks.model import Model
from motionchain_models.networks.reader import MOTION_SLOTS, SLOTS
from motionchain_models.networks.tokenizer import FRAMES_PER_TOKEN, code_vectors


def as_rows(cache: Tensor, kept: torch.dtype) -> Tensor:
    """[..., 2 * layers, channels / 2] from [..., layers, channels]: a pool holds keys and values as separate rows."""
    return cache.unflatten(-1, (2, -1)).flatten(-3, -2).to(kept)


def gathered(pool: Tensor, slots: Tensor, layers: int) -> tuple[list[Layer], Tensor]:
    """The keys and values in these slots [batch, entries] of a pool, and a bias that hides each slot of -1."""
    first = slots.clamp_min(0) * (2 * layers)
    rows = [nn.functional.embedding(first + row, pool).float() for row in range(2 * layers)]
    return list(zip(rows[::2], rows[1::2], strict=True)), MASKED * (slots < 0)[:, None, None].float()


class Read(nn.Module):
    def __init__(self, model: Model, kept: torch.dtype) -> None:
        super().__init__()
        self.reader, self.decoder, self.whole, self.kept = model.reader, model.decoder, model.config.preset.whole, kept

    def forward(self, ids: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        summary, states, near = self.reader.encode(ids)
        earlier = self.reader.ideal(history.clamp_min(0)) * (history[..., None] >= 0)
        meaning = self.reader.interpret(summary, earlier)
        memory = as_rows(self.decoder.remember(meaning, states if self.whole else None), self.kept)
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
        decoder, layers = self.decoder, len(self.decoder.blocks)
        moving, speaking = (
            decoder.inputs(code_vectors(decoder.codebooks, codes).sum(-2), phase),
            decoder.spoken(word.clamp_min(0), phase),
        )
        x = torch.where(word[:, None] < 0, moving, speaking)[:, None]
        states, present = decoder.transform(x, *gathered(memories, memory, layers), *gathered(cache, past, layers))
        next_codes, logits, beats = decoder.sample(state := states[:, 0], noise)
        return next_codes, decoder.progress(state), beats, as_rows(present[:, 0], cache.dtype), logits, state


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
def memory_tables(model: Model, kept: torch.dtype) -> tuple[np.ndarray, np.ndarray]:
    """A memory entry for each value of each slot, and the memory for standing."""
    reader = model.reader
    every = model.decoder.remember(reader.anchors[:, None].expand(-1, SLOTS, -1), None)
    slots = torch.repeat_interleave(torch.tensor([len(values) for values in reader.names]))
    rest = model.decoder.remember(reader.ideal(reader.indices([STAND]))[0], None)
    return as_rows(every[torch.arange(len(slots)), slots], kept).numpy(), as_rows(rest, kept).numpy()


# In these examples, no axis that may grow has length 1: the exporter would fix it at that.


def reader_graph(module: nn.Module, turns: int) -> Graph:
    inputs = {"ids": torch.arange(3, 9)[None], "history": torch.zeros(1, turns, MOTION_SLOTS, dtype=torch.long)}
    return Graph(module, inputs, {"ids": {1: "text"}, "history": {}}, ["memory", "near", *STAND._fields])


def step_graph(module: nn.Module, decoder: Decoder, kept: torch.dtype, any_entries: bool) -> Graph:
    own, cross = (decoder.get_parameter(f"blocks.0.{name}.q.weight").shape[0] for name in ("own", "cross"))
    inputs = {
        "codes": torch.zeros(2, len(decoder.codebooks), dtype=torch.long),
        "word": torch.tensor([-1, -1]),
        "phase": torch.tensor([0, 0]),
        "past": torch.zeros(2, decoder.size.window - 1, dtype=torch.long),
        "memory": torch.zeros(2, SLOTS, dtype=torch.long),
        "noise": torch.zeros(2, *decoder.rows.shape[:2]),
    }
    axes = {name: {0: "batch"} for name in inputs} | {"cache": {0: "cache_rows"}, "memories": {0: "memory_rows"}}
    if any_entries:
        axes["memory"][1] = "entries"
    inputs |= {"cache": torch.zeros(101, own, dtype=kept), "memories": torch.zeros(103, cross, dtype=kept)}
    return Graph(module, inputs, axes, ["next_codes", "progress", "beats", "present", "logits", "state"])


def frames_graph(module: nn.Module, window: int, depth: int) -> Graph:
    codes = torch.zeros(2, window + 2, depth, dtype=torch.long)
    return Graph(module, {"codes": codes}, {"codes": {0: "batch", 1: "tokens"}}, ["features"])


def graphs(model: Model, kept: torch.dtype) -> dict[str, Graph]:
    """`kept` is the type in which keys and values are kept."""
    preset, patches = model.config.preset, {"features": torch.zeros(1, 23, FRAMES_PER_TOKEN, features.SIZE)}
    return {
        "reader": reader_graph(Read(model, kept), preset.reader.turns),
        "observer": Graph(
            Observe(model), patches, {"features": {1: "patches"}}, ["codes", *STAND._fields[:MOTION_SLOTS]]
        ),
        "step": step_graph(Step(model), model.decoder, kept, preset.whole),
        "frames": frames_graph(Frames(model), model.tokenizer.reach + 1, preset.tokenizer.depth),
        "words": Graph(Words(model), {"state": torch.zeros(1, preset.decoder.width)}, {"state": {}}, ["logits"]),
    }
