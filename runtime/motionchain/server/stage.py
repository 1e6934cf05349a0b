"""Live characters, and the viewers that their frames are paced out to."""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from ..character import Character, Reply
from ..controller import Controller
from .protocol import FRAME_BYTES, Header, frames_message, pack_frames

MAX_CHARACTERS = 100
RECORDING = 60  # seconds that a recording viewer keeps


class Actor:
    """A character on the clock: frame n is due n / fps seconds after it was spawned."""

    def __init__(self, character: Character) -> None:
        self.character = character
        self.handle = secrets.token_urlsafe(16)
        self.turn = 0
        self.viewers: set[Viewer] = set()
        self.began = monotonic()

    def due(self, fps: float) -> int:
        """The next frame whose time has not come."""
        return math.ceil((monotonic() - self.began) * fps)

    def say(self, text: str, frame: int | None, fps: float) -> Reply:
        reply = self.character.say(text, self.due(fps) if frame is None else frame, fps)
        if reply.understood:
            self.turn += 1
            for viewer in self.viewers:
                viewer.interrupt()
        return reply

    async def keep_up(self) -> None:
        """Stay with the clock even while no viewer takes frames, so that no backlog ever stalls the others."""
        while True:
            await asyncio.sleep(1)
            now = self.due(self.character.fps)
            self.character.frames(now, now + 1, self.character.fps)


class Viewer:
    """One stream of an actor's frames, at its own rate."""

    def __init__(self, actor: Actor, stream: int, fps: float, lead: float, record: bool) -> None:
        self.actor, self.stream, self.fps, self._lead = actor, stream, fps, lead
        self.next = actor.due(fps) if actor.viewers else 0
        self._hurry = 0  # frames below this are sent at once
        self._woken = asyncio.Event()
        self._recording = bytearray() if record else None  # the packed frames up to `next`

    def interrupt(self) -> None:
        """A command has changed the motion: send what is new now, in place of what the client holds."""
        character = self.actor.character
        changed = character.unchanged(self.fps)
        if changed <= self.next:
            if self._recording:
                del self._recording[max(0, len(self._recording) - (self.next - changed) * FRAME_BYTES) :]
            self.next = changed
        # A command for a later frame waits for the clock.
        if changed <= self.actor.due(self.fps) + (self._lead + 0.2) * self.fps:
            self._hurry = max(character.ready(self.fps), changed + 1)
        self._woken.set()

    def recorded(self) -> bytes:
        """The packed frames whose time has come."""
        if self._recording is None:
            raise ValueError(f"stream {self.stream} was opened without record")
        ahead = max(0, self.next - self.actor.due(self.fps))
        return bytes(self._recording[: max(0, len(self._recording) - ahead * FRAME_BYTES)])

    async def play(self, send: Callable[[bytes], Awaitable[None]]) -> None:
        sequence = 0
        while True:
            self._woken.clear()
            if packed := self._take():
                first = self.next - len(packed) // FRAME_BYTES
                header = Header(self.stream, sequence, self.actor.turn, first, first / self.fps)
                sequence += 1
                await send(frames_message(header, packed))
            with suppress(TimeoutError):
                async with asyncio.timeout(self.actor.began + self.next / self.fps - self._lead - monotonic()):
                    await self._woken.wait()

    def _take(self) -> bytes:
        now, first = monotonic() - self.actor.began, self.next
        if first < self.actor.character.oldest(self.fps):
            # The client has not been taking its frames: it loses the old ones.
            first = math.floor(now * self.fps)
            if self._recording:
                self._recording.clear()
        self.next, self._hurry = max(first, self._hurry, math.floor((now + self._lead) * self.fps + 0.05) + 1), 0
        packed = pack_frames(self.actor.character.frames(first, self.next, self.fps))
        if self._recording is not None:
            self._recording += packed
            del self._recording[: -round(RECORDING * self.fps) * FRAME_BYTES]
        return packed


class Stage:
    """A character lives for as long as someone watches it."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self._actors: dict[str, tuple[Actor, asyncio.Task[None]]] = {}

    def spawn(self, seed: int | None) -> Actor:
        if len(self._actors) >= MAX_CHARACTERS:
            raise ValueError(f"the server is full: it holds {MAX_CHARACTERS} characters")
        actor = Actor(self.controller.character(seed))
        self._actors[actor.handle] = actor, asyncio.create_task(actor.keep_up())
        return actor

    def find(self, handle: str) -> Actor:
        if handle not in self._actors:
            raise ValueError("no character has that handle; it ends when its last viewer leaves")
        return self._actors[handle][0]

    def remove(self, viewer: Viewer) -> None:
        viewer.actor.viewers.remove(viewer)
        if not viewer.actor.viewers:
            self._actors.pop(viewer.actor.handle)[1].cancel()
