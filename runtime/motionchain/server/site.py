"""The HTTP side of the port: the web page, and who may open a WebSocket."""

import ipaddress
from collections.abc import Collection
from functools import cache
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

from websockets.asyncio.server import ServerConnection
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from ..formats.gltf_writer import glb
from .protocol import PATH

_PAGE = Path(__file__).with_name("page")
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".txt": "text/plain",
    ".svg": "image/svg+xml",
}
_POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"


@cache
def _files() -> dict[str, tuple[str, bytes]]:
    """Every path that is served, with its type and content. A request never names a file on disk."""
    pages = [path for path in _PAGE.iterdir() if path.suffix in _TYPES]
    files = {f"/{path.name}": (f"{_TYPES[path.suffix]}; charset=utf-8", path.read_bytes()) for path in pages}
    return files | {"/": files["/index.html"], "/figure.glb": ("model/gltf-binary", glb(None))}


def screen(socket: ServerConnection, request: Request, origins: Collection[str]) -> Response | None:
    """Answer a request, or return None to let its WebSocket handshake go ahead."""
    path = request.path.partition("?")[0]
    if not request.headers.get_all("Upgrade"):
        if path not in _files():
            return socket.respond(HTTPStatus.NOT_FOUND, "Not found. The page is at /\n")
        kind, content = _files()[path]
        headers = {"Content-Type": kind, "Content-Length": str(len(content)), "Connection": "close"}
        headers |= {
            "Content-Security-Policy": _POLICY,
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-cache",
        }
        return Response(HTTPStatus.OK, "OK", Headers(headers), content)
    if path != PATH:
        return socket.respond(HTTPStatus.NOT_FOUND, f"This server speaks the protocol at {PATH}\n")
    host = "".join(request.headers.get_all("Host")[:1])
    if not all(origin in origins or _is_own(origin, host) for origin in request.headers.get_all("Origin")):
        return socket.respond(HTTPStatus.FORBIDDEN, "Pages from other sites are refused; see serve --allow-origin\n")
    return None


def _is_own(origin: str, host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if name != "localhost":
            ipaddress.ip_address(name)  # any site can point a DNS name of its own at this machine
    except ValueError:
        return False
    # Unreal sends the server's host without the port, and in some builds without a scheme.
    return origin.lower() in (f"http://{host.lower()}", f"http://{name}", name)
