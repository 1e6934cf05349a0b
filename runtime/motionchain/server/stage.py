"""The scheduler: one clock for all live characters, which are stepped, sampled and packed in batches.

A character's frame n is due n / fps seconds after it was spawned.
"""

import asyncio
import math
import secrets
from collections.abc import Callable
from time import monotonic

import numpy as np

from ..character import Character, Reply
from ..controller import Controller
from ..engine.crowd import Crowd, bytes_per_character
from ..engine.rates import decoded_for, made_from, position
from ..motion.clip import Motion
from .protocol import FRAME_BYTES, pack_frames
from .viewer import Actor, Viewer

MAX_CHARACTERS = 1000
_MEMORY = 2**30  # bytes, which by default all characters together may take
_VIEWERS = 4  # for each character, on average
_TICK = 0.025  # seconds between rounds
_BATCH = 32  # viewers served before a waiting command gets its turn
_MARGIN = 0.06  # seconds of motion that a command's first message covers at least: the next round brings more

_SEAT = np.dtype(
    [
        ("taken", "?"),
        ("row", "i8"),  # its character's
        ("began", "f8"),  # the clock's time at its character's frame 0
        ("fps", "f8"),
        ("lead", "f8"),
        ("next", "i8"),  # the first frame that has not been sent
        ("resume", "f8"),  # the clock's time at which a client that was not reading is tried again
    ],
    align=True,
)


