"""The loop that every stage runs: schedule, progress, checkpoints and resuming."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from rich.progress import MofNCompleteColumn, Progress
from torch import Tensor, nn

from motionchain.files import replacing

from ..presets import Schedule

# Draws a batch with the generator that it is given. Returns named terms, whose sum is the loss.
Losses = Callable[[np.random.Generator], dict[str, Tensor]]

CHECKPOINT_SECONDS = 60.0
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision() -> torch.autocast:
    """bfloat16, where the hardware has it. Emulated, it is far slower than float32."""
    native = torch.cuda.is_bf16_supported() if DEVICE.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def fit(
    model: nn.Module, losses: Losses, schedule: Schedule, checkpoint: Path, pretrained: nn.Module | None = None
) -> None:
    """Train until the schedule ends, from the checkpoint if there is one.

    Each step's randomness comes from its number, so a resumed run gives what an unbroken one would.
    `pretrained` is the part of the model that is only fine-tuned, at a tenth of the rate.
    """
    optimizers = _optimizers(model, schedule.rate, pretrained)
    first = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=DEVICE, weights_only=True)
        first = saved["step"]
        model.load_state_dict(saved["model"])
        for optimizer, state in zip(optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)

    model.train()
    saved_at = time.monotonic()
    means: dict[str, float] = {}
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn()) as progress:
        task = progress.add_task(checkpoint.stem, total=schedule.steps, completed=first)
        for step in range(first, schedule.steps):
            torch.manual_seed(step)
            with mixed_precision():
                terms = losses(np.random.default_rng(step))
            torch.stack(list(terms.values())).sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
            for optimizer in optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = group["peak"] * _pace(step, schedule.steps)
                optimizer.step()
            model.zero_grad()

            means = {name: 0.97 * means.get(name, term.item()) + 0.03 * term.item() for name, term in terms.items()}
            progress.advance(task)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == schedule.steps:
                states = [optimizer.state_dict() for optimizer in optimizers]
                with replacing(checkpoint) as partial:
                    torch.save({"step": step + 1, "model": model.state_dict(), "optimizers": states}, partial)
                saved_at = time.monotonic()
                report = ", ".join(f"{name} {mean:.3f}" for name, mean in means.items())
                progress.console.print(f"{checkpoint.stem} {step + 1}/{schedule.steps}: {report}", soft_wrap=True)
    model.eval()


def _pace(step: int, steps: int) -> float:
    """Warm up, hold, then fall to zero over the second half."""
    return min((step + 1) / min(100, steps / 10), 1, 2 * (1 - step / steps))


def _optimizers(model: nn.Module, rate: float, pretrained: nn.Module | None) -> list[torch.optim.Optimizer]:
    """Muon for new matrices, where it needs far fewer steps than AdamW; AdamW for the rest."""
    tuned = set(pretrained.parameters()) if pretrained else set()
    matrices = {module.weight for module in model.modules() if isinstance(module, nn.Linear)} - tuned
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p not in matrices and p not in tuned], "peak": rate},
        {"params": [p for p in trained if p in tuned], "peak": rate / 10},
    ]
    optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)]
    if new := [p for p in trained if p in matrices]:
        optimizers.append(
            torch.optim.Muon([{"params": new, "peak": rate}], weight_decay=0.03, adjust_lr_fn="match_rms_adamw")
        )
    return optimizers
