"""One client: its requests and its streams."""

import asyncio
from contextlib import suppress
from itertools import count
from time import perf_counter, process_time

import msgspec
import psutil
from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed

from .. import formats
from ..motion import skeleton
from . import protocol as p
from .stage import Stage
from .viewer import Actor, Viewer

_BACKLOG = 2**20  # bytes waiting to be sent, above which a client is given no more frames


class _Id(msgspec.Struct):
    id: p.Number = 0


class Connection:
    def __init__(self, stage: Stage, socket: ServerConnection) -> None:
        self._stage, self._socket = stage, socket
        self._streams: dict[int, Viewer] = {}
        self._numbers = count(1)

    async def run(self) -> None:
        actions = self._stage.controller.actions
        hello = p.Hello(
            protocol=p.VERSION,
            joints=list(skeleton.NAMES),
            parents=skeleton.PARENTS.tolist(),
            offsets=skeleton.OFFSETS.tolist(),
            actions=list(actions),
            descriptions=[traits.about for traits in actions.values()],
        )
        try:
            with suppress(ConnectionClosed):
                await self._socket.send(p.to_text(hello))
                async for message in self._socket:
                    answer = await self._answer(message)
                    await self._socket.send(p.to_text(answer))
                    if isinstance(answer, p.Stream):
                        self._stage.greet(self._streams[answer.stream])
                    await asyncio.sleep(0)  # queued messages arrive without a wait, and would starve everyone else
        finally:
            for viewer in self._streams.values():
                self._stage.remove(viewer)

    async def _answer(self, message: str | bytes) -> p.Answer:
        if isinstance(message, bytes):
            return p.Error(message="requests are JSON in text messages; this one was binary")
        number = 0
        try:
            number = msgspec.json.decode(message, type=_Id).id
            answer = await self._handle(p.REQUESTS.decode(message))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            answer = p.Error(message=str(error))
        answer.id = number
        return answer

    async def _handle(self, request: p.AnyRequest) -> p.Answer:
        stage = self._stage
        match request:
            case p.Spawn():
                return self._open(stage.spawn(request.seed), request)
            case p.Watch():
                return self._open(stage.find(request.character), request)
            case p.Say():
                began, viewer = perf_counter(), self._viewer(request.stream)
                motion = None if request.motion is None else p.unpack_frames(request.motion, viewer.fps)
                if motion is not None and motion.seconds > p.MAX_MOTION:
                    raise ValueError(f"a motion can last at most {p.MAX_MOTION} s, not {motion.seconds:.1f}")
                reply = stage.say(viewer, request.text, request.frame, motion)
                spent = round(1000 * (perf_counter() - began), 2)
                return p.Reply(stream=viewer.stream, turn=viewer.actor.turn, milliseconds=spent, **vars(reply))
            case p.Download():
                viewer = self._viewer(request.stream)
                clip = p.unpack_frames(viewer.recorded(stage.due(viewer)), viewer.fps)
                data = await asyncio.to_thread(formats.encode, clip, f".{request.format}")
                return p.File(stream=viewer.stream, format=request.format, data=data)
            case p.Leave():
                stage.remove(self._streams.pop(self._viewer(request.stream).stream))
                return p.Left(stream=request.stream)
            case p.Status():
                spent_by_stage = stage.crowd.stopwatch.nanoseconds
                return p.Load(
                    characters=len(stage.actors),
                    capacity=stage.crowd.size,
                    device=stage.controller.bundle.device.name,
                    resident=psutil.Process().memory_info().rss,
                    cpu=process_time(),
                    stages=list(spent_by_stage),
                    seconds=[nanoseconds / 1e9 for nanoseconds in spent_by_stage.values()],
                )

    def _open(self, actor: Actor, request: p.Spawn | p.Watch) -> p.Stream:
        stream = next(self._numbers)
        self._streams[stream], first = self._stage.seat(
            actor, stream, request.fps, request.lead, request.record, self._send
        )
        return p.Stream(stream=stream, character=actor.handle, seed=actor.character.seed, fps=request.fps, frame=first)

    def _send(self, message: bytes) -> bool:
        if self._socket.transport.get_write_buffer_size() > _BACKLOG:
            return False
        broadcast([self._socket], message)  # the one way to send that does not wait
        return True

    def _viewer(self, stream: int) -> Viewer:
        if stream not in self._streams:
            raise ValueError(f"this connection has no stream {stream}: spawn or watch a character first")
        return self._streams[stream]
