"""Check a bundle against the PyTorch model that it came from."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from motionchain.engine.bundle import Bundle
from motionchain.engine.manifest import Precision
from motionchain.engine.meaning import Voice
from motionchain.engine.tokens import Tokens
from motionchain_models.networks.decoder import OLDEST, SPEAKING, by_layer
from motionchain_models.networks.model import START, Model

from .graphs import Observe, Read

_COMMANDS = ("walk forward", "now run", "wave with your left hand", "jump", "sit down on the floor", "stop")
_STEPS = 24  # under each command: more than the window, so that the cache rolls
_WORDS = 8  # of an answer


@torch.no_grad()
def check_parity(model: Model, folder: Path) -> dict[str, float]:
    """The bundle samples tokens one cached step at a time, and PyTorch scores them all in one pass, with no cache.

    Gives the mean KL divergence, in nats, of the odds of the first code, of the next word, and of the slots read from
    text and from motion; and the largest error of a decoded feature. Raises ValueError if one is over its limit.
    """
    bundle, decoder = Bundle(folder, "cpu"), model.decoder
    tokens, row = Tokens(bundle, 1, kept=_STEPS), np.array([0])
    errors: dict[str, list[float]] = defaultdict(list)
    phases = np.minimum(np.arange(_STEPS), OLDEST)
    for seed, text in enumerate(_COMMANDS):
        reading = bundle.read(text)
        memory, _, *odds = Read(model, torch.float32)(model.text_ids([text])[0], torch.full((1, bundle.turns, 4), -1))
        errors["text KL"] += [divergence(a[0].log(), np.log(b)) for a, b in zip(odds, reading.odds, strict=True)]

        tokens.open(0, seed, bundle.opening, reading.memory, read=0)
        logits = []
        for index, phase in enumerate(phases):
            logits.append(tokens.run(row, np.array([index]), phase[None])["logits"].numpy().copy())
            tokens.sample(row, np.array([index]), phase[None])

        codes = torch.from_numpy(tokens.window(row, np.array([_STEPS - 1]), _STEPS)).long()
        latents = model.tokenizer.quantizer.vectors(codes[:, :-1]).sum(-2)
        inputs = decoder.inputs(latents, torch.from_numpy(phases))
        states, _ = decoder.transform(inputs, layers := by_layer(memory.unflatten(2, (-1, 2)).flatten(3)))
        errors["token KL"].append(divergence(decoder.logits(0, states, 0 * latents), np.stack(logits, 1)))
        words, scores = zip(*islice(tokens.spell(reading.memory, Voice.NOW), _WORDS), strict=True)
        inputs = decoder.spoken(torch.tensor([[START, *words[:-1]]]), torch.tensor(SPEAKING + Voice.NOW))
        errors["word KL"].append(divergence(decoder.text(decoder.transform(inputs, layers)[0]), np.stack(scores, 1)))
        frames = bundle.decode(codes[0].numpy())
        errors["features"].append(np.abs(model.tokenizer.decode(codes)[0].numpy() - frames).max())
        _, *odds = Observe(model)(torch.from_numpy(frames).view(1, _STEPS + 1, -1, frames.shape[1]))
        seen = bundle.observe(frames)[1]
        errors["motion KL"] += [divergence(a[0].log(), np.log(b)) for a, b in zip(odds, seen, strict=True)]

    return within_limits(errors, bundle.manifest.precision)


def within_limits(errors: Mapping[str, list[float]], precision: Precision) -> dict[str, float]:
    """The mean of each divergence and the worst of any other error."""
    worst = {name: float((np.mean if "KL" in name else np.max)(values)) for name, values in errors.items()}
    for name, error in worst.items():
        limit = 0.05 if "KL" in name and precision != "float32" else 1e-3
        if not error <= limit:
            raise ValueError(
                f"the bundle differs from PyTorch: {name} is off by {error:.3g}, over the limit of {limit}"
            )
    return worst


def divergence(expected: Tensor, logits: np.ndarray) -> float:
    expected, got = expected.log_softmax(-1), torch.from_numpy(logits).log_softmax(-1)
    return (expected.exp() * (expected - got)).sum(-1).mean().item()
