"""The three graphs of a bundle, as PyTorch modules with example inputs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from motionchain_models.corpus.repertoire import STAND
from motionchain_models.networks.decoder import OLDEST
from motionchain_models.networks.model import Model
from motionchain_models.training.reader_stage import as_history


class Read(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.reader, self.decoder, self.whole = model.reader, model.decoder, model.config.preset.whole

    def forward(self, ids: Tensor, history: Tensor) -> tuple[Tensor, ...]:
        meaning, states = self.reader(ids, history)
        memory = self.decoder.remember(meaning, states if self.whole else None)
        return meaning, memory, *(logits.softmax(-1) for logits in self.reader.logits(meaning))


class Step(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.decoder, self.quantizer = model.decoder, model.tokenizer.quantizer

    def forward(self, codes: Tensor, phase: Tensor, memory: Tensor, past: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        latent = self.quantizer.vectors(codes).sum(-2)
        states, present = self.decoder.transform(self.decoder.inputs(latent, phase)[:, None], memory, past=past)
        next_codes, logits = self.decoder.sample(states[:, 0], noise)
        return next_codes, self.decoder.end(states[:, 0])[:, 0] > 0, present, logits


class Frames(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.tokenizer = model.tokenizer

    def forward(self, codes: Tensor) -> tuple[Tensor]:
        return (self.tokenizer.decode_window(codes),)


class Graph(NamedTuple):
    module: nn.Module
    inputs: dict[str, Tensor]
    axes: dict[str, dict[int, str]]  # those of any length
    outputs: list[str]


@torch.no_grad()
def opening(model: Model) -> dict[str, Tensor]:
    """The state after standing for a while, which every character starts from."""
    memory = Read(model)(model.text_ids([STAND.action])[0], as_history(model, [[]]))[1]
    codes = torch.tensor(model.config.opening)
    needed = max(model.decoder.size.window - 1, model.tokenizer.reach)
    codes = codes[torch.arange(-needed - 1, 0).clamp_min(-len(codes))]
    inputs = model.decoder.inputs(model.tokenizer.quantizer.vectors(codes[None, :-1]).sum(-2), torch.tensor(OLDEST))
    cache = model.decoder.transform(inputs, memory)[1][0]
    return {"codes": codes[1:], "cache": cache.transpose(0, 1)[:, :, None], "memory": memory[0]}


def graphs(model: Model) -> dict[str, Graph]:
    start, decoder = opening(model), model.decoder
    reader = {"ids": model.text_ids(["walk forward and wave"])[0], "history": as_history(model, [[STAND]])}
    one = {
        "codes": start["codes"][-1],
        "phase": torch.tensor(0),
        "memory": start["memory"],
        "past": start["cache"][1 - decoder.size.window :, :, 0].transpose(0, 1),
        "noise": torch.zeros(decoder.rows.shape[:2]),
    }
    step = {name: torch.stack([value, value]) for name, value in one.items()}  # an axis of length 1 would be fixed at 1
    step_axes = {name: {0: "batch"} for name in step}
    if model.config.preset.whole:
        step_axes["memory"][2] = "entries"
    frames = {"codes": start["codes"][-1].repeat(2, model.tokenizer.reach + 3, 1)}
    return {
        "reader": Graph(
            Read(model), reader, {"ids": {1: "text"}, "history": {}}, ["meaning", "memory", *STAND._fields]
        ),
        "step": Graph(Step(model), step, step_axes, ["next_codes", "ended", "present", "logits"]),
        "frames": Graph(Frames(model), frames, {"codes": {0: "batch", 1: "tokens"}}, ["features"]),
    }
