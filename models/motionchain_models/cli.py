"""`motionchain train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from motionchain.cli import needs_extra

from .presets import PRESETS

app = typer.Typer()


class Stage(StrEnum):
    tokenizer = "tokenizer"
    pretraining = "pretraining"
    tuning = "tuning"


@app.command()
def train(
    data: Annotated[Path, typer.Option(help="The folder that holds mocap/ and rigs/.", exists=True, file_okay=False)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder. Repeat the command to resume.")],
    preset: Annotated[str, typer.Option(help=", ".join(PRESETS))] = "default",
    stage: Annotated[list[Stage] | None, typer.Option(help="Train only this stage.", show_default="all")] = None,
    start: Annotated[Path | None, typer.Option("--from", help="A checkpoint to go on training.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="For each fit.", show_default="the preset's")] = None,
) -> None:
    """Train the tokenizer, pre-train the language model, and tune it on conversations."""
    if preset not in PRESETS:
        raise ValueError(f"there is no preset {preset!r}: choose from {', '.join(PRESETS)}")
    with needs_extra("train"):
        from .training.pipeline import Run

    schedules = {name: replace(usual, steps=steps or usual.steps) for name, usual in PRESETS[preset].schedules.items()}
    run = Run(replace(PRESETS[preset], schedules=schedules), data, output)
    checkpoint = run.train([str(name) for name in stage or Stage], start)
    print(f"Next: motionchain export {checkpoint} -o {output / 'bundle'}")