class Stage:
    """A character lives for as long as someone watches it."""

    def __init__(self, controller: Controller, capacity: int | None = None) -> None:
        bundle = controller.bundle
        self.controller, self._rate = controller, bundle.manifest.fps
        self._token = bundle.manifest.frames_per_token / self._rate  # seconds
        self.crowd = Crowd(bundle, capacity or max(1, min(MAX_CHARACTERS, _MEMORY // bytes_per_character(bundle))))
        self.actors: dict[str, Actor] = {}
        self._viewers: dict[int, Viewer] = {}
        self._seats = np.zeros(_VIEWERS * self.crowd.size, _SEAT)
        self._began = np.zeros(self.crowd.size)
        self._occupied = asyncio.Event()
        # The first run of a graph is slow; no user should wait for it.
        warming = Character(self.crowd, 0, self._rate)
        warming.say(bundle.manifest.rest)
        warming.advance(self._token)
        self.crowd.remove(warming.row)

    def spawn(self, seed: int | None) -> Actor:
        if len(self.actors) >= self.crowd.size:
            raise ValueError(f"the server is full: it holds {self.crowd.size} characters")
        self._free_seat()
        actor = Actor(Character(self.crowd, seed, self._rate), secrets.token_urlsafe(16))
        self.actors[actor.handle], self._began[actor.character.row] = actor, monotonic()
        return actor

    def find(self, handle: str) -> Actor:
        if handle not in self.actors:
            raise ValueError("no character has that handle; it ends when its last viewer leaves")
        return self.actors[handle]

    def seat(
        self, actor: Actor, stream: int, fps: float, lead: float, record: bool, send: Callable[[bytes], bool]
    ) -> tuple[Viewer, int]:
        """A new viewer, and its first frame."""
        viewer, row = Viewer(actor, self._free_seat(), stream, fps, record, send), actor.character.row
        first = self.due(viewer) if actor.viewers else 0
        self._seats[viewer.seat] = True, row, self._began[row], fps, lead, first, 0
        self._viewers[viewer.seat] = viewer
        actor.viewers.append(viewer)
        self._occupied.set()
        return viewer, first

    def _free_seat(self) -> int:
        if self._seats["taken"].all():
            raise ValueError(f"the server is full: it holds {len(self._seats)} streams")
        return int(self._seats["taken"].argmin())

    def remove(self, viewer: Viewer) -> None:
        self._seats["taken"][viewer.seat] = False
        actor = self._viewers.pop(viewer.seat).actor
        actor.viewers.remove(viewer)
        if not actor.viewers:
            self.crowd.remove(self.actors.pop(actor.handle).character.row)

    def due(self, viewer: Viewer) -> int:
        """The next frame whose time has not come."""
        return math.ceil((monotonic() - self._began[viewer.actor.character.row]) * viewer.fps)

    def say(self, viewer: Viewer, text: str, frame: int | None, motion: Motion | None) -> Reply:
        """A command's first frames are sent before this returns, in place of what the clients hold."""
        actor, row = viewer.actor, viewer.actor.character.row
        if frame is None:
            frame = self.due(viewer)
            # An overloaded server may be behind its clock. Its clients have then not been given the frame that is due.
            frame = min(frame, int(made_from(self.crowd.horizons[row], self._rate / viewer.fps)) + round(viewer.fps))
        reply = actor.character.say(text, frame, viewer.fps, motion)
        if reply.moved:
            actor.turn += 1
            seats = np.array([viewer.seat for viewer in actor.viewers])
            fps, lead, now = self._seats["fps"][seats], self._seats["lead"][seats], monotonic() - self._began[row]
            changed = made_from(np.array(actor.character.cut), self._rate / fps)
            self._seats["next"][seats] = np.minimum(self._seats["next"][seats], changed)
            # A command for a later frame waits for the clock.
            soon = changed <= np.ceil((now + lead + self._token) * fps) + 1
            self._serve(seats[soon], np.maximum(changed + 1, np.floor((now + _MARGIN) * fps).astype(int) + 1)[soon])
        return reply

    def greet(self, viewer: Viewer) -> None:
        """Send a new viewer its first frames."""
        self._serve(np.array([viewer.seat]), self._wanted(self._seats[[viewer.seat]]))

    async def run(self) -> None:
        while True:
            if not self._viewers:
                self._occupied.clear()
                await self._occupied.wait()
            began = monotonic()
            # Those who will run out first go first.
            seats = np.flatnonzero(self._seats["taken"] & (self._seats["resume"] <= began))
            seated = self._seats[seats]
            short = self._wanted(seated) > seated["next"]
            queue = seats[short][np.argsort((seated["began"] + seated["next"] / seated["fps"])[short])]
            for batch in np.array_split(queue, math.ceil(len(queue) / _BATCH)) if len(queue) else ():
                batch = batch[self._seats["taken"][batch]]
                self._serve(batch, self._wanted(self._seats[batch]))
                # A socket is polled, its message is parsed and its task is woken, each in a pass of the loop.
                for _ in range(3):
                    await asyncio.sleep(0)
            await asyncio.sleep(began + _TICK - monotonic())

    def _wanted(self, seated: np.ndarray) -> np.ndarray:
        """One past the last frame that must be sent in this round, if each is to be its `lead` ahead."""
        return np.floor((monotonic() - seated["began"] + seated["lead"] + _TICK) * seated["fps"]).astype(int) + 1

    def _serve(self, seats: np.ndarray, wanted: np.ndarray) -> None:
        """Send each viewer its frames up to `wanted`, and on to the end of that token: fewer, longer messages."""
        if not len(seats):
            return
        crowd, seated = self.crowd, self._seats[seats]
        rows, fps, stride = seated["row"], seated["fps"], self._rate / seated["fps"]
        needed = np.zeros(crowd.size, int)
        np.maximum.at(needed, rows, decoded_for(wanted, stride))
        crowd.extend(growing := np.flatnonzero(needed), needed[growing])

        with crowd.stopwatch.time("pack"):
            # A client that has not been taking its frames loses the old ones.
            lost = position(seated["next"], stride) < crowd.oldest(rows)
            first = np.where(lost, np.floor((monotonic() - seated["began"]) * fps).astype(int), seated["next"])
            ends = np.minimum(made_from(crowd.ends[rows], stride), wanted + np.ceil(self._token * fps).astype(int))
            counts = np.maximum(ends - first, 0)
            stops, owner = np.cumsum(counts), np.repeat(np.arange(len(seats)), counts)
            frames = np.arange(len(owner)) + (first + counts - stops)[owner]
            packed = pack_frames(crowd.frames.sample(rows[owner], position(frames, stride[owner]), self._rate))
        with crowd.stopwatch.time("send"):
            columns = seats, first, (stops - counts) * FRAME_BYTES, stops * FRAME_BYTES, monotonic() - seated["began"]
            sent = [
                start == stop or self._viewers[seat].deliver(frame, packed[start:stop], time)
                for seat, frame, start, stop, time in zip(*(column.tolist() for column in columns), strict=True)
            ]
        self._seats["next"][seats] = np.where(sent, first + counts, first)
        self._seats["resume"][seats] = np.where(sent, 0, monotonic() + self._token)
