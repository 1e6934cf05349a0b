"""`motionchain export`."""

from pathlib import Path
from typing import Annotated

import typer

from motionchain.cli import needs_extra
from motionchain.engine.manifest import Precision

app = typer.Typer()


@app.command()
def export(
    checkpoint: Annotated[Path, typer.Argument(help="A checkpoint folder, as `train` writes it.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The bundle's folder.")],
    precision: Annotated[Precision, typer.Option(help="The int types are for a CPU, float16 for a GPU.")] = "int8",
) -> None:
    """Write a bundle of ONNX graphs, and check it against PyTorch."""
    with needs_extra("train"):
        from .bundling import export_bundle

    errors = export_bundle(checkpoint, output, precision)
    print("Against PyTorch:", ", ".join(f"{name} {error:.2g}" for name, error in errors.items()))
    print(f"Wrote {output}: {sum(path.stat().st_size for path in output.iterdir()) / 1e6:.1f} MB")
