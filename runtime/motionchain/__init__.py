"""A real-time conversational motion controller."""

from .character import Character, Reply
from .clip import Clip
from .controller import Controller, NotUnderstood
from .dialogue.captions import Caption

__all__ = ["Caption", "Character", "Clip", "Controller", "NotUnderstood", "Reply"]
