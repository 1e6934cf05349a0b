"""Start the server."""

from collections.abc import Collection
from contextlib import AbstractAsyncContextManager
from functools import partial

from websockets.asyncio import server

from ..controller import Controller
from .connection import Connection
from .protocol import MAX_MESSAGE
from .site import screen
from .stage import Stage


def serve(
    controller: Controller, host: str = "127.0.0.1", port: int = 8765, origins: Collection[str] = ()
) -> AbstractAsyncContextManager[server.Server]:
    """Use with `async with`. `origins` are other sites whose pages may connect, such as "http://localhost:5173"."""
    stage = Stage(controller)
    controller.character(0).say("stand")  # the first run of a graph is slow; no user should wait for it
    return server.serve(
        lambda socket: Connection(stage, socket).run(),
        host,
        port,
        process_request=partial(screen, origins={origin.rstrip("/") for origin in origins}),
        max_size=MAX_MESSAGE,
        compression=None,
        close_timeout=1,
    )
