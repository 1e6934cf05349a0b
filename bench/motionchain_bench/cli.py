"""`motionchain bench`."""

import json
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from motionchain.cli import Device, Model, needs_extra
from motionchain.controller import Controller

app = typer.Typer()

_CAPACITY = 4000  # characters that a server is started with, for the search


class Suite(StrEnum):
    latency = "latency"
    crowd = "crowd"
    growth = "growth"
    features = "features"
    device = "device"
    peers = "peers"


@app.command()
def bench(
    suites: Annotated[list[Suite] | None, typer.Argument(show_default="latency")] = None,
    url: Annotated[
        str | None, typer.Option(help="A running server, for latency and crowd.", show_default="start one")
    ] = None,
    commands: Annotated[int, typer.Option(min=1, help="latency: how many to time.")] = 500,
    paper: Annotated[int, typer.Option(min=0, help="How many commands the paper's stack gets; 0 skips it.")] = 20,
    characters: Annotated[int | None, typer.Option(min=1, help="crowd: only this many.", show_default="search")] = None,
    seconds: Annotated[float, typer.Option(min=1, help="crowd: how long it must be held.")] = 60,
    minutes: Annotated[int, typer.Option(min=1, max=240, help="growth: of motion.")] = 60,
    rounds: Annotated[int, typer.Option(min=1, help="features, peers: how often each is timed.")] = 5,
    json_path: Annotated[Path | None, typer.Option("--json", help="Also write the figures here.")] = None,
    plot_path: Annotated[Path | None, typer.Option("--plot", help="Draw the times in this PNG or SVG file.")] = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Measure latency, crowds, growth, features, a device against the CPU, or the paper's size against its peers."""
    from motionchain_client.link import socket_url

    from . import crowd, features, growth, latency, results, serving, stepping

    suites = suites or [Suite.latency]
    if url and (model or set(suites) - {Suite.latency, Suite.crowd}):
        raise ValueError("--url goes with the suites latency and crowd, and with no --model")
    for path in filter(None, (json_path, plot_path)):
        if not path.parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    with needs_extra("bench"):
        if paper and {Suite.latency, Suite.crowd} & set(suites):
            from . import paper_stack  # noqa: F401
        if plot_path:
            import matplotlib  # noqa: F401
        if Suite.peers in suites:
            from .peers import peers

    chosen = "--device", device, *(("--model", model) if model else ())

    def server(*options: str) -> AbstractContextManager[str]:
        return nullcontext(socket_url(url)) if url else serving.server_process(*chosen, *options)

    def time_features() -> results.Result:
        with server() as address:
            return features.features(Controller.load(model, device), chosen, address, rounds)

    runs = {
        Suite.latency: lambda: latency.latency(server, not url, commands, paper),
        Suite.crowd: lambda: crowd.crowd(
            lambda: server("--characters", str(characters or _CAPACITY)), characters, seconds, paper
        ),
        Suite.growth: lambda: growth.growth(Controller.load(model, device), minutes),
        Suite.features: time_features,
        Suite.device: lambda: stepping.check_device(*(Controller.load(model, name).bundle for name in (device, "cpu"))),
        Suite.peers: lambda: peers(Controller.load(model, device).bundle, rounds),
    }
    done = {}
    for suite in suites:
        done[str(suite)] = runs[suite]()
        results.show(suite, done[suite])
        if json_path:
            json_path.write_text(json.dumps({name: result.figures for name, result in done.items()}, indent=2))
    if plot_path:
        results.plot(done, plot_path)
