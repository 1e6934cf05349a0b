"""A connection to a server."""

from typing import Self

from motionchain.server import protocol as p

from .character import RemoteCharacter
from .link import Link


class Client:
    def __init__(self, url: str = "ws://127.0.0.1:8765", timeout: float = 10) -> None:
        """`url` may also be the page's address. `timeout` is for each answer, in seconds."""
        self._link = Link(url, timeout)
        self.actions = dict(zip(self._link.hello.actions, self._link.hello.descriptions, strict=True))

    def spawn(self, seed: int | None = None, fps: float = 30, lead: float = 0.1) -> RemoteCharacter:
        return RemoteCharacter(self._link, self._link.ask(p.Spawn(seed=seed, fps=fps, lead=lead), p.Stream))

    def watch(self, handle: str, fps: float = 30, lead: float = 0.1) -> RemoteCharacter:
        """Join a character that any client spawned."""
        return RemoteCharacter(self._link, self._link.ask(p.Watch(character=handle, fps=fps, lead=lead), p.Stream))

    def status(self) -> p.Load:
        """How many characters the server holds, and where its time and memory go."""
        return self._link.ask(p.Status(), p.Load)

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
