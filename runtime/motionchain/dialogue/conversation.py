"""One character's conversation: what was said and shown, and what the next utterance therefore means."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..engine.bundle import Reading
from ..engine.crowd import Crowd
from ..engine.meaning import COMMANDS, QUESTIONS, Kind, Voice
from ..engine.plans import NEVER, Cue
from .amounts import Amount, read_amount
from .captions import caption, narrate, write
from .labels import Label
from .planning import Order, applicable, plan
from .sequences import clauses, in_order
from .sightings import Seen

MAX_ORDERS = 12  # in one utterance
_MAX_CLAUSES = 30
_SURE = 0.5  # the probability that an action needs before it is performed
_SUGGESTIONS = 3
_TOO_MUCH = f"That is too much at once: give me at most {MAX_ORDERS} things to do."


class Declined(Exception):
    """Its text is the reply."""


class Response(NamedTuple):
    text: str
    cues: list[Cue]  # none, for an answer
    delay: int = 0  # frames before the first


@dataclass(eq=False)
class _Turn:
    label: Label
    frame: int  # at which it was said
    amount: Amount = field(default_factory=Amount)
    cues: list[Cue] = field(default_factory=list)
    seen: Seen | None = None  # the clip that it was in

    def voice(self, frame: int) -> Voice:
        if self.seen:
            return Voice.SEEN
        if self.cues[0].began > frame:
            return Voice.NEVER
        going = any(cue.began <= frame < cue.over for cue in self.cues if not cue.implied)
        return Voice.NOW if going else Voice.PAST


class Conversation:
    """Frames are the model's. It remembers as many turns as the model reads, and a few that a command may undo."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd, self._bundle, self._manifest = crowd, crowd.bundle, crowd.bundle.manifest
        self._turns: list[_Turn] = []

    def show(self, seen: Seen, frame: int) -> None:
        """Each action of the clip becomes a turn, with the main one last."""
        if not (main := seen.main):
            raise Declined("I do not know the motion in that clip.")
        seen = seen._replace(codes=seen.codes[:0].copy())
        labels = [label for _, _, label in seen.sightings if label and label.action != self._manifest.rest]
        labels = labels[: self._bundle.turns - 1]
        labels += [] if labels[-1:] == [main] else [main]
        self._keep([*self._turns, *(_Turn(label, frame, seen=seen) for label in labels)])

    def hear(self, text: str, frame: int, fps: float, played: Callable[[], int]) -> Response:
        """Raises Declined if the text asks for nothing that the model knows.

        `played` makes the motion up to `frame`, or as near to it as it can, and gives that frame.
        """
        # Turns that were said at a later frame are cut away with their motion.
        turns = [turn for turn in self._turns if turn.frame <= frame]
        reading = self._read(text, turns)
        if self._kind(reading) in QUESTIONS:
            return Response(self._answer(text, reading, turns, played()), [])

        orders, earlier = [], list(turns)
        for part, read in self._parts(text, reading, turns):
            orders.append(order := self._order(part, read, turns, fps, named=part != text))
            turns.append(_Turn(order.label, frame, order.amount))
        delay = round(orders[0].amount.delay * self._manifest.fps)
        for cue in (cue for turn in earlier for cue in turn.cues):
            cue.began, cue.over = cue.began if cue.began <= frame + delay else NEVER, min(cue.over, frame + delay)
        cues = plan(self._bundle, orders)
        for turn, own in zip(turns[len(earlier) :], cues, strict=True):
            turn.cues = own
        self._keep(turns)
        return Response(f"OK: {'; then '.join(map(str, orders))}.", [cue for own in cues for cue in own], delay)

    def _keep(self, turns: list[_Turn]) -> None:
        self._turns = turns[-2 * self._bundle.turns - MAX_ORDERS :]

    def _read(self, text: str, turns: list[_Turn]) -> Reading:
        with self._crowd.stopwatch.time("read"):
            return self._bundle.read(text, [turn.label.values(self._manifest) for turn in turns[-self._bundle.turns :]])

    def _kind(self, reading: Reading) -> str:
        return self._manifest.names[-1][reading.odds[-1].argmax()]

    def _parts(self, text: str, whole: Reading, turns: list[_Turn]) -> Iterator[tuple[str, Reading]]:
        """Each part is as many clauses as the model still reads as one command, after the turns as they then are."""
        several = self._kind(whole) == Kind.SEVERAL
        rest = clauses(ordered := in_order(text) if several else text)
        if len(rest) < 2 or not (several or any(clause.firm for clause in rest)):
            yield text, whole
            return
        if len(rest) > _MAX_CLAUSES:
            raise Declined(_TOO_MUCH)
        count = 0
        while rest:
            start, end, firm = rest.pop(0)
            reading = self._read(ordered[start:end], turns)
            while rest and not rest[0].firm:
                if self._kind(longer := self._read(ordered[start : rest[0].end], turns)) == Kind.SEVERAL:
                    break
                end, reading = rest.pop(0).end, longer
            # A remark beside a command ("great, now jump") asks for nothing. A step of a sequence cannot be skipped.
            step = several and (firm or bool(rest and rest[0].firm))
            if self._is_command(reading) or step:
                if (count := count + 1) > MAX_ORDERS:
                    raise Declined(_TOO_MUCH)
                yield ordered[start:end], reading
        if not count:
            yield text, whole

    def _is_command(self, reading: Reading) -> bool:
        return reading.odds[0][1:].max() >= _SURE and self._kind(reading) in (*COMMANDS, Kind.QUIT)

    def _order(self, text: str, reading: Reading, turns: list[_Turn], fps: float, named: bool) -> Order:
        kind, label = self._kind(reading), Label.likeliest(self._manifest, reading.odds)
        if not self._is_command(reading):
            raise self._unknown(f'"{text}"' if named else "that", reading)
        try:
            amount = read_amount(text, fps)
        except ValueError as error:
            raise Declined(f"I cannot do that: {error}.") from None
        if kind == Kind.AGAIN and not any(amount) and (same := _last_of(label.action, turns)):
            amount = same.amount._replace(delay=0)
        memory = reading.memory
        if kind == Kind.QUIT:
            label = turns[-1].label._replace(gesture="") if turns and turns[-1].label.gesture else label
            memory = self._bundle.recall(label.values(self._manifest, Kind.COMMAND))
        amount = applicable(amount, self._manifest.actions[label.action])
        return Order(label, memory, amount, kind == Kind.REPEATING)

    def _unknown(self, what: str, reading: Reading) -> Declined:
        *first, last = (
            self._manifest.names[0][1 + i].replace("_", " ") for i in np.argsort(-reading.near[1:])[:_SUGGESTIONS]
        )
        return Declined(f"I don't know how to do {what}. The nearest I know: {', '.join(first)} or {last}.")

    def _answer(self, text: str, reading: Reading, turns: list[_Turn], frame: int) -> str:
        # A question is about what has happened, and the rest of a sequence has not.
        if len(happened := [turn for turn in turns if turn.voice(frame) != Voice.NEVER]) < len(turns):
            reading = self._read(text, happened)
        kind, label = self._kind(reading), Label.likeliest(self._manifest, reading.odds)
        if kind not in QUESTIONS or reading.odds[0][0] > _SURE:
            raise self._unknown("that", reading)
        about = next((turn for turn in reversed(happened) if turn.label == label), None) or _last_of(
            label.action, happened
        )
        if not about:
            return write(self._crowd, label, kind, Voice.UNSEEN if happened and happened[-1].seen else Voice.NEVER)
        if about.seen and kind == Kind.WHAT and about is happened[-1]:
            return narrate(caption(self._crowd, about.seen), self._manifest.rest)
        return write(self._crowd, about.label, kind, about.voice(frame))


def _last_of(action: str, turns: list[_Turn]) -> _Turn | None:
    return next((turn for turn in reversed(turns) if turn.label.action == action), None)
