"""The terms in which a model reports what it read. Training and the runtime share them."""

from enum import IntEnum, StrEnum


class Kind(StrEnum):
    """What sort of turn an utterance is."""

    COMMAND = ""
    AGAIN = "again"  # as many times, or for as long, as the turn that it refers to
    REPEATING = "repeating"  # a one-shot action, over and over
    QUIT = "quit"  # an end to a gesture: to the whole action if that is all it is
    SEVERAL = "several"  # a sequence, whose parts must be read one by one
    # Questions about a motion.
    WHAT = "what"
    SIDE = "side"
    DIRECTION = "direction"
    PACE = "pace"
    PURPOSE = "purpose"
    BODY = "body"
    HOW = "how"
    WHETHER = "whether"
    ABILITIES = "abilities"


COMMANDS = (Kind.COMMAND, Kind.AGAIN, Kind.REPEATING)
QUESTIONS = tuple(kind for kind in Kind if kind not in (*COMMANDS, Kind.QUIT, Kind.SEVERAL))


class Voice(IntEnum):
    """How the motion that an answer is about came up in the conversation."""

    NOW = 0  # the character is doing it
    PAST = 1
    NEVER = 2
    SEEN = 3  # in a clip that the user gave
    UNSEEN = 4  # not in that clip
