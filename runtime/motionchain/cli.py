"""The `motionchain` command. Other packages add to it through the `motionchain.commands` entry points."""

import asyncio
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import typer

from . import formats
from .clip import Clip
from .controller import Controller, NotUnderstood
from .server import serving
from .server.protocol import PATH

app = typer.Typer(help="Type a command and a character moves.", no_args_is_help=True, add_completion=False)

Model = Annotated[str | None, typer.Option(help="A bundle's folder or hub name.", show_default="the bundled model")]
Output = Annotated[Path, typer.Option("--output", "-o", help="A .bvh, .glb or .gltf file.")]


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional feature."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(
            f'{error.name} is not installed. In the project\'s folder, run: pip install ".[{extra}]"'
        ) from None


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    host: Annotated[str, typer.Option(help="Anyone who can reach this address can use the server.")] = "127.0.0.1",
    allow_origin: Annotated[list[str] | None, typer.Option(help="Another site whose pages may connect.")] = None,
    model: Model = None,
) -> None:
    """Serve the web page, and stream motion over WebSockets."""

    async def run() -> None:
        async with serving.serve(Controller.load(model), host, port, allow_origin or ()) as server:
            address = f"{f'[{host}]' if ':' in host else host}:{next(iter(server.sockets)).getsockname()[1]}"
            print(f"Open http://{address}  (clients connect to ws://{address}{PATH})", flush=True)
            await server.serve_forever()

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        asyncio.run(run())


@app.command()
def generate(
    commands: Annotated[list[str], typer.Argument(help="The turns of one conversation.")],
    output: Output,
    seconds: Annotated[float, typer.Option(help="For each command.")] = 4,
    seed: Annotated[int | None, typer.Option(show_default="random")] = None,
    fps: float = 30,
    model: Model = None,
) -> None:
    """Write the motion for some commands to a file."""
    formats.check_writable(output.suffix)
    with warnings.catch_warnings(action="error", category=NotUnderstood):
        _save(Controller.load(model).generate(commands, seconds, seed, fps), output)


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(help="A BVH file of any humanoid skeleton.")],
    output: Output,
    fps: Annotated[float | None, typer.Option(show_default="the source's")] = None,
) -> None:
    """Put a capture on the 22-joint skeleton, in another format or at another rate."""
    formats.check_writable(output.suffix)
    if output.exists() and output.samefile(source):
        raise ValueError(f"{output} is the source; converting drops its other joints, so choose another name")
    clip = Clip.load(source)
    _save(clip if fps is None else clip.resample(fps), output)


def _save(clip: Clip, path: Path) -> None:
    clip.save(path)
    print(f"Wrote {path}: {len(clip)} frames at {clip.fps:g} fps")


def main() -> None:
    for entry in entry_points(group="motionchain.commands"):
        app.add_typer(entry.load())
    try:
        app()
    except (ValueError, OSError, NotUnderstood) as error:
        sys.exit(f"error: {error}")
