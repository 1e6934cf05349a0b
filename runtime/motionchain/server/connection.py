"""One client: its requests and its streams."""

import asyncio
import logging
from contextlib import suppress
from itertools import count
from time import perf_counter

import msgspec
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from .. import formats
from ..motion import skeleton
from . import protocol as p
from .stage import Actor, Stage, Viewer

MAX_STREAMS = 100

_log = logging.getLogger(__name__)


class _Id(msgspec.Struct):
    id: p.Number = 0


class Connection:
    def __init__(self, stage: Stage, socket: ServerConnection) -> None:
        self._stage, self._socket = stage, socket
        self._streams: dict[int, tuple[Viewer, asyncio.Task[None]]] = {}
        self._numbers = count(1)

    async def run(self) -> None:
        hello = p.Hello(
            protocol=p.VERSION,
            joints=list(skeleton.NAMES),
            parents=skeleton.PARENTS.tolist(),
            offsets=skeleton.OFFSETS.tolist(),
            actions=self._stage.controller.actions,
        )
        try:
            with suppress(ConnectionClosed):
                await self._socket.send(p.to_text(hello))
                async for message in self._socket:
                    await self._socket.send(p.to_text(await self._answer(message)))
                    await asyncio.sleep(0)  # queued messages arrive without a wait, and would starve everyone else
        finally:
            for stream in list(self._streams):
                self._leave(stream)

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

    async def _handle(self, request: p.Spawn | p.Watch | p.Say | p.Download | p.Leave) -> p.Answer:
        match request:
            case p.Spawn() | p.Watch() if len(self._streams) >= MAX_STREAMS:
                raise ValueError(f"a connection can have at most {MAX_STREAMS} streams")
            case p.Spawn():
                return self._open(self._stage.spawn(request.seed), request)
            case p.Watch():
                return self._open(self._stage.find(request.character), request)
            case p.Say():
                began, viewer = perf_counter(), self._viewer(request.stream)
                reply = viewer.actor.say(request.text, request.frame, viewer.fps)
                spent = round(1000 * (perf_counter() - began), 2)
                return p.Reply(stream=viewer.stream, turn=viewer.actor.turn, milliseconds=spent, **vars(reply))
            case p.Download():
                viewer = self._viewer(request.stream)
                clip = p.unpack_frames(viewer.recorded(), viewer.fps)
                data = await asyncio.to_thread(formats.encode, clip, f".{request.format}")
                return p.File(stream=viewer.stream, format=request.format, data=data)
            case p.Leave():
                self._leave(self._viewer(request.stream).stream)
                return p.Left(stream=request.stream)

    def _open(self, actor: Actor, request: p.Spawn | p.Watch) -> p.Stream:
        viewer = Viewer(actor, next(self._numbers), request.fps, request.lead, request.record)
        actor.viewers.add(viewer)
        self._streams[viewer.stream] = viewer, asyncio.create_task(self._play(viewer))
        return p.Stream(
            stream=viewer.stream, character=actor.handle, seed=actor.character.seed, fps=viewer.fps, frame=viewer.next
        )

    async def _play(self, viewer: Viewer) -> None:
        try:
            await viewer.play(self._socket.send)
        except ConnectionClosed:
            pass
        except Exception:
            _log.exception("a stream failed")
            await self._socket.close(1011, "a stream failed")

    def _viewer(self, stream: int) -> Viewer:
        if stream not in self._streams:
            raise ValueError(f"this connection has no stream {stream}: spawn or watch a character first")
        return self._streams[stream][0]

    def _leave(self, stream: int) -> None:
        viewer, task = self._streams.pop(stream)
        task.cancel()
        self._stage.remove(viewer)
