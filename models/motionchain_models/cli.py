"""`motionchain train` and `motionchain evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from motionchain.cli import Device, Model, needs_extra
from motionchain.controller import Controller
from motionchain.files import replacing

from .presets import PRESETS, preset_named

app = typer.Typer()

Data = Annotated[Path, typer.Option(help="The folder that holds mocap/ and rigs/.", exists=True, file_okay=False)]
_MARK = "<!-- figures -->"


class Stage(StrEnum):
    tokenizer = "tokenizer"
    pretraining = "pretraining"
    tuning = "tuning"


@app.command()
def train(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder. Repeat the command to resume.")],
    preset: Annotated[str, typer.Option(help=", ".join(PRESETS))] = "default",
    stage: Annotated[list[Stage] | None, typer.Option(help="Train only this stage.", show_default="all")] = None,
    start: Annotated[Path | None, typer.Option("--from", help="A checkpoint to go on training.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="For each fit.", show_default="the preset's")] = None,
) -> None:
    """Train the tokenizer, pre-train the language model, and tune it on conversations."""
    chosen = preset_named(preset)
    with needs_extra("train"):
        from .training.pipeline import Run

    schedules = {name: replace(usual, steps=steps or usual.steps) for name, usual in chosen.schedules.items()}
    run = Run(replace(chosen, schedules=schedules), data, output)
    checkpoint = run.train([str(name) for name in stage or Stage], start)
    print(f"Next: motionchain export {checkpoint} -o {output / 'bundle'}")


@app.command()
def evaluate(
    data: Data,
    run: Annotated[Path, typer.Option(help="A folder for the corpus, the evaluator and misread.txt.")] = Path(
        "runs/default"
    ),
    table: Annotated[
        Path | None,
        typer.Option(help=f"A Markdown file, to write to between two {_MARK}.", exists=True, dir_okay=False),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only try it out: the figures mean little.")] = False,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Measure a bundle's quality, on subjects and wordings that training never sees."""
    if table and table.read_text("utf-8").count(_MARK) != 2:
        raise ValueError(f"{table} needs the line {_MARK} twice, around the place for the table")
    with needs_extra("evaluate"):
        from .evaluation import report
        from .training.pipeline import Run

    controller, rows = Controller.load(model, device), []
    for row in report.evaluate(controller, Run(PRESETS["default"], data, run), report.QUICK if quick else report.FULL):
        rows.append(row)
        print(*row, sep=": ", flush=True)
    if table:
        before, _, after = table.read_text("utf-8").split(_MARK)
        with replacing(table) as partial:
            partial.write_text(f"{before}{_MARK}\n{report.as_markdown(rows)}\n{_MARK}{after}", "utf-8")
