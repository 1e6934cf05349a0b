"""Check a bundle against the PyTorch model that it came from."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from motionchain.engine.bundle import Bundle
from motionchain_models.networks.decoder import OLDEST
from motionchain_models.networks.model import Model
from motionchain_models.training.reader_stage import as_history

from .graphs import Frames, Read

_COMMANDS = ("walk forward", "now run", "wave with your left hand", "jump", "sit down on the floor", "stop")
_STEPS = 20  # under each command: more than the window, so that the cache rolls
_LIMITS = {
    "float32": {"meaning": 1e-3, "KL": 1e-4, "features": 1e-3},
    "int8": {"meaning": 0.15, "KL": 0.05, "features": 1e-3},
}


@torch.no_grad()
def check_parity(model: Model, folder: Path) -> dict[str, float]:
    """The bundle samples tokens one cached step at a time, and PyTorch scores them all in one pass, with no cache.

    Gives the largest error of a meaning's slot, the mean KL divergence of the first code's odds in nats, and the
    largest error of a decoded feature. Raises ValueError if one is over its limit.
    """
    bundle, decoder = Bundle(folder), model.decoder
    # The runtime has no use for logits, so they are fetched here.
    step = onnxruntime.InferenceSession(folder / "step.onnx", providers=["CPUExecutionProvider"])
    rng = np.random.default_rng(0)
    errors: dict[str, list[float]] = defaultdict(list)
    opening = bundle.opening["cache"][-bundle.manifest.window :, :, 0].swapaxes(0, 1)[None]
    phases = np.minimum(np.arange(_STEPS), OLDEST)
    for text in _COMMANDS:
        reading = bundle.read(text, [])
        meaning, memory, *_ = Read(model)(model.text_ids([text])[0], as_history(model, [[]]))
        errors["meaning"].append(np.linalg.norm(meaning[0].numpy() - reading.meaning, axis=-1).max())

        past, tokens, streamed = opening, [bundle.opening["codes"][-1:]], []
        for phase in phases:
            noise = rng.gumbel(size=(1, *bundle.noise_shape)).astype(np.float32)
            inputs = {
                "codes": tokens[-1],
                "phase": phase[None],
                "memory": reading.memory[None],
                "past": past,
                "noise": noise,
            }
            codes, _, present, logits = step.run(None, inputs)
            past = np.concatenate([past[:, :, 1:], present], axis=2)
            tokens.append(codes)
            streamed.append(logits)

        sampled = torch.from_numpy(np.stack(tokens, axis=1))
        latents = model.tokenizer.quantizer.vectors(sampled[:, :-1]).sum(-2)
        states, _ = decoder.transform(
            decoder.inputs(latents, torch.from_numpy(phases)), memory, past=torch.from_numpy(opening)
        )
        expected = decoder.logits(0, states, torch.zeros_like(latents)).log_softmax(-1)
        got = torch.from_numpy(np.stack(streamed, axis=1)).log_softmax(-1)
        errors["KL"].append((expected.exp() * (expected - got)).sum(-1).mean().item())
        errors["features"].append(np.abs(Frames(model)(sampled)[0].numpy() - bundle.frames(sampled.numpy())).max())

    worst = {name: float((np.mean if name == "KL" else np.max)(values)) for name, values in errors.items()}
    for name, limit in _LIMITS[bundle.manifest.precision].items():
        if not worst[name] <= limit:
            raise ValueError(
                f"the bundle differs from PyTorch: {name} is off by {worst[name]:.3g}, over the limit of {limit}"
            )
    return worst
