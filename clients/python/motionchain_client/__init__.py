"""A Python client for `motionchain serve`."""

from .character import Frame, RemoteCharacter
from .client import Client
from .link import ServerError

__all__ = ["Client", "Frame", "RemoteCharacter", "ServerError"]
