"""`motionchain export`."""

from pathlib import Path
from typing import Annotated

import typer

from motionchain.cli import needs_extra
from motionchain.engine.manifest import Precision
from motionchain_models.presets import PRESETS, preset_named

app = typer.Typer()


@app.command()
def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle's folder.")],
    checkpoint: Annotated[Path | None, typer.Argument(help="A folder that `train` wrote, or a MotionGPT file.")] = None,
    untrained: Annotated[
        str | None, typer.Option(help=f"In place of a checkpoint, a preset to time: {', '.join(PRESETS)}.")
    ] = None,
    precision: Annotated[Precision, typer.Option(help="The int types are for a CPU, float16 for a GPU.")] = "int8",
    meta: Annotated[Path | None, typer.Option(help="For MotionGPT: its folder with mean.npy and std.npy.")] = None,
    lookahead: Annotated[int, typer.Option(min=0, max=22, help="For MotionGPT: tokens to decode ahead.")] = 6,
    tensorrt: Annotated[bool, typer.Option("--tensorrt", help="Also build TensorRT's engines for this GPU.")] = False,
) -> None:
    """Write a bundle of ONNX graphs, and check it against PyTorch."""
    if (checkpoint is None) == (untrained is None):
        raise ValueError("name either a checkpoint or an --untrained preset")
    with needs_extra("train"):
        from motionchain_models.networks.model import Model

        from . import engines
        from .bundling import export_bundle
        from .motiongpt.importing import import_motiongpt

    if tensorrt:
        engines.check_buildable(precision)
    if checkpoint and checkpoint.is_file():
        if not meta:
            raise ValueError(
                "a MotionGPT checkpoint has no mean and deviation: name its assets/meta folder with --meta"
            )
        errors = import_motiongpt(checkpoint, meta, output, precision, lookahead)
    else:
        model = Model.load(checkpoint) if checkpoint else Model.untrained(preset_named(untrained or ""))
        errors = export_bundle(model, output, precision)
    print("Against PyTorch:", ", ".join(f"{name} {error:.2g}" for name, error in errors.items()))
    if tensorrt:
        engines.build(output)
    print(f"Wrote {output}: {sum(path.stat().st_size for path in output.rglob('*')) / 1e6:.1f} MB")
