"""Which command each character is under, and the frame at which the next takes over."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .manifest import Manifest
from .tokens import Progress

NEVER = 2**60
PATIENCE = 12  # seconds that a plan waits for the model's word that something is done
_DECIDED = 0.7  # the size of a beat's logit at which it is believed
# What a row is waiting for the model to report.
_NOTHING, _END, _ARRIVAL, _BEATS = range(4)


@dataclass(eq=False)
class Cue:
    """One step of a plan. With no `count`, `frames` or `hold`, a continuous action goes on for ever."""

    memory: np.ndarray
    once: bool = False
    count: int = 0  # repetitions of a one-shot action, or beats of a continuous one
    frames: int = 0  # it lasts exactly this long; a one-shot action is repeated to fill the time
    hold: int = 0  # frames that it goes on for, once the body has reached it
    implied: bool = False  # nobody asked for it: it is the rest after, or between, what was asked for
    # Frames, as they come to pass.
    began: int = field(default=NEVER, init=False)
    over: int = field(default=NEVER, init=False)


@dataclass
class _Agenda:
    cues: deque[Cue]  # the first is being played
    scheduled: list[tuple[int, Sequence[Cue]]] = field(default_factory=list)  # plans for later frames, in order
    due: int = NEVER  # the frame at which the cue gives way
    again: int = NEVER  # and at which its one-shot action starts over


class Plans:
    """Routine steps touch only arrays. An agenda is looked at when something happens to its character."""

    def __init__(self, manifest: Manifest, size: int) -> None:
        self._manifest = manifest
        self._agendas: dict[int, _Agenda] = {}
        self.phases = np.zeros(size, int)
        self.cuts = np.full(size, NEVER)  # the next frame at which `switch` must be called
        self._awaited, self._left, self._beat = np.zeros(size, int), np.zeros(size, int), np.zeros(size, bool)

    def open(self, row: int, cue: Cue) -> None:
        """Start a row in the middle of a cue."""
        self._agendas[row] = _Agenda(deque([cue]))
        self._begin(row, 0)
        self.phases[row] = self._manifest.oldest_phase

    def close(self, row: int) -> None:
        del self._agendas[row]

    def command(self, row: int, frame: int, cues: Sequence[Cue]) -> None:
        """From this frame on, the plan replaces all others."""
        agenda = self._agendas[row]
        agenda.scheduled = [plan for plan in agenda.scheduled if plan[0] < frame] + [(frame, cues)]
        self._note(row)

    def switch(self, row: int) -> np.ndarray:
        """Make the change that is due at the row's cut. Returns the memory to go on under."""
        agenda, frame = self._agendas[row], int(self.cuts[row])
        cue = agenda.cues[0]
        if agenda.scheduled and agenda.scheduled[0][0] == frame:
            cue.over, agenda.cues = min(cue.over, frame), deque(agenda.scheduled.pop(0)[1])
            self._begin(row, frame)
        elif agenda.due == frame:
            agenda.cues.popleft().over = min(cue.over, frame)
            self._begin(row, frame)
        else:
            agenda.again, self._awaited[row] = NEVER, _END
            self._wait(row, frame)
        self.phases[row] = 0
        return agenda.cues[0].memory

    def follow(self, rows: np.ndarray, ends: np.ndarray, progress: Progress) -> None:
        """Take in what the model said of a batch of tokens, which end at these frames."""
        manifest, awaited, phases = self._manifest, self._awaited[rows], self.phases[rows]
        self.phases[rows] = np.where(
            phases == manifest.ended_phase, phases, np.minimum(phases + 1, manifest.oldest_phase)
        )
        if not awaited.any():
            return
        happened = np.where(awaited == _END, progress.ended, (awaited == _ARRIVAL) & progress.reached)
        frames = ends.copy()
        if (counting := awaited == _BEATS).any():
            for back, logits in zip(range(manifest.frames_per_token, 0, -1), progress.beats.T, strict=True):
                beat = np.where(np.abs(logits) > _DECIDED, logits > 0, self._beat[rows])
                done = counting & self._beat[rows] & ~beat & ~happened
                self._beat[rows], frames[done] = beat, ends[done] - back + 1
                happened |= done
        for row, frame in zip(rows[happened].tolist(), frames[happened].tolist(), strict=True):
            self._happened(row, frame)

    def _happened(self, row: int, frame: int) -> None:
        agenda, awaited = self._agendas[row], self._awaited[row]
        cue = agenda.cues[0]
        self._left[row] -= 1
        if awaited == _BEATS and self._left[row] > 0:
            return self._wait(row, frame)
        self._awaited[row] = _NOTHING
        if awaited == _END and (self._left[row] > 0 or cue.frames):
            agenda.again = frame
        elif len(agenda.cues) > 1:
            agenda.due = frame + cue.hold
        else:
            cue.over, self.phases[row] = frame, self._manifest.ended_phase or 0
        self._note(row)

    def _begin(self, row: int, frame: int) -> None:
        agenda = self._agendas[row]
        cue = agenda.cues[0]
        cue.began, agenda.again = frame, NEVER
        agenda.due = frame + cue.frames if cue.frames else NEVER
        self._left[row], self._beat[row] = cue.count, False
        self._awaited[row] = _END if cue.once else _BEATS if cue.count else _ARRIVAL if cue.hold else _NOTHING
        self._wait(row, frame)

    def _wait(self, row: int, frame: int) -> None:
        agenda = self._agendas[row]
        if len(agenda.cues) > 1 and not agenda.cues[0].frames:
            agenda.due = frame + PATIENCE * self._manifest.fps
        self._note(row)

    def _note(self, row: int) -> None:
        agenda = self._agendas[row]
        self.cuts[row] = min(agenda.due, agenda.again, *(frame for frame, _ in agenda.scheduled[:1]))
