"""Where the time goes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter_ns


class Stopwatch:
    def __init__(self) -> None:
        self.nanoseconds: Counter[str] = Counter()

    @contextmanager
    def time(self, stage: str) -> Iterator[None]:
        began = perf_counter_ns()
        yield
        self.nanoseconds[stage] += perf_counter_ns() - began
