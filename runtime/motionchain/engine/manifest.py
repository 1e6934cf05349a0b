"""What a bundle says about itself."""

import hashlib
from pathlib import Path

import msgspec

FORMAT = 1
MANIFEST = "manifest.json"
GRAPHS = ("reader", "step", "frames")
VOCABULARY = "vocabulary.json"
OPENING = "opening.npz"
FILES = (*(f"{graph}.onnx" for graph in GRAPHS), VOCABULARY, OPENING)


class Port(msgspec.Struct, frozen=True):
    """An input or output of a graph. A named axis may have any length."""

    type: str
    shape: list[int | str]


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
    counted: bool  # the model marks its repetitions


class Manifest(msgspec.Struct, frozen=True):
    format: int
    precision: str
    fps: int
    frames_per_token: int
    codes_per_token: int
    reach: int  # earlier tokens that a token's frames depend on
    window: int  # earlier tokens whose keys and values a step reads
    oldest_phase: int
    ended_phase: int
    temperature: float
    text_tokens: int  # the most that are read of a command
    names: list[list[str]]  # values of the action, side, pace and gesture slots; action 0 declines
    graphs: dict[str, Signature]
    sha256: dict[str, str]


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
        if not (folder / name).is_file() or digest(folder / name) != manifest.sha256.get(name):
            raise ValueError(f"{folder / name} is missing or damaged: it does not match the manifest's checksum")
    return manifest
