"""`motionchain bench`."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from motionchain.cli import Model, needs_extra

app = typer.Typer()


@app.command()
def bench(
    commands: Annotated[int, typer.Option(min=1, help="How many to time.")] = 500,
    paper: Annotated[int, typer.Option(min=0, help="How many of them the paper's stack gets; 0 skips it.")] = 20,
    json_path: Annotated[Path | None, typer.Option("--json", help="Also write the figures here.")] = None,
    model: Model = None,
) -> None:
    """Time commands over a loopback WebSocket, beside the paper's stack."""
    from rich.console import Console
    from rich.table import Table

    from .latency import time_server

    if paper:
        with needs_extra("bench"):
            from .paper_stack import time_paper_stack

    served, texts = time_server(model, commands)
    stacks = {"motionchain": _percentiles(served.latencies)}
    if paper:
        stacks["paper's stack"] = _percentiles(time_paper_stack(texts[:paper]))
    figures: dict[str, Any] = {
        "declined": served.declined,
        "launch_s": served.launch,
        "resident_mb": served.resident / 1e6,
    }

    table = Table("Command to first new frame", "Commands", "p50, ms", "p95, ms", "p99, ms")
    for name, row in stacks.items():
        table.add_row(name, str(row["commands"]), *(f"{row[key]:.1f}" for key in ("p50_ms", "p95_ms", "p99_ms")))
    Console().print(table)
    if paper:
        figures["p50_ratio"] = stacks["paper's stack"]["p50_ms"] / stacks["motionchain"]["p50_ms"]
        print(f"At p50, {figures['p50_ratio']:.0f} times lower than the paper's stack")
    print(f"Launch to first frame {served.launch:.2f} s; resident {figures['resident_mb']:.0f} MB")
    print(f"Commands declined, and so not timed: {served.declined}")
    if json_path:
        json_path.write_text(json.dumps({"latency": stacks} | figures, indent=2))


def _percentiles(seconds: list[float]) -> dict[str, float]:
    return {"commands": len(seconds)} | {
        f"p{rank}_ms": 1000 * float(np.percentile(seconds, rank)) for rank in (50, 95, 99)
    }
