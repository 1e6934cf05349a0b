"""The socket, and the thread that reads it."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count
from typing import TypeVar
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import connect

from motionchain.server import protocol as p

from .buffer import FrameBuffer

A = TypeVar("A", bound=p.Answer)


class ServerError(Exception):
    """The server refused a request."""


def socket_url(url: str) -> str:
    """From a server's address in any of its forms: with or without a scheme or a path, or the page's."""
    parts = urlsplit(url if "://" in url else f"ws://{url}")
    path = parts.path if parts.path.strip("/") else p.PATH
    return parts._replace(scheme=parts.scheme.replace("http", "ws"), path=path).geturl()


class Link:
    """Any thread may use it. A thread of its own keeps reading, so a program that pauses keeps its connection."""

    def __init__(self, url: str, timeout: float) -> None:
        url = socket_url(url)
        self._exits = ExitStack()
        try:
            self._socket = self._exits.enter_context(connect(url, open_timeout=timeout, compression=None))
        except (OSError, WebSocketException) as error:
            raise ConnectionError(f"cannot connect to {url}: {error}. Is `motionchain serve` running?") from None
        self.buffers: dict[int, FrameBuffer] = {}
        self.changed = threading.Condition()  # guards the buffers too
        self._timeout, self._ids, self._open = timeout, count(1), True
        self._answers: dict[int, p.Answer] = {}
        threading.Thread(target=self._read, daemon=True).start()
        self.hello = self._answer(0, p.Hello)

    def ask(self, request: p.Request, kind: type[A]) -> A:
        request.id = next(self._ids)
        # Too long a message would cost the connection, and with it every character.
        if len(text := p.to_text(request)) > p.MAX_MESSAGE:
            raise ValueError(f"a request can have at most {p.MAX_MESSAGE} bytes, not {len(text)}")
        with suppress(ConnectionClosed):  # waiting for the answer reports it
            self._socket.send(text)
        return self._answer(request.id, kind)

    def wait(self, ready: Callable[[], bool]) -> None:
        """Call with `changed` held."""
        if not self.changed.wait_for(lambda: ready() or not self._open, self._timeout):
            raise TimeoutError(f"the server did not answer within {self._timeout:g} s")
        if not ready():
            raise ConnectionError("the connection is closed")

    def close(self) -> None:
        self._exits.close()

    def _answer(self, number: int, kind: type[A]) -> A:
        with self.changed:
            self.wait(lambda: number in self._answers)
            answer = self._answers.pop(number)
        if not isinstance(answer, kind):
            raise ServerError(answer.message if isinstance(answer, p.Error) else f"unexpected answer: {answer}")
        return answer

    def _read(self) -> None:
        try:
            with suppress(ConnectionClosed):
                for message in self._socket:
                    with self.changed:
                        self._receive(message)
                        self.changed.notify_all()
        finally:
            with self.changed:
                self._open = False
                self.changed.notify_all()

    def _receive(self, message: str | bytes) -> None:
        if isinstance(message, bytes):
            header, packed = p.split_frames_message(message)
            if header.stream in self.buffers:
                self.buffers[header.stream].add(header, packed)
            return
        answer = p.ANSWERS.decode(message)
        self._answers[answer.id] = answer
        if isinstance(answer, p.Stream):
            self.buffers[answer.stream] = FrameBuffer(answer.frame, answer.fps)
