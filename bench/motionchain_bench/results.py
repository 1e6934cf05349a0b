"""What a suite gives back, and the ways to show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from motionchain.server.protocol import Load


@dataclass
class Result:
    figures: dict[str, float | str] = field(default_factory=dict)  # each name ends with its unit, if it has one
    samples: dict[str, Sequence[float]] = field(default_factory=dict)  # milliseconds, to plot

    def add_times(self, name: str, seconds: Sequence[float]) -> None:
        self.samples[name] = [1000 * value for value in seconds]
        for rank in (50, 95, 99):
            self.figures[f"{name}, p{rank}, ms"] = float(np.percentile(self.samples[name], rank))


def spent(before: Load, after: Load) -> dict[str, float]:
    """Seconds in each of the server's stages between two of its reports."""
    earlier = dict(zip(before.stages, before.seconds, strict=True))
    return {stage: seconds - earlier.get(stage, 0) for stage, seconds in zip(after.stages, after.seconds, strict=True)}


def show(suite: str, result: Result) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(suite, Column(justify="right"))
    for name, value in result.figures.items():
        table.add_row(
            name, value if isinstance(value, str) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        )
    Console(markup=False).print(table)


def plot(results: Mapping[str, Result], path: Path) -> None:
    """For each suite that has them, the distributions of its times."""
    from matplotlib.figure import Figure

    timed = {suite: result.samples for suite, result in results.items() if result.samples}
    figure = Figure(figsize=(8, 3 * max(1, len(timed))), layout="constrained")
    for row, (suite, samples) in enumerate(timed.items(), 1):
        axes = figure.add_subplot(
            len(timed), 1, row, title=suite, xlabel="ms", ylabel="share at or below", xscale="log"
        )
        for name, values in samples.items():
            axes.ecdf(values, label=name)
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path)
