"""A conversation in a terminal."""

from collections.abc import Iterator
from contextlib import suppress

from rich.console import Console

from .character import Character
from .clip import Clip

_HELP = "Type a command or a question. /show FILE gives a BVH clip with the next one, /save FILE writes the motion."


def chat(character: Character, seconds: float | None) -> Clip:
    """Until the input ends. Time passes only with commands. Returns all the motion."""
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(_HELP, style="dim")
    parts, shown = [character.advance(0)], None
    for line in _lines(console):
        verb, _, path = line.partition(" ")
        try:
            if verb == "/show":
                shown = Clip.load(path.strip(" \"'"))
            elif verb == "/save":
                Clip.concatenate(parts).save(path.strip(" \"'"))
                console.print(f"Wrote {path}", style="dim")
            elif verb.startswith("/"):
                console.print(_HELP, style="dim")
            else:
                reply, shown = character.say(line, motion=shown), None
                console.print(reply.text, style="green" if reply.understood else "yellow")
                if reply.moved:
                    parts.append(character.finish() if seconds is None else character.advance(seconds))
        except (ValueError, OSError) as error:
            console.print(f"error: {error}", style="red")
    return Clip.concatenate(parts)


def _lines(console: Console) -> Iterator[str]:
    with suppress(EOFError, KeyboardInterrupt):
        while (line := console.input("> ").strip()) != "/quit":
            yield line
