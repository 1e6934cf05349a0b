"""Start the server."""

import asyncio
import gc
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial

from websockets.asyncio import server

from ..controller import Controller
from .connection import Connection
from .protocol import MAX_MESSAGE
from .site import screen
from .stage import Stage


@asynccontextmanager
async def serve(
    controller: Controller,
    host: str = "127.0.0.1",
    port: int = 8765,
    origins: Collection[str] = (),
    capacity: int | None = None,
) -> AsyncIterator[server.Server]:
    """`origins` are other sites whose pages may connect, such as "http://localhost:5173"."""
    stage = Stage(controller, capacity)
    gc.freeze()  # a full collection over what is loaded by now would take longer than a frame
    listening = server.serve(
        lambda socket: Connection(stage, socket).run(),
        host,
        port,
        process_request=partial(screen, origins={origin.rstrip("/") for origin in origins}),
        max_size=MAX_MESSAGE,
        compression=None,
        close_timeout=1,
    )
    async with listening as running, asyncio.TaskGroup() as tasks:
        clock = tasks.create_task(stage.run())
        yield running
        clock.cancel()
