"""A load generator. It sends commands on a schedule, whether or not the earlier ones have been answered."""

import asyncio
import math
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from time import monotonic

from websockets.asyncio.client import ClientConnection, connect

from motionchain.server import protocol as p

from .serving import commands

FPS = 30
PERIOD = 5.0  # seconds between one character's commands
_PER_CONNECTION = 25


@dataclass
class Tally:
    """What happened while it was open."""

    frames: int = 0  # whose time came
    late: int = 0  # of those, the ones that the client did not hold by then
    latencies: list[float] = field(default_factory=list)  # from when a command was due to be sent to its first frames
    margins: list[float] = field(default_factory=list)  # from a routine message's arrival to its first frame's time
    opened: float = math.inf


@dataclass
class Stream:
    socket: ClientConnection
    number: int
    began: float  # our time at its frame 0
    end: int = 0  # of the frames held
    turn: int = 0
    asked: float = 0

    def receive(self, header: p.Header, count: int, tally: Tally, now: float) -> None:
        self.began = min(self.began, now - header.time)  # the least delayed message tells the server's clock best
        if now >= tally.opened:
            tally.late += max(0, min(header.first + count, self.due(now)) - max(self.end, self.due(tally.opened)))
            if header.turn == self.turn:
                tally.margins.append(self.began + header.first / FPS - now)
            elif self.asked >= tally.opened:
                tally.latencies.append(now - self.asked)
        self.end, self.turn = header.first + count, header.turn

    def due(self, time: float) -> int:
        return math.ceil((time - self.began) * FPS)


async def run_load(address: str, characters: int, seconds: float) -> tuple[Tally, p.Load, p.Load]:
    """Characters join over one PERIOD, and the tally opens after it. Also gives the server's load at its ends."""
    tally, streams, loads = Tally(), list[Stream](), asyncio.Queue[p.Load]()

    async def listen(socket: ClientConnection) -> None:
        own: dict[int, Stream] = {}
        async for message in socket:
            if isinstance(message, bytes):
                header, packed = p.split_frames_message(message)
                own[header.stream].receive(header, len(packed) // p.FRAME_BYTES, tally, monotonic())
            elif isinstance(answer := p.ANSWERS.decode(message), p.Stream):
                own[answer.stream] = Stream(socket, answer.stream, monotonic())
                streams.append(own[answer.stream])
            elif isinstance(answer, p.Load):
                loads.put_nowait(answer)
            elif isinstance(answer, p.Error):
                raise ValueError(answer.message)

    async with AsyncExitStack() as exits:
        sockets = [
            await exits.enter_async_context(connect(address, compression=None, max_queue=None))
            for _ in range(math.ceil(characters / _PER_CONNECTION) + 1)
        ]
        hello, control = p.ANSWERS.decode(await sockets[0].recv()), sockets[0]
        assert isinstance(hello, p.Hello)
        texts = commands(hello.actions, math.ceil(characters * (seconds / PERIOD + 1)))
        async with asyncio.TaskGroup() as tasks:
            listeners, start = [tasks.create_task(listen(socket)) for socket in sockets], monotonic()
            for number in range(characters):
                await asyncio.sleep(start + number * PERIOD / characters - monotonic())
                await sockets[1 + number // _PER_CONNECTION].send(p.to_text(p.Spawn(seed=number, fps=FPS)))
            while len(streams) < characters:
                await asyncio.sleep(0.01)
            await control.send(p.to_text(p.Status()))
            tally.opened = start = monotonic()
            for number, text in enumerate(texts[: round(characters * seconds / PERIOD)]):
                stream, due = streams[number % characters], start + number * PERIOD / characters
                await asyncio.sleep(due - monotonic())
                stream.asked = due
                await stream.socket.send(p.to_text(p.Say(stream=stream.number, text=text)))
            await asyncio.sleep(start + seconds - monotonic())
            closed, tally.opened = monotonic(), math.inf
            tally.frames = sum(stream.due(closed) - stream.due(start) for stream in streams)
            tally.late += sum(max(0, stream.due(closed) - max(stream.end, stream.due(start))) for stream in streams)
            await control.send(p.to_text(p.Status()))
            before, after = await loads.get(), await loads.get()
            for listener in listeners:
                listener.cancel()
    return tally, before, after
