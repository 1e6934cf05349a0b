"""One stream of a character's frames to one client."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..character import Character
from .protocol import FRAME_BYTES, Header, frames_message

RECORDING = 60  # seconds that a recording viewer keeps


@dataclass(eq=False)
class Actor:
    """A live character."""

    character: Character
    handle: str
    turn: int = 0  # counts the commands that moved it
    viewers: list["Viewer"] = field(default_factory=list)


class Viewer:
    def __init__(
        self, actor: Actor, seat: int, stream: int, fps: float, record: bool, send: Callable[[bytes], bool]
    ) -> None:
        """`send` does not wait. It gives False, having sent nothing, while the client is not taking what it is sent."""
        self.actor, self.seat, self.stream, self.fps, self._send = actor, seat, stream, fps, send
        self._sequence = 0
        self._recording = bytearray() if record else None
        self._recorded_to = 0  # one past the recording's last frame

    def deliver(self, first: int, packed: bytes, time: float) -> bool:
        header = Header(self.stream, self._sequence, self.actor.turn, first, time)
        if not self._send(frames_message(header, packed)):
            return False
        self._sequence += 1
        if self._recording is not None:
            kept = len(self._recording) - (self._recorded_to - first) * FRAME_BYTES
            self._recording[max(kept, 0) if first <= self._recorded_to else 0 :] = packed
            del self._recording[: -round((RECORDING + 2) * self.fps) * FRAME_BYTES]
            self._recorded_to = first + len(packed) // FRAME_BYTES
        return True

    def recorded(self, end: int) -> bytes:
        """The packed frames before this one."""
        if self._recording is None:
            raise ValueError(f"stream {self.stream} was opened without record")
        length = max(0, len(self._recording) - max(0, self._recorded_to - end) * FRAME_BYTES)
        return bytes(self._recording[:length][-round(RECORDING * self.fps) * FRAME_BYTES :])
