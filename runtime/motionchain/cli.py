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
from .engine.devices import DeviceName
from .server import serving
from .server.protocol import PATH

app = typer.Typer(help="Type a command and a character moves.", no_args_is_help=True, add_completion=False)

Model = Annotated[str | None, typer.Option(help="A bundle's folder or hub name.", show_default="the bundled model")]
Output = Annotated[Path, typer.Option("--output", "-o", help="A .bvh, .glb or .gltf file.")]
Device = Annotated[DeviceName, typer.Option(help="auto takes CUDA if a GPU works and the bundle is float.")]
Seconds = Annotated[float | None, typer.Option(help="For each command.", show_default="what it states, or 4")]
Seed = Annotated[int | None, typer.Option(show_default="random")]
Start = Annotated[Path | None, typer.Option("--motion", help="A BVH clip to carry on from, which turns can refer to.")]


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
    characters: Annotated[int | None, typer.Option(min=1, max=20_000, help="The most.", show_default="1000")] = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Serve the web page, and stream motion over WebSockets."""

    async def run() -> None:
        async with serving.serve(Controller.load(model, device), host, port, allow_origin or (), characters) as server:
            address = f"{f'[{host}]' if ':' in host else host}:{next(iter(server.sockets)).getsockname()[1]}"
            signal.signal(signal.SIGTERM, lambda *_: server.get_loop().call_soon_threadsafe(server.close))
            print(f"Open http://{address}  (clients connect to ws://{address}{PATH})", flush=True)
            await server.serve_forever()

    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(run())


@app.command()
def generate(
    commands: Annotated[list[str], typer.Argument(help="The turns of one conversation.")],
    output: Output,
    seconds: Seconds = None,
    seed: Seed = None,
    fps: float = 30,
    motion: Start = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Write the motion for some commands to a file."""
    _check_output(output, motion)
    start = Clip.load(motion) if motion else None
    with warnings.catch_warnings(action="error", category=NotUnderstood):
        _save(Controller.load(model, device).generate(commands, seconds, seed, fps, start), output)


@app.command()
def chat(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write all the motion here at the end.")] = None,
    seconds: Seconds = None,
    seed: Seed = None,
    fps: float = 30,
    motion: Start = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Talk to a character in the terminal."""
    from .chat import chat as converse  # rich is slow to import

    if output:
        _check_output(output, motion)
    clip = converse(Controller.load(model, device).character(seed, fps, Clip.load(motion) if motion else None), seconds)
    if output and len(clip):
        _save(clip, output)


@app.command()
def describe(
    source: Annotated[Path, typer.Argument(help="A BVH file of any humanoid skeleton.")],
    questions: Annotated[list[str] | None, typer.Argument(help="To answer in place of a description.")] = None,
    times: Annotated[bool, typer.Option("--times", help="A line for each stretch, with its seconds.")] = False,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Say what a clip shows, or answer questions about it."""
    controller, clip = Controller.load(model, device), Clip.load(source)
    if questions:
        character = controller.character()
        for number, question in enumerate(questions):
            reply = character.say(question, motion=None if number else clip)
            if not reply.understood or reply.moved:
                raise ValueError(f"{question!r}: {'That is a command, not a question.' if reply.moved else reply.text}")
            print(reply.text)
    elif times:
        for part in controller.captions(clip):
            print(f"{part.start:.1f}\t{part.end:.1f}\t{part.text}")
    else:
        print(controller.describe(clip))


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(help="A BVH file of any humanoid skeleton.")],
    output: Output,
    fps: Annotated[float | None, typer.Option(show_default="the source's")] = None,
) -> None:
    """Put a capture on the 22-joint skeleton, in another format or at another rate."""
    _check_output(output, source)
    clip = Clip.load(source)
    _save(clip if fps is None else clip.resample(fps), output)


def _check_output(output: Path, source: Path | None) -> None:
    formats.check_writable(output.suffix)
    if not output.parent.is_dir():
        raise FileNotFoundError(f"cannot write {output}: there is no folder {output.parent}")
    if source and output.exists() and output.samefile(source):
        raise ValueError(f"{output} is the source, which would be lost: choose another name")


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
