"""A real-time conversational motion controller."""

from .character import Character, Reply
from .clip import Clip
from .controller import Controller, NotUnderstood

__all__ = ["Character", "Clip", "Controller", "NotUnderstood", "Reply"]
