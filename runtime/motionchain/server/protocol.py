"""The messages of docs/protocol.md. The server and the Python client share them."""

import json
import struct
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from ..character import MAX_TEXT
from ..clip import Clip
from ..motion.clip import Motion
from ..motion.rotations import unit
from ..motion.skeleton import JOINTS

VERSION = 1
PATH = f"/v{VERSION}"
MAX_MESSAGE = 2**18  # bytes, from a client
MAX_MOTION = 30  # seconds, in a prompt

Number = Annotated[int, Meta(ge=0, lt=2**32)]


class Request(
    msgspec.Struct, tag_field="type", tag=str.lower, forbid_unknown_fields=True, omit_defaults=True, kw_only=True
):
    id: Number = 0  # comes back in the answer


class _Open(Request, kw_only=True):
    fps: Annotated[float, Meta(ge=1, le=240)] = 30
    lead: Annotated[float, Meta(ge=0, le=1)] = 0.1  # seconds by which frames are sent ahead of their time
    record: bool = False


class Spawn(_Open, kw_only=True):
    seed: Number | None = None


class Watch(_Open, kw_only=True):
    character: str


class Say(Request, kw_only=True):
    stream: Number
    text: Annotated[str, Meta(max_length=MAX_TEXT)]
    frame: Number | None = None
    motion: bytes | None = None  # packed frames, at the stream's rate


class Download(Request, kw_only=True):
    stream: Number
    format: Literal["bvh", "glb"]


class Leave(Request, kw_only=True):
    stream: Number


class Status(Request, kw_only=True):
    pass


class Answer(msgspec.Struct, tag_field="type", tag=str.lower, kw_only=True):
    id: int = 0


class Hello(Answer, kw_only=True):
    protocol: int
    joints: list[str]
    parents: list[int]
    offsets: list[list[float]]
    actions: list[str]
    descriptions: list[str]


class Stream(Answer, kw_only=True):
    stream: int
    character: str
    seed: int
    fps: float
    frame: int


class Reply(Answer, kw_only=True):
    stream: int
    understood: bool
    moved: bool
    text: str
    turn: int
    frame: int
    milliseconds: float


class File(Answer, kw_only=True):
    stream: int
    format: str
    data: bytes


class Left(Answer, kw_only=True):
    stream: int


class Load(Answer, kw_only=True):
    characters: int
    capacity: int
    device: str
    resident: int  # bytes
    cpu: float  # seconds, since the server started
    stages: list[str]
    seconds: list[float]  # spent in each of those


class Error(Answer, kw_only=True):
    message: str


AnyRequest = Spawn | Watch | Say | Download | Leave | Status
REQUESTS = msgspec.json.Decoder(AnyRequest)
ANSWERS = msgspec.json.Decoder(Hello | Stream | Reply | File | Left | Load | Error)


def to_text(message: Request | Answer) -> str:
    """JSON in pure ASCII: Unreal decodes text in pieces, and would damage a character split between two."""
    return json.dumps(msgspec.to_builtins(message), separators=(",", ":"))


class Header(NamedTuple):
    stream: int
    sequence: int  # counts this stream's messages
    turn: int  # counts the character's commands
    first: int  # the first frame's index
    time: float  # of sending, in seconds since the character was spawned


_KIND_FRAMES = 1
_HEADER = struct.Struct("<HHIIIId")
_FRAME = np.dtype([("root", "<f4", 3), ("rotations", "<i2", (JOINTS, 4)), ("contacts", "<u4")])
_BITS = 1 << np.arange(4)
FRAME_BYTES = _FRAME.itemsize


def pack_frames(clip: Motion) -> bytes:
    frames = np.empty(len(clip), _FRAME)
    frames["root"], frames["contacts"] = clip.root, clip.contacts @ _BITS
    frames["rotations"] = np.rint(clip.rotations * 32767)
    return frames.tobytes()


def unpack_frames(packed: bytes, fps: float) -> Clip:
    if len(packed) % FRAME_BYTES:
        raise ValueError(f"a motion is frames of {FRAME_BYTES} bytes each, and {len(packed)} bytes are not")
    frames = np.frombuffer(packed, _FRAME)
    contacts = frames["contacts"][:, None] & _BITS > 0
    return Clip(frames["root"].astype(float), unit(frames["rotations"].astype(float)), contacts, fps)


def frames_message(header: Header, packed: bytes) -> bytes:
    return _HEADER.pack(_KIND_FRAMES, len(packed) // FRAME_BYTES, *header) + packed


def split_frames_message(message: bytes) -> tuple[Header, bytes]:
    return Header(*_HEADER.unpack_from(message)[2:]), message[_HEADER.size :]
