"""What a bundle says about itself."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec

FORMAT = 1
MANIFEST = "manifest.json"
GRAPHS = ("reader", "observer", "step", "store", "frames", "words")
VOCABULARY = "vocabulary.json"
ANSWERS = "answers.json"
TABLES = "tables.npz"
_CONVERSING = ("observer.onnx", "words.onnx", ANSWERS)  # an imported model that only moves has none of these
FILES = (*(f"{graph}.onnx" for graph in GRAPHS), VOCABULARY, ANSWERS, TABLES)

Precision = Literal["int8", "int4", "float16", "float32"]


class Port(msgspec.Struct, frozen=True):
    """An input or output of a graph. A named axis may have any length."""

    type: str
    shape: list[int | str]

    def size(self, axis: int) -> int:
        return int(self.shape[axis])


class Signature(msgspec.Struct, frozen=True):
    inputs: dict[str, Port]
    outputs: dict[str, Port]


class Traits(msgspec.Struct, frozen=True):
    """Of an action that the model was taught."""

    about: str
    once: bool  # it happens once, and ends by itself
    sided: bool
    paced: bool
    free_arms: bool  # a gesture can go with it
    counted: Literal["", "steps", "times"]  # what the model's beats mark in it


class Manifest(msgspec.Struct, frozen=True):
    format: int
    precision: Precision
    fps: int
    frames_per_token: int
    codes_per_token: int
    reach: int  # earlier tokens that a token's frames depend on
    window: int  # earlier tokens whose keys and values a step reads
    oldest_phase: int
    ended_phase: int | None  # None for a model that cannot idle after an action, and must be told to rest
    speaking_phase: int  # plus a Voice
    temperature: float
    text_tokens: int  # the most that are read of a command
    names: list[list[str]]  # values of the action, side, pace, gesture and kind slots; action 0 declines
    actions: dict[str, Traits]
    rest: str  # the action of a character that has nothing to do
    graphs: dict[str, Signature]
    sha256: dict[str, str]  # of each of its files
    lookahead: int = 0  # later tokens that a token's frames are decoded with


class _Format(msgspec.Struct):
    format: int


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a bundle that this version can run, and whose files are whole."""
    if not (folder / MANIFEST).is_file():
        raise ValueError(f"{folder} is not a bundle: it has no {MANIFEST}")
    text = (folder / MANIFEST).read_bytes()
    try:
        if (version := msgspec.json.decode(text, type=_Format).format) != FORMAT:
            raise ValueError(f"{folder} has bundle format {version}, and this motionchain reads {FORMAT}: upgrade it")
        manifest = msgspec.json.decode(text, type=Manifest)
    except msgspec.DecodeError as error:
        raise ValueError(f"{folder / MANIFEST} is damaged: {error}") from None
    for name in FILES:
        if name in _CONVERSING and "words" not in manifest.graphs:
            continue
        if not (folder / name).is_file() or digest(folder / name) != manifest.sha256.get(name):
            raise ValueError(f"{folder / name} is missing or damaged: it does not match the manifest's checksum")
    return manifest
