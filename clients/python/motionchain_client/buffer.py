"""The frames that a stream has delivered."""

from time import monotonic

from motionchain import Clip
from motionchain.server.protocol import FRAME_BYTES, Header, unpack_frames

KEPT = 60  # seconds


class FrameBuffer:
    def __init__(self, first: int, fps: float) -> None:
        self.first, self.fps = first, fps
        self._began = monotonic() - first / fps
        self._packed = bytearray()

    @property
    def end(self) -> int:
        return self.first + len(self._packed) // FRAME_BYTES

    def seconds_until(self, frame: int) -> float:
        return self._began + frame / self.fps - monotonic()

    def add(self, header: Header, packed: bytes) -> None:
        if not self.first <= header.first <= self.end:
            self.first = header.first
        self._packed[(header.first - self.first) * FRAME_BYTES :] = packed
        if (surplus := self.end - self.first - round(KEPT * self.fps)) > 0:
            del self._packed[: surplus * FRAME_BYTES]
            self.first += surplus

    def clip(self, first: int, end: int) -> Clip:
        if first < self.first:
            raise ValueError(f"frame {first} is not held: the oldest is {self.first}")
        start, stop = ((frame - self.first) * FRAME_BYTES for frame in (first, max(first, end)))
        return unpack_frames(bytes(self._packed[start:stop]), self.fps)
